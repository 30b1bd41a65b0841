"""The jury: who judges, what they are asked, and how a verdict is read."""
