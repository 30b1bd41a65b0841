"""Test whether judges can be trusted: audits, and calibration against human raters."""
