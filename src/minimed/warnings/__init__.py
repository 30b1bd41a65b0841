"""Warnings about results: the table of messages, and the checks that raise them."""
