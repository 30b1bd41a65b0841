# Two scribes' notes on invented visits, all written by a language model. The column `planted` lists their errors.
# Try: minimed score scenarios/scribes/visits.yaml --judge hf/google/flan-t5-base --limit 5
table: visits.csv
note: transcript
response: [scribe_a, scribe_b]
cluster: patient
