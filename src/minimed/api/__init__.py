"""What the commands do, for Python. Nothing here prints or exits.

The layers that run and analyse are imported on use, so that `count` and `--help` start at once.
"""
