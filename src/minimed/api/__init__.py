"""The public functions, which do from Python what the commands do. Nothing here prints or exits.

The code that runs models and analyses results is imported inside the functions, so that `minimed count` and `--help`
start quickly.
"""
