"""Radii in distances between states."""
