"""Where data and models come from, and the rules of the network."""
