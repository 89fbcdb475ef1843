"""Effects, states and the maps between them, as plain arrays."""
