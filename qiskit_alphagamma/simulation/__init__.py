"""Qiskit circuits compiled to batched, differentiable programs."""
