table: advice.csv
reference: advice
rubric: rubric.yaml
metrics: [jury, rouge]
prompt: 'Advise this patient. {note}'
