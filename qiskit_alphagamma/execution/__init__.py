"""Circuits for Aer and for devices, and running them."""
