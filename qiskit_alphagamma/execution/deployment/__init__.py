"""A classifier as circuits for a real device, and their results as class counts."""
