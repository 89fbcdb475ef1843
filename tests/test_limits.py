"""What a fresh process loads on import, and what it refuses under a 4 GB memory cap."""

import os
import subprocess
import sys
from unittest.mock import Mock

import numpy as np
import pytest
from qiskit.quantum_info import Kraus, Statevector, random_unitary

import qiskit_alphagamma as ag

CAPPED = """
import resource
resource.setrlimit(resource.RLIMIT_AS, (4 * 2**30, 4 * 2**30))

def refuse(*requests):
    for request in requests:
        try:
            eval(request)
        except ValueError as error:
            assert any(w in str(error) for w in ("limit", "range", "at most")), (request, error)
        else:
            raise SystemExit(f"not refused: {request}")
"""

OVERSIZED = """
import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit.library import z_feature_map
from qiskit.quantum_info import Choi, random_quantum_channel
from qiskit_aer import AerSimulator
from qiskit_aer.noise import NoiseModel, depolarizing_error

import qiskit_alphagamma as ag

wide = ag.QuantumClassifier(ag.angle_encoding(20), readout=ag.Readout.parity(range(20)))
deep = ag.QuantumClassifier(ag.angle_encoding(20), ag.strongly_entangling_layers(20, 12))
few, many = np.ones((4, 20)), np.random.default_rng(0).random((5000, 20))
small = ag.QuantumClassifier(ag.angle_encoding(1))
X, y, pair = many[:, :1], np.arange(5000) % 2, {"alpha": 0.5, "gamma": 0.1}
model = NoiseModel(["ry", "rz", "cx"])
model.add_all_qubit_quantum_error(depolarizing_error(0.1, 1), "rx")

refuse(
    "ag.angle_encoding(4000)",
    "ag.amplitude_encoding(2**40)",
    "ag.strongly_entangling_layers(4, 10**9)",
    "ag.QuantumClassifier(z_feature_map(40), ag.strongly_entangling_layers(40, 12))",
    "ag.QuantumClassifier(None, QuantumCircuit(30))",
    "ag.Readout.qubits(range(20))",
    "ag.Readout.qubits(range(40), 2)",
    "deep.with_noise(model)",
    "wide.with_noise(random_quantum_channel(2, seed=0)).predict(few)",
    "ag.AlphaGammaChannel(wide, many, y, **pair)",
    "ag.AlphaGammaChannel(wide, many, y, objective='robust', budget=0.1, **pair)",
    "ag.AlphaGammaChannel(wide, many, y, objective='robust', budget=0.1, bases=1, **pair)",
    "ag.AlphaGammaChannel(wide, few, y[:4], solver='SCS', **pair)",
    "Choi(ag.DepolarizingChannel(0.1, 10))",
    "ag.sample(small, X[:1], shots=10**12)",
    "ag.fgsm(small, X, y, np.linspace(0, 1, 10**6))",
    "ag.sweep(small, X, y, alphas=np.linspace(0, 1, 10**5), gammas=np.linspace(0, 0.5, 10**5))",
    "ag.RobustQuantumClassifier(wide).fit(many, y)",
    "ag.smooth(small, 0.1, draws=10**12)",
    "ag.smooth(small, 0.1).noisy_copies(X, 10**6)",
    "ag.certify(ag.smooth(small, 0.1), X, metric='l2', draws=10**12)",
    "ag.certify(small, X, metric='linf', work=10**18)",
    "ag.verify(small, X, y, 0.1, max_boxes=10**12)",
    "ag.AlphaGammaChannel(small, X, y, bases=10**9, **pair)",
    "ag.Readout.linear(['X' * 30, 'Z' * 30])",
    "ag.Readout.linear(['Z' * 20, 'I' + 'Z' * 19], np.random.rand(5000, 2))",
    "ag.deploy(small, AerSimulator()).pubs(X, shots=10**6)",
    "ag.deploy(small, AerSimulator()).jobs(X, shots=10**12)",
    "ag.deploy(ag.smooth(small, 0.1), AerSimulator()).jobs(X, shots=1, draws=10**6)",
)

channels = ["robust channel", "robust channel, 1 basis", "paper channel"]
notes = ag.defend(wide, many[:800], y[:800], 0.1, defences=channels).candidates.note
assert all("limit" in notes[name] for name in channels), notes
"""

MANY_FEATURES = """
import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

import qiskit_alphagamma as ag

circuit, x, w = QuantumCircuit(1), Parameter("x"), Parameter("w")
circuit.ry(w * x, 0)
clf = ag.QuantumClassifier.from_circuit(circuit, [x], [w], [1.0])
X, y = np.random.default_rng(0).random((4, 10**5)), [0, 1, 0, 1]
reduce = make_pipeline(StandardScaler(), PCA(1)).fit(X)
widen = FunctionTransformer(lambda Z: Z @ np.ones((1, 10**5)))

raw = clf.with_preprocessing(reduce)
assert np.allclose(raw.predict_proba(X), clf.predict_proba(reduce.transform(X)))
# The angle moves by the budget times its slope, and the state by the sine of half of that.
slope = abs(reduce[1].components_ / reduce[0].scale_).sum()
fixed = ag.QuantumClassifier(ag.angle_encoding(1)).with_preprocessing(reduce)
assert np.isclose(ag.worst_trace_distance(fixed, 1e-4, bounds=(0, 1)), np.sin(1e-4 * slope / 2))
refuse(
    "clf.with_preprocessing(make_pipeline(reduce, widen, reduce))",
    "ag.train(raw, X, y, certified_budget=0.1)",
)
"""

KERNELS = """
import numpy as np
from qiskit.circuit.library import z_feature_map
from qiskit_machine_learning.kernels import FidelityStatevectorKernel
from sklearn.svm import SVC

import qiskit_alphagamma as ag

class Unevaluated(FidelityStatevectorKernel):
    def evaluate(self, first, second):
        return np.ones((len(first), len(second)))

def fitted(width, count):
    kernel = Unevaluated(feature_map=z_feature_map(width))
    return SVC(kernel=kernel.evaluate).fit(np.ones((count, width)), np.arange(count) % 2)

refuse(
    "ag.QuantumClassifier.from_qiskit_ml(fitted(30, 2))",
    "ag.QuantumClassifier.from_qiskit_ml(fitted(20, 600))",
    "ag.QuantumClassifier.from_circuit(c := z_feature_map(2049, 1), c.parameters, [], [])",
)
"""

PENNYLANE = """
import pennylane as qml

import qiskit_alphagamma as ag

def imported(width, measure, num_features=None, device="default.qubit"):
    @qml.qnode(qml.device(device, wires=width))
    def qnode(inputs):
        qml.AngleEmbedding(inputs, range(width))
        return measure()

    return ag.QuantumClassifier.from_pennylane(qnode, num_features or width, weights={})

first = lambda: qml.expval(qml.Z(0))
refuse(
    "imported(2, first, 10**9)",
    "imported(22, qml.probs)",
    "imported(30, first)",
    "imported(15, first, device='default.mixed')",
)
"""

TORCH = """
import torch

import qiskit_alphagamma as ag

refuse("ag.from_torch(torch.nn.Flatten(), input_shape=(10**5, 10**5))")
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
@pytest.mark.parametrize(
    ("script", "library"),
    [
        pytest.param(OVERSIZED, "qiskit", id="requests"),
        pytest.param(MANY_FEATURES, "sklearn", id="many_features"),
        pytest.param(KERNELS, "qiskit_machine_learning", id="kernels"),
        pytest.param(PENNYLANE, "pennylane", id="pennylane"),
        pytest.param(TORCH, "torch", id="torch"),
    ],
)
def test_oversized_requests_are_refused(script, library):
    pytest.importorskip(library)
    run(CAPPED + script)


WITHIN_LIMITS = """
import resource
import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit.library import PauliGate, PermutationGate
import qiskit_alphagamma as ag

resource.setrlimit(resource.RLIMIT_AS, (4 * 2**30, 4 * 2**30))
ansatz, row = QuantumCircuit(16), np.linspace(0.2, 3, 16)
ansatz.append(PermutationGate(np.roll(range(16), 3)), range(16))
ansatz.append(PauliGate("I" * 16), range(16))
found = ag.QuantumClassifier(ag.angle_encoding(16), ansatz).predict_proba(row)[0, 1]
assert np.isclose(found, np.sin(row[13] / 2) ** 2)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")
def test_wide_gates_take_no_matrix():
    run(WITHIN_LIMITS)


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_saving_takes_less_memory_than_the_classifier(tmp_path):
    """Qiskit allocates outside Python, so only the process's peak shows it."""
    script = f"""
import pathlib, qiskit_alphagamma as ag
# Unlike ru_maxrss, this does not start from the parent's peak.
peak = lambda: int(pathlib.Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
ag.save(ag.QuantumClassifier(ag.amplitude_encoding(2)), {str(tmp_path / "clf.ag")!r})
start, clf = peak(), ag.QuantumClassifier(ag.amplitude_encoding(2**15))
built = peak()
ag.save(clf, {str(tmp_path / "clf.ag")!r})
assert peak() - built < (built - start) / 2, (start, built, peak())
"""
    run(script)


def test_a_wide_kraus_map_is_never_diagonalised(monkeypatch):
    """Its Choi matrix has 4096 rows, which takes LAPACK many seconds."""
    for name in ("eigh", "eigvalsh"):
        monkeypatch.setattr(np.linalg, name, Mock(side_effect=AssertionError))
    turn, row = random_unitary(64, seed=0), np.arange(6.0)
    noise, clf = (
        Kraus([0.6 * np.eye(64), 0.8 * turn.data]),
        ag.QuantumClassifier(ag.angle_encoding(6)),
    )
    with pytest.raises(ValueError, match="up to 5 qubits"):
        ag.characterize_noise(noise, clf.readout)
    state = Statevector(clf.encoding.assign_parameters(row))
    expected = 0.36 * state.probabilities([0]) + 0.64 * state.evolve(turn).probabilities([0])
    np.testing.assert_allclose(clf.with_noise(noise).predict_proba(row)[0], expected)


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
