"""Whole experiments: audits and sweeps."""
