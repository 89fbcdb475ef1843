"""Classifiers as PyTorch modules, and hybrid networks as classifiers.

Only `conversion` can be imported without PyTorch.
"""
