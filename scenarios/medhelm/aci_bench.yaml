# A benchmark of MedHELM. The prompt is HELM's (Stanford CRFM, Apache-2.0), byte for byte.
format: 1
description: Write a note from a visit's dialogue.
published: aci_bench
id: file
reference: tgt
criteria: clinical_note
max_tokens: 768
prompt: |-
  Summarize the conversation to generate a clinical note with four sections:
  1. HISTORY OF PRESENT ILLNESS
  2. PHYSICAL EXAM
  3. RESULTS
  4. ASSESSMENT AND PLAN

  The conversation is:

  Conversation: Doctor-patient dialogue:

  {src}
  Clinical Note:
