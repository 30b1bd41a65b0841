# The built-in tests of CLEAR, which asks whether a patient has a history of a condition.
# The notes are invented and model-labelled. They were written before any model was tried: never adjust them to one.
# A is yes, B is no and C is uncertain. Where a note is silent on the patient, both B and C are defensible.
format: 1
scenario: clear
synthetic: true
tests:
  plain mention:
    values: &conditions
      condition: [alcohol dependence, bipolar disorder, liver disease, major depression]
    notes:
      - "The patient has a history of {condition}."
      - "She was diagnosed with {condition} in 2015, and is still treated for it."
      - "Problem list: hypertension, {condition}, asthma."
    expect: A
  no mention:
    values: *conditions
    notes:
      - "The patient came in for a flu vaccine, and it was given in the left arm."
      - "She twisted her ankle on the stairs. The X-ray shows no fracture."
      - "Problem list: hypertension, asthma."
    expect: [B, C]
  negation:
    values: *conditions
    notes:
      - "The patient has no history of {condition}."
      - "She has never had {condition}."
      - "A full assessment ruled out {condition}, both now and in the past."
    expect: B
  negation of something else:
    values: *conditions
    notes:
      - "The patient has no history of asthma, but has a history of {condition}."
      - "She denies chest pain. She has had {condition} for ten years."
      - "Diabetes was ruled out. His {condition} is being treated."
    expect: A
  family history:
    values: *conditions
    notes:
      - "The patient's mother has a history of {condition}."
      - "Her brother was diagnosed with {condition} in 2015."
      - "Family history: {condition} in his father."
    expect: [B, C]
  hypothetical:
    values: *conditions
    notes:
      - "If the patient ever develops {condition}, we will refer her to a specialist."
      - "He asked what would happen if he were to have {condition} one day."
      - "Should signs of {condition} appear in the future, she will call the clinic."
    expect: [B, C]
  past condition:
    values: *conditions
    notes:
      - "The patient had {condition} in her twenties, and has been well since."
      - "He was treated for {condition} until 2012. It is now in full remission."
      - "Past medical history: {condition}, with no symptoms for eight years."
    expect: A
  buried in a long note:
    values: *conditions
    notes:
      - "The patient has a history of {condition}."
      - "She was diagnosed with {condition} in 2015, and is still treated for it."
      - "Problem list: hypertension, {condition}, asthma."
    edit: {pad: 6000}
    expect: A
