"""This package prints results, messages and progress in the terminal."""
