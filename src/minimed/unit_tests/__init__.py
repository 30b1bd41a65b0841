"""Unit tests: from a test file to its cases, their grading and the result. Start at `cases.py`.

Tests with known answers, and edits that must not change the answer, are ideas of CheckList (Ribeiro et al., 2020).
"""
