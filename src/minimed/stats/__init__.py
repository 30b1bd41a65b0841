"""Statistics: estimators, confidence intervals and tests."""
