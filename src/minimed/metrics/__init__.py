"""This package holds the metrics that score a response without asking a judge."""
