# A benchmark of MedHELM. The prompt is HELM's (Stanford CRFM, Apache-2.0), byte for byte.
format: 1
description: Answer a question on a medicine.
published: medication_qa
reference: Answer
drop: n/a
criteria: medication_answer
prompt: |-
  Please answer the following consumer health question.

  Question: {Question}
  Answer:
