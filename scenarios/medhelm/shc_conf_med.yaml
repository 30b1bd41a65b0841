# A benchmark of MedHELM. The prompt is HELM's (Stanford CRFM, Apache-2.0), byte for byte.
format: 1
description: Spot a teenager's confidential content.
table: shc_conf_med.csv
label: label
choices: {A: [yes, A, y, true], B: [no, B, n, false]}
repeats: collapse
prompt: |-
  Answer A or B.

  : Provide an answer to the following question: {prompt} with the following context: {context} , Answer the question with a 'A' for yes or 'B' for no. Do not provide any additional details or response, just a simple A or B response.
  A. A
  B. B
  :
