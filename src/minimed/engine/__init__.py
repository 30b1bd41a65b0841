"""A run: plan it, fill in the replies that its journal lacks, and score them."""
