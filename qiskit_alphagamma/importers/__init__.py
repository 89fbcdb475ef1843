"""Circuits and other libraries' models, read as classifiers."""
