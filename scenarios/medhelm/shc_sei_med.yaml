# A benchmark of MedHELM. The prompt is HELM's (Stanford CRFM, Apache-2.0), byte for byte.
format: 1
description: Spot side-effect checks in an ADHD note.
table: shc_sei_med.csv
label: label
choices: {A: [yes, A, y, true], B: [no, B, n, false]}
repeats: collapse
prompt: |-
  Answer A or B.

  : You are reviewing a clinical note from health records of children with attention deficit hyperactivity disorder (ADHD). Given the following definitions: side Effects Inquiry (SEI): Explicit documentation by the clinician asking about current side effects related to ADHD medications that the child is taking or documentation of specific ADHD medication side effects experienced by the patient. SEI does *not* include future side effects monitoring, such as documentation of potential ADHD medication side effects, including planning to follow patients to monitor side effects, explaining about potential side effects of an ADHD medication. These documentations are not categorized as SEI because they consist of a plan or an explanation about side effects without actual side effect monitoring taking place, and No Side Effects Inquiry (NSEI): No evidence of side effects monitoring. Provide an answer to the following question: {prompt} with the following context: {context} , Answer the question with a 'A' for yes or 'B' for no. Do not provide any additional details or response, just a simple A or B response.
  A. A
  B. B
  :
