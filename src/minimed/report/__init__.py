"""Results for people: pages, paper formats and exports."""
