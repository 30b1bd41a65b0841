"""Everything that scores a response. Start at `grader.py`."""
