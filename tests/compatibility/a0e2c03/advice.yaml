format: 1
table: falls.csv
reference: advice
metrics: [jury, rouge]
rubric: rubric.txt
max_tokens: 128
prompt: 'Give the next steps on {ward}. {note}'
