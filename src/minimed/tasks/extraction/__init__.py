"""The task type that extracts several fields from each note, as in chart abstraction. Start at `task.py`."""
