"""Gradient attacks on a classifier's features."""
