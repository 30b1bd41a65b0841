"""Find the answer in a response, above all the option that it chooses in a multiple-choice question."""
