"""Compare runs on the instances that they share. Start at compare.py, or at leaderboards.py for reports."""
