"""Find or download data and models, and decide which proxy and certificates a connection uses."""
