"""Attacks, robustness certificates, privacy and optimal noise for Qiskit classifiers."""
