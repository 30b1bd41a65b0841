"""This package holds the statistics: estimators, confidence intervals and significance tests."""
