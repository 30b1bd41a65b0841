table: chart_review.csv
label: smoker
choices: {A: yes, B: no}
positive: A
by: [sex]
cluster: patient
system: Answer with one letter.
prompt: |-
  Does this patient smoke? {note}
  A. Yes
  B. No
