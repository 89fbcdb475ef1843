"""Attacks, robustness certificates, privacy and optimal noise for Qiskit classifiers."""

from .channels.standard import DepolarizingChannel, random_rotation_channel

__all__ = [
    "DepolarizingChannel",
    "random_rotation_channel",
]
