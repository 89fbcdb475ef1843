"""Fitting a classifier's weights."""
