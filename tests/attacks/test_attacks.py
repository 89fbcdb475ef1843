import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector
from qiskit.circuit.library import real_amplitudes, zz_feature_map

import qiskit_alphagamma as ag
from tests.oracles.circuits import random_reuploading
from tests.oracles.random_objects import generators

ATTACKS = pytest.mark.parametrize("attack", [ag.fgsm, ag.pgd])
# Its class is 0 exactly while |x| < π/2.
ONE_ANGLE = ag.QuantumClassifier(ag.angle_encoding(1))


def layered(rng, classes=2):
    readout = ag.Readout.qubits([0, 1], classes)
    return ag.QuantumClassifier(
        ag.angle_encoding(3),
        ag.strongly_entangling_layers(3, 2),
        rng.normal(size=18),
        readout=readout,
    )


def test_fgsm_follows_the_loss_gradient(rng):
    clf, X = layered(rng, 3), rng.normal(size=(20, 3))
    y = clf.predict(X)
    gradient = clf.loss_gradient(X, y)
    np.testing.assert_allclose(ag.fgsm(clf, X, y, 0.1).inputs, X + 0.1 * np.sign(gradient))
    unit = gradient / np.linalg.norm(gradient, axis=1, keepdims=True)
    np.testing.assert_allclose(ag.fgsm(clf, X, y, 0.1, norm="l2").inputs, X + 0.1 * unit)


@settings(max_examples=10)
@given(generators, st.sampled_from(["linf", "l2"]), st.sampled_from([ag.fgsm, ag.pgd]))
def test_results_are_allowed_and_true(rng, norm, attack):
    clf = ag.QuantumClassifier.from_circuit(*random_reuploading(rng, 2, 4), rng.normal(size=4))
    X, y, budgets = rng.uniform(-1, 1, (15, 3)), rng.integers(2, size=15), [0.3, 0, 0.01]
    X.flags.writeable = False
    result = attack(clf, X, y, budgets, norm=norm, bounds=(-1, [1, 1, 1.1]))
    assert result.inputs.min() >= -1
    assert (result.inputs <= [1, 1, 1.1]).all()
    for budget, inputs, success, accuracy in zip(
        budgets, result.inputs, result.success, result.accuracy, strict=True
    ):
        assert np.linalg.norm(inputs - X, np.inf if norm == "linf" else 2, axis=1).max() <= budget
        np.testing.assert_array_equal(
            success, clf.predict_proba(inputs)[range(15), y] <= 0.5 + 5e-13
        )
        assert accuracy == np.mean(~success) <= clf.score(X, y)


@pytest.mark.parametrize("classes", [2, 4])
def test_pgd_finds_all_that_a_grid_and_fgsm_find(rng, classes):
    clf, X = layered(rng, classes), rng.normal(size=(60, 3))
    y, grid = clf.predict(X), np.array(list(itertools.product(np.linspace(-0.4, 0.4, 9), repeat=3)))
    on_grid = (clf.predict((X[:, None] + grid).reshape(-1, 3)).reshape(60, -1) != y[:, None]).any(
        axis=1
    )
    found = ag.pgd(clf, X, y, 0.4).success
    assert 0 < on_grid.sum() < 60
    assert (found >= on_grid | ag.fgsm(clf, X, y, 0.4).success).all()


@settings(max_examples=10)
@given(generators, st.sampled_from(["linf", "l2"]), st.sampled_from([ag.fgsm, ag.pgd]))
def test_scale_and_bounds_by_sample_hold(rng, norm, attack):
    clf, X, scale = layered(rng, 3), rng.normal(size=(12, 3)), np.array([2, 0, 0.5])
    low, high = X - rng.uniform(0, 0.5, X.shape), X + rng.choice([0, 0.1, 1], X.shape)
    found = attack(clf, X, clf.predict(X), [0.1, 0.4], norm=norm, bounds=(low, high), scale=scale)
    assert ((low <= found.inputs) & (found.inputs <= high)).all()
    changes = found.inputs - X
    assert not changes[..., 1].any()
    lengths = np.linalg.norm(changes[..., ::2] / scale[::2], np.inf if norm == "linf" else 2, -1)
    assert (lengths.max(axis=1) <= [0.1, 0.4]).all()
    assert lengths[1].max() > 0.1


@pytest.mark.parametrize(("norm", "needed"), [("linf", 0.3), ("l2", np.hypot(0.1, 0.3))])
def test_pgd_spends_what_the_bounds_cut_off_on_other_features(norm, needed):
    x, circuit = ParameterVector("x", 3), QuantumCircuit(1)
    circuit.ry(3 * x[0] + x[1] + x[2], 0)
    # The angle must rise by 0.9: 0.3 from the first feature at its bound, the rest from the second.
    X, threat = [[0, np.pi / 2 - 0.9, 0]], {"bounds": (None, [0.1, 9, 9]), "scale": [1, 2, 0]}
    budgets = needed * np.array([0.9999, 1.0001])
    result = ag.pgd(ag.QuantumClassifier(circuit), X, [0], budgets, norm=norm, **threat)
    assert result.accuracy.tolist() == [1, 0]


@ATTACKS
@pytest.mark.parametrize("norm", ["linf", "l2"])
def test_frozen_features_leave_nothing_to_attack(attack, norm):
    assert attack(ONE_ANGLE, [1.5], [0], 1, norm=norm, scale=0).inputs.tolist() == [[1.5]]


@pytest.mark.parametrize(("norm", "budget"), [("linf", 0.05), ("l2", 0.08)])
def test_pgd_leaves_nothing_for_a_grid_among_many_local_optima(norm, budget):
    rng = np.random.default_rng(3)
    clf = ag.QuantumClassifier(zz_feature_map(4, reps=2), real_amplitudes(4), rng.normal(size=16))
    X = rng.uniform(0, 1, (300, 4))
    y, grid = clf.predict(X), np.array(list(itertools.product(np.linspace(-1, 1, 5), repeat=4)))
    if norm == "l2":
        grid /= np.maximum(np.linalg.norm(grid, axis=1, keepdims=True), 1)

    def missed(standing):
        near = (X[standing, None] + budget * grid).reshape(-1, 4)
        return (clf.predict(near).reshape(-1, len(grid)) != y[standing, None]).any(axis=1).sum()

    assert missed(~ag.pgd(clf, X, y, budget, norm=norm, restarts=0).success) > 0
    assert missed(~ag.pgd(clf, X, y, budget, norm=norm).success) == 0
    assert missed(~ag.pgd(clf, X, y, [3 * budget, budget], norm=norm).success[1]) == 0


@ATTACKS
def test_tiny_alpha_does_not_weaken_attacks(rng, attack):
    clf, X = layered(rng), rng.normal(size=(40, 3))
    faint, y = clf.with_noise(ag.DepolarizingChannel(1 - 1e-6, 3)), clf.predict(X)
    for norm in ("linf", "l2"):
        np.testing.assert_array_equal(
            attack(faint, X, y, 0.3, norm=norm).success, attack(clf, X, y, 0.3, norm=norm).success
        )
    assert attack(clf.with_noise(ag.DepolarizingChannel(1, 3)), X, y, 0.0).accuracy == 0


@ATTACKS
@pytest.mark.parametrize("norm", ["linf", "l2"])
def test_a_saturated_sample_is_still_attacked(attack, norm):
    result = attack(ONE_ANGLE, [0.0, 1e-9], [0, 0], [1.5, 1.6], norm=norm)
    assert result.accuracy.tolist() == [1, 0]


def test_fgsm_does_not_repair_a_wrong_sample():
    result = ag.fgsm(ONE_ANGLE, [2.0], [0], 4.0)
    assert result.accuracy == 0
    assert result.inputs.tolist() == [[2.0]]


@ATTACKS
def test_targets(attack):
    clf = ag.QuantumClassifier(
        ag.angle_encoding(2), readout=ag.Readout.qubits([0, 1]), classes=list("abcd")
    )
    X = [[1.4, 1.0], [1.4, 1.4]]
    assert attack(clf, X, ["a", "a"], 0.3, target="c").success.tolist() == [False, True]
    result = attack(clf, X, ["a", "a"], 0.3, target=["b", "d"])
    assert clf.predict(result.inputs).tolist() == ["b", "d"]
    assert result.accuracy == 0


@ATTACKS
def test_attacks_stay_where_the_encoding_is_defined(attack):
    x = ParameterVector("x", 2)
    circuit = QuantumCircuit(1)
    circuit.ry(x[1] - x[0].arccos() / 10, 0)
    clf = ag.QuantumClassifier(circuit)
    result = attack(clf, [[0.95, 1.3], [1.0, 1.3]], [0, 0], 0.3)
    assert result.inputs[:, 0].max() <= 1
    assert result.success.all()
    amplitudes = ag.QuantumClassifier(ag.amplitude_encoding(2))
    assert attack(amplitudes, [[0.1, 0.0]], [0], 0.5, bounds=(0, [1, 0])).inputs.any()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"budget": -1}, "budget=-1"),
        ({"budget": np.nan}, "budget=nan"),
        ({"budget": 1e300}, r"budget=1e\+300"),
        ({"budget": []}, "empty"),
        ({"norm": "l1"}, "norm='l1'"),
        ({"bounds": (1, 0)}, "low <= high"),
        ({"bounds": 3}, "pair"),
        ({"bounds": (0, 0.2)}, r"X\[0, 0\] is 0.5, outside"),
        ({"scale": [1, 1]}, "scale="),
        ({"scale": -1}, "scale=-1"),
        ({"target": 7}, r"target has the labels \[7\]"),
        ({"steps": 0}, "steps=0"),
    ],
)
def test_mistakes(options, cause):
    with pytest.raises(ValueError, match=cause):
        ag.pgd(ONE_ANGLE, [[0.5]], [0], **{"budget": 0.1} | options)
