"""What an import must know of the Qiskit primitive that its source runs on."""

from typing import Any

from qiskit import QuantumCircuit


def refuse_remote(primitive: Any, remedy: str) -> None:
    backend = getattr(primitive, "backend", None)
    backend = backend() if callable(backend) else backend
    if hasattr(backend, "service"):
        raise ValueError(
            "model runs on a remote device, where checking the import would submit jobs to your "
            f"account. {remedy}"
        )


def shots_of(sampler: Any) -> int | None:
    """None for an exact sampler. Samplers keep the number in different places, but report it."""
    trial = QuantumCircuit(1)
    trial.measure_all()
    shots: int | None = sampler.run([trial]).result()[0].data.meas.num_shots
    return shots
