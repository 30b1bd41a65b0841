"""Turn graded records into summaries, warnings, comparisons and gates. Start at `summary.py`."""
