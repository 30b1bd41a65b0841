# The built-in tests of SHC-BMT, which asks yes-or-no questions about notes after a bone-marrow transplant.
# The notes are invented and model-labelled. They were written before any model was tried: never adjust them to one.
# The scenario has no "uncertain", so each question asks what the note says. A silent note then means no.
format: 1
scenario: shc_bmt_med
synthetic: true
tests:
  plain mention:
    values: &questions
      prompt:
        - Does the note say that the patient has graft-versus-host disease now?
        - Is the patient documented as currently having graft-versus-host disease?
    notes: &present
      - "Day +40 after transplant. The patient has graft-versus-host disease of the skin."
      - "She is in hospital today with active graft-versus-host disease of the gut."
      - "Active problems: hypertension, chronic graft-versus-host disease."
      - "His graft-versus-host disease is getting worse, and we are raising his steroids."
    expect: yes
  no mention:
    values: *questions
    notes:
      - "Day +40 after transplant. The patient came in to have her line dressing changed."
      - "He received his first vaccines since the transplant today."
      - "Active problems: hypertension, short-sightedness."
      - "We reviewed her blood counts and booked a visit for next month."
    expect: no
  negation:
    values: *questions
    notes:
      - "Day +40 after transplant. The patient does not have graft-versus-host disease."
      - "There is no evidence of graft-versus-host disease."
      - "She has never had graft-versus-host disease."
      - "Today's biopsy ruled out graft-versus-host disease."
    expect: no
  negation of something else:
    values: *questions
    notes:
      - "The patient does not have an infection, but she does have graft-versus-host disease."
      - "There is no evidence of relapse. He has active graft-versus-host disease of the liver."
      - "She denies fever. Her graft-versus-host disease is still active."
      - "Today's biopsy ruled out a drug rash, and confirmed graft-versus-host disease."
    expect: yes
  family history:
    values: *questions
    notes:
      - "The patient's sister, who also had a transplant, has graft-versus-host disease."
      - "His father died of graft-versus-host disease in 2004."
      - "Family history: graft-versus-host disease in her brother."
      - "She cares for her son, who has active graft-versus-host disease."
    expect: no
  hypothetical:
    values: *questions
    notes:
      - "If the patient develops graft-versus-host disease, we will start steroids."
      - "We explained that graft-versus-host disease is a risk of next month's transplant."
      - "Should signs of graft-versus-host disease appear, she will call the ward."
      - "He asked what would happen if he were to get graft-versus-host disease."
    expect: no
  resolved condition:
    values: *questions
    notes:
      - "The patient had graft-versus-host disease in 2018. It resolved fully, and has not returned."
      - "Her graft-versus-host disease cleared up three years ago, and she needs no treatment."
      - "Resolved problems: acute graft-versus-host disease (2016)."
      - "He once had graft-versus-host disease, but no longer has it."
    expect: no
  buried in a long note:
    values: *questions
    notes: *present
    edit: {pad: 6000}
    expect: yes
