"""Arguments in, output out. The only code that prints or exits."""
