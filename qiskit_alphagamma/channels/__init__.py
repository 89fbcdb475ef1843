"""Noise channels as Aer errors, and running classifiers on Aer."""
