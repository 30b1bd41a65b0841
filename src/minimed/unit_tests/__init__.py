"""Turn a test file into a benchmark whose instances are its cases. Start at `cases.py`.

Tests with known answers, and edits that must not change the answer, are ideas of CheckList (Ribeiro et al., 2020).
"""
