"""Classifiers, their readouts and encodings, training and importers."""
