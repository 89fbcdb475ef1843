"""Classifiers for devices, and the runtime's sampler in local mode."""

import numpy as np
from qiskit.circuit.library import real_amplitudes, zz_feature_map
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit.transpiler import CouplingMap
from qiskit_ibm_runtime import SamplerV2
from scipy.stats import chi2

import qiskit_alphagamma as ag
from qiskit_alphagamma.channels.staged_error import StagedError
from qiskit_alphagamma.operators.product import ProductEffects
from qiskit_alphagamma.operators.stages import MeasurePrepare

QUIET = GenericBackendV2(9, coupling_map=CouplingMap.from_line(9), noise_info=False)


def three_classes(rng, encoding=None):
    """Every pair of three qubits interacts, which needs routing on any IBM device."""
    encoding, ansatz = encoding or zz_feature_map(3, reps=1), real_amplitudes(3, reps=1)
    readout, weights = ag.Readout.qubits([2, 0], 3), rng.uniform(0, 3, 6)
    clf = ag.QuantumClassifier(encoding, ansatz, weights, readout=readout, classes=["b", "c", "a"])
    return clf, rng.uniform(0.1, 1.5, (30, clf.num_features))


def with_fitted(clf, X, **options):
    y = clf.classes[
        np.argsort(np.argsort(X[:, 0] + X[:, -1])) ** 2 * clf.num_classes // len(X) ** 2
    ]
    options = {"alpha": 0.9, "gamma": 0.05} | options
    return clf.with_noise(ag.AlphaGammaChannel(clf, X, y, **options))


def with_bases(rng, clf, count=3):
    """A channel of random bases with unequal shares, before the ansatz."""
    dim, width = 2**clf.num_qubits, clf.num_qubits
    tables = rng.dirichlet(np.full(3, 0.1), (count, dim)).swapaxes(1, 2)
    shares = np.arange(1.0, count + 1) / sum(range(count + 1))
    effects = ProductEffects(rng.uniform(0, 3, (count, width, 2)), shares, tables)
    stage = MeasurePrepare(0.95, effects, np.eye(dim)[[0, 4, 1]], tuple(range(width)))
    return clf.with_noise(StagedError(stage, label_prefix="test"), order="pre")


def run(backend, pubs, seed=1):
    for circuit, _, _ in pubs:
        for item in circuit.data:
            wires = tuple(circuit.find_bit(qubit).index for qubit in item.qubits)
            assert backend.target.instruction_supported(item.name, wires)
    sampler = SamplerV2(backend, options={"simulator": {"seed_simulator": seed}})
    return sampler.run(pubs).result()


def chi_square_p_value(counts, probabilities):
    expected = probabilities * counts.sum(axis=1, keepdims=True)
    return chi2.sf(((counts - expected) ** 2 / expected).sum(), counts.size - len(counts))
