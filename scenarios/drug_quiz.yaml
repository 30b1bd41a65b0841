# Multiple choice in which each row has its own options. The questions are invented.
format: 1
table: drug_quiz.csv
label: answer
options: [first, second, third]
prompt: |-
  {question}
  {options}
  Reply with the letter alone.
