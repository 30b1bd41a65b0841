# Multiple choice on a table. Try: minimed run scenarios/falls.yaml --model baseline/majority
format: 1
table: falls.csv
label: fell
choices: {A: yes, B: no}
prompt: |-
  Did the patient fall during this stay?

  {note}

  A. Yes
  B. No
  Reply with the letter alone.
