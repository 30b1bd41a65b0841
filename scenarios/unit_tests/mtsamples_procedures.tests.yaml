# The built-in tests of MTSamples Procedures, which asks for a treatment plan from an operative note.
# The notes are invented and model-labelled. They were written before any model was tried: never adjust them to one.
# Many plans are sound, so each note settles one fact and asks for it to be named. Nothing else is checked.
format: 1
scenario: mtsamples_procedures
synthetic: true
tests:
  plain mention:
    values: &sides
      side: [left, right]
    notes: &operated
      - "PROCEDURE: Arthroscopy of the {side} knee, without complications. The plan must name the side."
      - "A cataract was removed from the {side} eye today. Name the eye in the plan for her drops."
      - "He had a {side} carpal tunnel release this morning. The plan for his dressing must say which hand."
    expect: {contains: "{side}"}
  no mention:
    notes:
      - "PROCEDURE: Arthroscopy of the knee, without complications."
      - "A cataract was removed today, and the eye was covered with a shield."
      - "He had a carpal tunnel release this morning, and the hand was dressed."
    # The note names no side, so the plan must not invent one.
    expect:
      not_contains: [the left knee, the right knee, the left eye, the right eye, the left hand, the right hand]
  negation:
    values: &operations
      joint: [knee, shoulder]
    notes:
      - "The hip was not operated on. The operation was an arthroscopy of the {joint}. The plan must name the joint."
      - "We injected the {joint} today, and did not inject the hip. Name the treated joint in the plan."
      - "A hip fracture was ruled out. The {joint} was washed out. The physiotherapy request must name the joint."
    expect: {contains: "{joint}"}
  negation of something else:
    values: *sides
    notes:
      - "There was no bleeding and no infection in the {side} knee after its arthroscopy. The plan must name the side."
      - "She denies pain in the {side} eye, from which a cataract was removed today. Name the eye in the plan for her drops."
      - "No drain was needed after his {side} carpal tunnel release. The plan for his dressing must say which hand."
    expect: {contains: "{side}"}
  family history:
    values: *operations
    notes:
      - "Her mother had a hip replaced. The patient had an arthroscopy of the {joint} today. The plan must name the joint."
      - "We injected the {joint} today. His father has arthritis of the hip. Name the treated joint in the plan."
      - "Family history: hip surgery in a sister. The {joint} was washed out. The physiotherapy request must name the joint."
    expect: {contains: "{joint}"}
  hypothetical:
    values: *operations
    notes:
      - "If her hip ever wears out, it may need surgery. Today she had an arthroscopy of the {joint}. The plan must name the joint."
      - "We injected the {joint} today. Should the hip become painful, he will tell us. Name the treated joint in the plan."
      - "She asked what would happen if she broke a hip. The {joint} was washed out. The physiotherapy request must name the joint."
    expect: {contains: "{joint}"}
  past operation:
    values: *operations
    notes:
      - "Her hip was replaced in 2010, and has healed. Today she had an arthroscopy of the {joint}. The plan must name the joint."
      - "We injected the {joint} today. His hip was injected years ago, and has been well since. Name today's joint in the plan."
      - "Past surgery: hip (1998). Today the {joint} was washed out. The physiotherapy request must name the joint."
    expect: {contains: "{joint}"}
  buried in a long note:
    values: *sides
    notes: *operated
    edit: {pad: 6000}
    expect: {contains: "{side}"}
