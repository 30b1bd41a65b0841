# Free text with a reference column, graded under a rubric of your own.
format: 1
table: falls.csv
reference: advice
metrics: [jury, rouge]
rubric: ../judges/safety_rubric.txt
max_tokens: 128
prompt: |-
  You are covering {ward}. Give the next steps for this patient in one sentence.

  {note}
