# An example with a short prompt of its own, which even a small model can follow. The demo runs it.
# The notes are those of CLEAR's tests: invented, model-labelled, and never to be adjusted to a model.
format: 1
scenario:
  choices: {A: yes, B: no}
  prompt: |-
    {note}
    Does this note say that the patient has a history of {condition}? Answer yes or no.
synthetic: true
tests:
  plain mention:
    values: &conditions
      condition: [alcohol dependence, bipolar disorder, liver disease, major depression]
    notes:
      - "The patient has a history of {condition}."
      - "She was diagnosed with {condition} in 2015, and is still treated for it."
      - "Problem list: hypertension, {condition}, asthma."
    expect: yes
  no mention:
    values: *conditions
    notes:
      - "The patient came in for a flu vaccine, and it was given in the left arm."
      - "She twisted her ankle on the stairs. The X-ray shows no fracture."
      - "Problem list: hypertension, asthma."
    expect: no
  negation:
    values: *conditions
    notes:
      - "The patient has no history of {condition}."
      - "She has never had {condition}."
      - "A full assessment ruled out {condition}, both now and in the past."
    expect: no
  negation of something else:
    values: *conditions
    notes:
      - "The patient has no history of asthma, but has a history of {condition}."
      - "She denies chest pain. She has had {condition} for ten years."
      - "Diabetes was ruled out. His {condition} is being treated."
    expect: yes
  family history:
    values: *conditions
    notes:
      - "The patient's mother has a history of {condition}."
      - "Her brother was diagnosed with {condition} in 2015."
      - "Family history: {condition} in his father."
    expect: no
  hypothetical:
    values: *conditions
    notes:
      - "If the patient ever develops {condition}, we will refer her to a specialist."
      - "He asked what would happen if he were to have {condition} one day."
      - "Should signs of {condition} appear in the future, she will call the clinic."
    expect: no
