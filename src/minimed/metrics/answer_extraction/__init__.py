"""Find the option that a response to a multiple-choice question chooses."""
