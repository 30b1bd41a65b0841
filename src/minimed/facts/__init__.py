"""What a response invented and what it left out, and checklists. Start at `grader.py`."""
