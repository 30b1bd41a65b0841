"""Results for people: the HTML page and exports."""
