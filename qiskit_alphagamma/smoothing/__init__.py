"""Randomised smoothing: Gaussian noise on the features, and a vote over its draws."""
