"""This package is the command line. It holds the only code that prints or exits."""
