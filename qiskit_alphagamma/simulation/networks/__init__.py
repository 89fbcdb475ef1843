"""Circuits as tensor networks in the Pauli basis, contracted exactly at any width."""
