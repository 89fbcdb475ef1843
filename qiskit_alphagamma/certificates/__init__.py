"""Proofs that a label cannot change."""
