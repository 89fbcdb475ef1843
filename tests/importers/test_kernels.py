"""Imports are compared with the source model on inputs that it was not fitted on."""

import numpy as np
import pandas as pd
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector
from qiskit.circuit.library import pauli_feature_map, zz_feature_map
from qiskit.primitives import StatevectorSampler
from qiskit_machine_learning.algorithms import QSVC, QSVR, PegasosQSVC
from qiskit_machine_learning.circuit.library import raw_feature_vector
from qiskit_machine_learning.kernels import (
    FidelityQuantumKernel,
    FidelityStatevectorKernel,
    TrainableFidelityStatevectorKernel,
)
from qiskit_machine_learning.primitives import QMLSampler
from qiskit_machine_learning.state_fidelities import ComputeUncompute
from sklearn.svm import SVC, NuSVC

import qiskit_alphagamma as ag

imported = ag.QuantumClassifier.from_qiskit_ml
LABELS = np.array(["b", "c", "b", "b", "c"])


def exact(feature_map=None, **options):
    feature_map = feature_map or pauli_feature_map(
        3, reps=1, paulis=["Y", "ZX"], entanglement="linear"
    )
    return FidelityStatevectorKernel(feature_map=feature_map, auto_clear_cache=False, **options)


def trained_kernel():
    x, t, circuit = ParameterVector("x", 3), ParameterVector("t", 2), QuantumCircuit(2)
    circuit.ry(t[1] * x[0], 0)
    circuit.crx(x[1] + t[0], 0, 1)
    circuit.rz(x[2], 1)
    circuit.h(0)
    kernel = TrainableFidelityStatevectorKernel(feature_map=circuit, training_parameters=t[::-1])
    kernel.assign_training_parameters([0.7, 1.9])
    return kernel


def sampled(sampler, **options):
    fidelity = ComputeUncompute(sampler, **options)
    return FidelityQuantumKernel(feature_map=zz_feature_map(3, reps=1), fidelity=fidelity)


def assert_equal(clf, model, X):
    np.testing.assert_allclose(clf.decision_function(X), model.decision_function(X), 0, 1e-8)
    assert clf.predict(X).tolist() == model.predict(X).tolist()


MODELS = {
    "QSVC": (30, lambda: QSVC(quantum_kernel=exact(), C=50)),
    "few vectors": (3, lambda: QSVC(quantum_kernel=exact(), class_weight="balanced")),
    "sampler": (4, lambda: QSVC(quantum_kernel=sampled(QMLSampler()), C=9)),
    "trained kernel": (20, lambda: QSVC(quantum_kernel=trained_kernel(), C=50)),
    "NuSVC": (20, lambda: NuSVC(kernel=exact().evaluate)),
    "Pegasos": (20, lambda: PegasosQSVC(exact(), C=100, num_steps=60, seed=1)),
}


@pytest.mark.parametrize("name", MODELS)
def test_two_classes(rng, name):
    count, build = MODELS[name]
    X = rng.uniform(0, 3, (count + 6, 3))
    model = build().fit(X[:count], np.resize(LABELS, count))
    clf = imported(model)
    assert_equal(clf, model, X[count - 2 :])
    assert set(clf.predict(X)) == {"b", "c"}
    # The probabilities are those of a measurement, and of no weaker one than needed.
    eigenvalues = np.linalg.eigvalsh(clf.readout.matrices)
    assert (eigenvalues.min(), eigenvalues.max()) == pytest.approx((0, 1), abs=1e-12)


def test_amplitudes_in_a_frame_with_repeated_rows(rng):
    X = pd.DataFrame(np.tile(rng.normal(size=(3, 16)), (2, 1)))
    model = QSVC(quantum_kernel=exact(raw_feature_vector(16))).fit(X, [0, 1, 1, 0, 1, 0])
    assert_equal(imported(model), model, rng.normal(size=(4, 16)))


def test_sixteen_qubits_are_attacked_defended_certified_and_saved(rng, tmp_path):
    X, y = rng.normal(size=(6, 16)) / 5, [0, 1, 0, 1, 1, 0]
    model = QSVC(quantum_kernel=exact(ag.angle_encoding(16)), C=10).fit(X, y)
    clf = imported(model)
    attack = ag.pgd(clf, X[:2], y[:2], 0.2, restarts=0)
    assert_equal(clf, model, attack.inputs)
    assert attack.success.all()

    certificate = ag.certify(clf, X[:2], y[:2], metric="infidelity")
    overlaps = [model.quantum_kernel.evaluate(X[i], attack.inputs[i]).item() for i in range(2)]
    assert (certificate.radius > 0).all()
    assert (certificate.radius < 1 - np.array(overlaps)).all()

    defended = clf.with_noise(ag.AlphaGammaChannel(clf, X, y, alpha=0.8, gamma=0.05))
    assert defended.score(X, y) == 1
    ag.save(defended, tmp_path / "kernel.ag")
    loaded = ag.load(tmp_path / "kernel.ag")
    assert (loaded.predict_proba(X) == defended.predict_proba(X)).all()
    assert_equal(loaded.without_noise(), model, attack.inputs)


def test_gradients_are_the_sources_finite_differences(rng):
    X = rng.uniform(0, 3, (5, 3))
    model = QSVC(quantum_kernel=exact()).fit(X[:3], [0, 1, 1])
    clf, points = imported(model), X[3:]
    steps = [
        model.decision_function(points + h) - model.decision_function(points - h)
        for h in 1e-5 * np.eye(3)
    ]
    slopes = -clf.loss_gradient(points, [1, 1]) * clf.predict_proba(points)[:, 1:]
    found = 2 * clf.readout.score_scale * slopes
    np.testing.assert_allclose(found, np.transpose(steps) / 2e-5, rtol=0, atol=1e-7)


@pytest.mark.parametrize("kernel", [exact(shots=500), sampled(StatevectorSampler(seed=1))])
def test_a_kernel_with_shots_gives_its_limit(rng, kernel):
    X = rng.uniform(0, 3, (7, 3))
    model = QSVC(quantum_kernel=kernel).fit(X[:4], [0, 1, 1, 0])
    clf = imported(model)
    model.quantum_kernel = exact(kernel.feature_map)
    assert_equal(clf, model, X[4:])


def test_refusals(rng):
    X, y = rng.uniform(0, 3, (3, 3)), np.array([0, 1, 1])
    for model in (QSVC(quantum_kernel=exact()), PegasosQSVC(exact())):
        with pytest.raises(ValueError, match="not been fitted"):
            imported(model)
    for model in (SVC(), QSVC(quantum_kernel="precomputed"), PegasosQSVC(precomputed=True)):
        with pytest.raises(TypeError, match="fidelity kernel"):
            imported(model.fit(X, y))
    with pytest.raises(TypeError, match="QSVR"):
        imported(QSVR(quantum_kernel=exact()).fit(X, y))
    with pytest.raises(ValueError, match="local=True"):
        imported(QSVC(quantum_kernel=sampled(QMLSampler(), local=True)).fit(X, y))
