"""Compare runs on the instances that they share."""
