# A benchmark of MedHELM. The prompt is HELM's (Stanford CRFM, Apache-2.0), byte for byte.
format: 1
description: Say whether a proxy sent a message.
table: shc_proxy_med.csv
label: label
choices: {A: [yes, A, y, true], B: [no, B, n, false], C: C}
repeats: collapse
prompt: |-
  Answer A, B, or C.

  : You are reviewing a clinical messages in order to determine if they have been sent by a proxy user. Please determine the following: {prompt} with the following context: {context} , Answer the question with a 'A' for yes or 'B' for no. Do not provide any additional details or response, just a simple A or B response.
  A. A
  B. B
  C. C
  :
