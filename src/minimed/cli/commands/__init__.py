"""This package defines the subcommands of `minimed`, grouped by subject.

The commands import most of what they need inside their bodies, so that `minimed --help` starts quickly.
"""
