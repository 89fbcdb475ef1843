"""Whole experiments: verification, audits, sweeps, plots and the estimator."""
