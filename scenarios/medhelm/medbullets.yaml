# A benchmark of MedHELM. The prompt is HELM's (Stanford CRFM, Apache-2.0), byte for byte.
format: 1
description: Answer a licensing-exam question.
published: medbullets
label: answer_idx
options: [opa, opb, opc, opd, ope]
prompt: |-
  You are a highly knowledgeable AI assistant specializing in medicine. Your task is to answer medical questions similar to those found on the USMLE Step 2/3 exams. You will be provided with a clinical scenario followed by several multiple-choice options.

  Select the correct answer by outputting only the letter corresponding to your choice (A, B, C, D, or E).

  Clinical Scenario: {question}
  A. {opa}
  B. {opb}
  C. {opc}
  D. {opd}
  E. {ope}
  Answer:
