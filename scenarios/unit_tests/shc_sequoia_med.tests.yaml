# The built-in tests of SHC-Sequoia, which asks yes-or-no questions on referral about palliative-care notes.
# The notes are invented and model-labelled. They were written before any model was tried: never adjust them to one.
# The scenario has no "uncertain", so each question asks what the note says. A silent note then means no.
format: 1
scenario: shc_sequoia_med
synthetic: true
tests:
  plain mention:
    values: &questions
      question:
        - Does the note say that the patient has uncontrolled pain now?
        - Patients who currently have uncontrolled pain are referred. Does the note show that this patient qualifies?
    notes: &present
      - "The patient has pancreatic cancer, and has uncontrolled pain."
      - "She was seen at home today with uncontrolled pain in her back."
      - "Active problems: lung cancer, uncontrolled pain."
      - "His pain is still uncontrolled, despite higher doses of morphine."
    expect: yes
  no mention:
    values: *questions
    notes:
      - "The patient has pancreatic cancer, and came in to sign an advance directive."
      - "She was seen at home today, and asked about a parking permit."
      - "Active problems: heart failure, hearing loss."
      - "We updated his list of contacts and booked a visit for next month."
    expect: no
  negation:
    values: *questions
    notes:
      - "The patient has pancreatic cancer, and does not have uncontrolled pain."
      - "She has no pain at all."
      - "He has never had uncontrolled pain."
      - "There is no sign of uncontrolled pain, and she says that she is comfortable."
    expect: no
  negation of something else:
    values: *questions
    notes:
      - "The patient does not have nausea, but she does have uncontrolled pain."
      - "There is no sign of infection. He has uncontrolled pain in his hip."
      - "She denies breathlessness. Her pain remains uncontrolled."
      - "A fracture was ruled out, but he is in uncontrolled pain today."
    expect: yes
  family history:
    values: *questions
    notes:
      - "The patient's husband has uncontrolled pain."
      - "His mother died in uncontrolled pain in 2004."
      - "Family history: bone cancer with uncontrolled pain in her brother."
      - "She cares for her father, who is in uncontrolled pain."
    expect: no
  hypothetical:
    values: *questions
    notes:
      - "If the patient ever has uncontrolled pain, we will start morphine."
      - "We explained that uncontrolled pain is a risk later in this illness."
      - "Should she develop uncontrolled pain, she will call the night nurse."
      - "He asked what would happen if he were to have uncontrolled pain one day."
    expect: no
  resolved condition:
    values: *questions
    notes:
      - "The patient had uncontrolled pain last spring. It resolved fully after radiotherapy, and has not returned."
      - "Her pain was uncontrolled a year ago. Today she has none."
      - "Resolved problems: uncontrolled pain (2021)."
      - "He once had uncontrolled pain, but no longer has it."
    expect: no
  buried in a long note:
    values: *questions
    notes: *present
    edit: {pad: 6000}
    expect: yes
