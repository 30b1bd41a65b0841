# Extraction: fill in four columns from each note. The notes are invented and model-labelled.
table: echo.csv
blank: absent
by: sex
cluster: patient
fields:
  smoker: {choices: [yes, no], description: Whether the patient smokes now}
  ef: {type: number, tolerance: 2, description: The latest ejection fraction in percent}
  seen: {type: date, description: The date of the visit}
  drugs: {type: list, description: Current drugs, synonyms: {paracetamol: [acetaminophen]}}
prompt: |-
  {note}

  {fields}
