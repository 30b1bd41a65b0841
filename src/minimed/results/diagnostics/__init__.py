"""Checks that find the warnings for a result. The sentences themselves are in minimed/warnings.py."""
