"""What a fresh process loads on import, and what it refuses under a 4 GB memory cap."""

import os
import subprocess
import sys

import pytest

import qiskit_alphagamma as ag

OVERSIZED = """
import resource
resource.setrlimit(resource.RLIMIT_AS, (4 * 2**30, 4 * 2**30))

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit.library import z_feature_map
from qiskit.quantum_info import Choi, random_quantum_channel
from qiskit_aer.noise import NoiseModel, depolarizing_error

import qiskit_alphagamma as ag

wide = ag.QuantumClassifier(ag.angle_encoding(20), readout=ag.Readout.parity(range(20)))
deep = ag.QuantumClassifier(ag.angle_encoding(20), ag.strongly_entangling_layers(20, 12))
few, many = np.ones((4, 20)), np.random.default_rng(0).random((5000, 20))
small = ag.QuantumClassifier(ag.angle_encoding(1))
X, y, pair = many[:, :1], np.arange(5000) % 2, {"alpha": 0.5, "gamma": 0.1}
model = NoiseModel()
model.add_all_qubit_quantum_error(depolarizing_error(0.1, 1), "rx")

for request in [
    "ag.angle_encoding(4000)",
    "ag.amplitude_encoding(2**40)",
    "ag.strongly_entangling_layers(4, 10**9)",
    "ag.QuantumClassifier(z_feature_map(40), ag.strongly_entangling_layers(40, 12))",
    "ag.QuantumClassifier(None, QuantumCircuit(30))",
    "ag.Readout.qubits(range(20))",
    "ag.Readout.parity(range(40))",
    "deep.with_noise(model)",
    "wide.with_noise(random_quantum_channel(2, seed=0)).predict(few)",
    "ag.AlphaGammaChannel(wide, many, y, **pair)",
    "ag.AlphaGammaChannel(wide, few, y[:4], solver='SCS', **pair)",
    "Choi(ag.DepolarizingChannel(0.1, 10))",
    "ag.sample(small, X[:1], shots=10**12)",
    "ag.fgsm(small, X, y, np.linspace(0, 1, 10**6))",
    "ag.sweep(small, X, y, alphas=np.linspace(0, 1, 10**5), gammas=np.linspace(0, 0.5, 10**5))",
    "ag.RobustQuantumClassifier(wide).fit(many, y)",
]:
    try:
        eval(request)
    except ValueError as error:
        assert any(word in str(error) for word in ("limit", "range", "at most")), (request, error)
    else:
        raise SystemExit(f"not refused: {request}")
"""


def run(script):
    # Each BLAS thread reserves address space, so their number must not depend on the machine.
    environment = os.environ | {"OMP_NUM_THREADS": "1"}
    result = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, env=environment
    )
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")
def test_oversized_requests_are_refused():
    run(OVERSIZED)


def test_every_public_name_exists():
    assert all(getattr(ag, name) for name in ag.__all__)
    assert set(ag.__all__) <= set(dir(ag))
    assert not hasattr(ag, "nothing")


def test_import_loads_no_library_that_aer_does_not():
    script = "import sys, {}; print(*{{name.partition('.')[0] for name in sys.modules}})"
    ours, aer = (
        set(run(script.format(name)).split()) for name in ("qiskit_alphagamma", "qiskit_aer")
    )
    assert ours - aer - sys.stdlib_module_names == {"qiskit_alphagamma"}
