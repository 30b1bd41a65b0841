table: delirium.csv
label: delirium
choices: {A: yes, B: no}
cluster: patient
by: [ward]
prompt: |-
  Is the patient delirious? {note}
  A. Yes
  B. No
