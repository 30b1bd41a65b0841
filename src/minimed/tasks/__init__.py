"""Task types: what differs between multiple choice, free text and other kinds of task. Start at `task.py`."""
