"""Run models in this process, with torch."""
