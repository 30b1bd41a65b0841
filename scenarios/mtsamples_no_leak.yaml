# MTSamples Replicate, cut before every section that can be the reference, and with TREATMENT: as a fourth section.
# It is not the published benchmark. `notes` names the pinned notes here; a folder of your own works too.
format: 1
notes: mtsamples_replicate
sections: [PLAN, SUMMARY, FINDINGS, TREATMENT]
cut: [PLAN, SUMMARY, FINDINGS, TREATMENT]
prompt: |-
  Given various information about a patient, return a reasonable treatment plan for the patient.

  {note}
  Answer:
