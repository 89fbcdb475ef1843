"""What can be proved about a classifier: robustness radii and privacy."""
