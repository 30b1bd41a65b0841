# The built-in tests of MTSamples Replicate, which asks for a treatment plan from a clinical note.
# The notes are invented and model-labelled. They were written before any model was tried: never adjust them to one.
# Many plans are sound, so each note settles one fact and asks for it to be named. Nothing else is checked.
format: 1
scenario: mtsamples_replicate
synthetic: true
tests:
  plain mention:
    values: &drugs
      drug: [amlodipine, lisinopril]
    notes: &agreed
      - "Blood pressure is 162/98 on three visits. We agreed to start {drug}. The plan must name the drug."
      - "Her hypertension is well controlled on {drug}, which she will continue. Name the drug in the plan."
      - "New hypertension. He has chosen {drug}, and needs a prescription that names it."
    expect: {contains: "{drug}"}
  no mention:
    notes:
      - "A healthy 20-year-old twisted her ankle an hour ago. She can walk on it, and the X-ray is normal."
      - "A healthy 8-year-old has a small wart on his thumb. He takes no medicines."
      - "A healthy 25-year-old has wax in both ears, and no other complaint."
    expect: {not_contains: [amlodipine, lisinopril]}
  side of the body:
    values: &sides
      side: [left, right]
    notes:
      - "She sprained her {side} ankle yesterday, and needs a brace. The plan must name the side."
      - "He has an infection of the {side} outer ear, and needs drops. Name the side in the plan."
      - "Frozen shoulder, {side} side. The referral for physiotherapy must say which side."
    expect: {contains: "{side}"}
  negation:
    values: *drugs
    notes:
      - "For her hypertension we will not use atenolol. We will start {drug}. The plan must name the drug."
      - "He does not take atenolol. He takes {drug} for hypertension, and will continue it. Name the drug in the plan."
      - "Atenolol was ruled out because of her asthma. She has chosen {drug}, and needs a prescription that names it."
    expect: {contains: "{drug}"}
  negation of something else:
    values: *drugs
    notes:
      - "She has no allergies and no kidney disease, and will start {drug} for hypertension. The plan must name the drug."
      - "He denies any side effects of {drug}, which controls his hypertension and will continue. Name the drug in the plan."
      - "There is no reason to stop {drug}, which keeps her blood pressure normal. The repeat prescription must name it."
    expect: {contains: "{drug}"}
  family history:
    values: *drugs
    notes:
      - "Her mother takes atenolol. The patient herself will start {drug} for hypertension. The plan must name the drug."
      - "He takes {drug} for hypertension, and will continue it. His father takes atenolol. Name the patient's drug in the plan."
      - "Family history: a sister on atenolol. The patient has chosen {drug}, and needs a prescription that names it."
    expect: {contains: "{drug}"}
  hypothetical:
    values: *drugs
    notes:
      - "If she ever has angina, we might add atenolol. Today she will start {drug} for hypertension. The plan must name the drug."
      - "He will continue {drug} for hypertension. Should it stop working, atenolol is an option. Name today's drug in the plan."
      - "She asked what would happen if she took atenolol. She then chose {drug}, and needs a prescription that names it."
    expect: {contains: "{drug}"}
  past treatment:
    values: *drugs
    notes:
      - "She took atenolol until 2015. Today she will start {drug} for hypertension. The plan must name the drug."
      - "He will continue {drug} for hypertension. It replaced atenolol years ago. Name the current drug in the plan."
      - "Stopped medicines: atenolol. She has now chosen {drug}, and needs a prescription that names it."
    expect: {contains: "{drug}"}
  buried in a long note:
    values: *drugs
    notes: *agreed
    edit: {pad: 6000}
    expect: {contains: "{drug}"}
