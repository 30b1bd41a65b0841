"""The public functions, which do from Python what the commands do. Nothing here prints or exits."""
