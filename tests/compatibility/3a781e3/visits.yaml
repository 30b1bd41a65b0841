published: aci_bench
id: file
reference: tgt
criteria: clinical_note
prompt: 'Write up: {src}'
