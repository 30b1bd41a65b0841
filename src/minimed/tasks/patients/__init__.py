"""Instances that are asked about in parts: a patient's notes, or the pieces of a long note."""
