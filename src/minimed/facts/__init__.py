"""Find what a response invented and what it left out."""
