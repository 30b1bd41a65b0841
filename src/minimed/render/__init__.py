"""This package writes a `Table` in each format. No module here knows what a table is about."""
