"""Compare runs on the instances that they share. Start at compare.py, or at grouping.py for reports."""
