"""Define the jury: which models judge, what they are asked, and how their verdicts are read."""
