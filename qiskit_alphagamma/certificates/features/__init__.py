"""Radii in distances between feature vectors."""
