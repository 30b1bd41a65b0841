"""Check whether judges can be trusted."""
