"""Radii in raw inputs, against dense grids that go through scikit-learn's own `transform`."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from qiskit.circuit.library import zz_feature_map
from qiskit.quantum_info import SparsePauliOp
from sklearn.datasets import load_wine
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

import qiskit_alphagamma as ag

AXIS = np.linspace(-1, 1, 21)
GRID = np.stack(np.meshgrid(AXIS, AXIS, AXIS), axis=-1).reshape(-1, 3)
BALLS = {"linf": GRID, "l2": GRID / np.maximum(np.linalg.norm(GRID, axis=1, keepdims=True), 1)}


def steps_of(kind, rng):
    mix, shift = rng.normal(size=(3, 3)) * [0.2, 1, 3], rng.normal(size=3)
    functions = {
        "scaling": lambda X: X * mix[0] + shift,
        "mixing": lambda X: X @ mix + shift,
        "clipping": lambda X: np.clip(np.clip(X, -1, 0.8) @ mix + shift, -1.5, 2),
        "padding": lambda X: np.pad(X @ mix[:, 1:], ((0, 0), (0, 1)), constant_values=0.7),
    }
    return FunctionTransformer(functions[kind])


def classifier(encoding, rng):
    circuit = encoding(3)
    ansatz = ag.strongly_entangling_layers(circuit.num_qubits, 2)
    weights = rng.uniform(0, 6, ansatz.num_parameters)
    return ag.QuantumClassifier(circuit, ansatz, weights, readout=ag.Readout.qubits([0, 1], 3))


@pytest.mark.parametrize("encoding", [ag.amplitude_encoding, ag.angle_encoding, zz_feature_map])
@settings(max_examples=6, deadline=None, derandomize=True)
@given(
    kind=st.sampled_from(["scaling", "mixing", "clipping", "padding"]),
    norm=st.sampled_from(["linf", "l2"]),
    is_plain=st.booleans(),
    seed=st.integers(0, 2**16),
)
def test_no_input_within_a_radius_has_another_label(encoding, kind, norm, is_plain, seed):
    rng = np.random.default_rng(seed)
    inner, steps, X = classifier(encoding, rng), steps_of(kind, rng), rng.uniform(-1, 1, (2, 3))
    bounds, scale = ((-np.inf, np.inf), np.ones(3)) if is_plain else ((-1, 1), rng.random(3))
    clf, threat = inner.with_preprocessing(steps), {"bounds": bounds, "scale": scale}
    found = ag.certify(clf, X, metric=norm, **threat)
    assert (found.radius > 0).all()
    for x, radius, label in zip(X, np.minimum(found.radius, 9), clf.predict(X), strict=True):
        points = np.clip(x + radius * scale * BALLS[norm], *bounds)
        assert (inner.predict(steps.transform(points)) == label).all()


@pytest.mark.parametrize("norm", ["linf", "l2"])
def test_amplitudes_behind_pca_are_proved_nearly_up_to_the_attack(norm):
    X, y = load_wine(return_X_y=True)
    steps = make_pipeline(StandardScaler(), PCA(4)).fit(X)
    clf = ag.QuantumClassifier(ag.amplitude_encoding(4), readout=ag.Readout.qubits([0, 1], 3))
    clf = clf.with_preprocessing(steps)
    clf = clf.with_noise(ag.AlphaGammaChannel(clf, X, y, alpha=1, gamma=0))
    found = ag.certify(clf, X[::30], metric=norm, scale=X.std(axis=0))
    assert (found.radius <= found.upper).all()
    assert np.median(found.radius / found.upper) > 0.85
    budget = 0.8 * np.median(found.upper)
    verdict = ag.verify(clf, X[::30], found.predicted, budget, norm=norm, scale=X.std(axis=0))
    assert verdict.robust[found.radius > budget].all()


@pytest.mark.parametrize("norm", ["linf", "l2"])
def test_the_distance_of_amplitudes_is_bounded_in_raw_inputs(norm, rng):
    steps, x = steps_of("clipping", rng), np.array([0.3, -0.9, 0.75])
    clf = classifier(ag.amplitude_encoding, rng).with_preprocessing(steps)
    states = steps.transform(np.vstack([x, x + 0.1 * BALLS[norm]]))
    states /= np.linalg.norm(states, axis=1, keepdims=True)
    reached = np.sqrt(1 - (states @ states[0]).min() ** 2)
    assert reached <= ag.trace_distance_bound(clf, x, 0.1, norm=norm)[0] < 4 * reached


@pytest.mark.parametrize(("seed", "bounds"), [(0, (-np.inf, np.inf)), (1, (0, [9, 9, 0.05]))])
def test_an_input_that_turns_the_angles_by_many_radians_is_followed(seed, bounds):
    rng = np.random.default_rng(seed)
    # The lead is nearly cos(z₀ − z₁), and the first input turns both fast, but nearly together.
    mix = np.array([[15, 13, 4], [1, -1, 0.3], [0.2, 0.5, 1]]) + 0.1 * rng.normal(size=(3, 3))
    steps, scale = FunctionTransformer(lambda X: X @ mix), np.array([1, 0.7, 1.3])
    observable = SparsePauliOp(["IZZ", "IYY", "IXX", "ZII"], [1, 1, 1, 0.2])
    inner = ag.QuantumClassifier(ag.angle_encoding(3), readout=ag.Readout.observable(observable))
    x = rng.uniform(0, 0.05, 3)
    threat = {"metric": "l2", "bounds": bounds, "scale": scale}
    found = ag.certify(inner.with_preprocessing(steps), x, **threat)
    assert found.upper > found.radius > 0.7 * found.upper > 4 / 15
    ways = rng.normal(size=(20000, 3))
    ways *= rng.random((20000, 1)) ** 0.1 / np.linalg.norm(ways, axis=1, keepdims=True)
    points = np.clip(x + found.radius * scale * ways, *bounds)
    assert (inner.predict(steps.transform(points)) == found.predicted).all()
