"""From notes and tables to instances."""
