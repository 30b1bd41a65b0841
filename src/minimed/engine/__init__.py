"""A run: plan it, fill in the responses that its journal lacks, and score them."""
