table: falls.csv
label: fell
choices: {A: yes, B: no}
prompt: |-
  Did the patient fall? {note}
  A. Yes
  B. No
