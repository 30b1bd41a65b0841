"""Pure functions from scored instances to what they mean."""
