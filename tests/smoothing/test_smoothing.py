import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector
from scipy.stats import binom, norm

import qiskit_alphagamma as ag

SLOPES = np.array([1.0, -2.0, 0.5])


def plane():
    """Near SLOPES·x = π/2 its first class is a half-space, which smoothing leaves as it is."""
    x, circuit = ParameterVector("x", 3), QuantumCircuit(1)
    circuit.ry(sum(slope * feature for slope, feature in zip(SLOPES, x, strict=True)), 0)
    return ag.QuantumClassifier(circuit, classes=["in", "at"])


def inside_by(gaps):
    return np.outer(np.pi / 2 - np.asarray(gaps), SLOPES) / (SLOPES @ SLOPES)


def quadrants():
    """The class is 2·[x₁ > π/2] + [x₀ > π/2]."""
    return ag.QuantumClassifier(ag.angle_encoding(2), readout=ag.Readout.qubits([0, 1]))


def test_shares_are_gaussian_measures_and_do_not_depend_on_the_batch():
    X, widths = np.pi / 2 + np.array([[0.1, -0.05], [-0.3, 0.02]]), np.array([0.2, 0.1])
    smoothed = ag.smooth(quadrants(), 0.1, scale=[2, 1], draws=20_000)
    first, second = norm.cdf((X - np.pi / 2) / widths).T
    expected = np.array(
        [np.kron([1 - b, b], [1 - a, a]) for a, b in zip(first, second, strict=True)]
    )
    np.testing.assert_allclose(smoothed.predict_proba(X), expected, atol=0.012)
    assert smoothed.predict(X).tolist() == [1, 2]
    assert (smoothed.predict_proba(X[1]) == smoothed.predict_proba(X)[1]).all()
    assert (
        pickle.loads(pickle.dumps(smoothed)).predict_proba(X) == smoothed.predict_proba(X)
    ).all()


@pytest.mark.parametrize(("metric", "dual"), [("l2", 2), ("linf", 1)])
@pytest.mark.parametrize("scale", [[1, 1, 1], [2, 1, 4], [0, 1, 2]])
def test_radii_are_below_the_distance_to_a_plane(metric, dual, scale):
    gaps, smoothed = np.array([0.1, 0.2, 0.4]), ag.smooth(plane(), 0.1, scale=scale)
    found = ag.certify(smoothed, inside_by(gaps), ["in"] * 3, metric=metric, scale=scale)
    distances = gaps / np.linalg.norm(SLOPES * scale, dual)
    assert (found.radius < distances).all()
    assert (found.radius > 0.7 * distances).all()
    assert found.predicted.tolist() == ["in"] * 3


def test_a_radius_under_another_scale_is_that_of_the_least_noisy_feature():
    smoothed, X = ag.smooth(plane(), 0.1, scale=[2, 0.5, 4]), inside_by([0.2])
    own = ag.certify(smoothed, X, metric="l2", scale=smoothed.scale).radius
    assert ag.certify(smoothed, X, metric="l2").radius == pytest.approx(0.5 * own)
    with pytest.raises(ValueError, match=r"features \[0\] get no noise"):
        ag.certify(ag.smooth(plane(), 0.1, scale=[0, 1, 1]), X, metric="l2")


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("gap", [0.0, 0.08])
def test_the_confidence_holds_and_is_not_wasted(classes, gap):
    # With four classes, two are out of reach. Either way the true radius is the gap.
    clf = ag.QuantumClassifier(ag.angle_encoding(2)) if classes == 2 else quadrants()
    X = np.tile([np.pi / 2 - gap, 0.0], (1500, 1))
    found = ag.certify(ag.smooth(clf, 0.1), X, metric="l2", confidence=0.8, draws=300)
    wrong = np.where(found.predicted == 0, found.radius > gap, found.radius > 0).sum()
    assert 1500 * 0.05 < wrong <= binom.ppf(0.999, 1500, 0.2)
    assert (found.abstained == (found.radius == 0)).all()


def test_it_abstains_on_a_boundary_and_gives_a_wrong_label_no_radius():
    smoothed, X = ag.smooth(plane(), 0.1), inside_by([0, 0.2, -0.2, 0.03])
    found = ag.certify(smoothed, X, ["in"] * 4, metric="l2")
    assert found.abstained.tolist() == smoothed.abstains(X).tolist() == [True, False, False, False]
    assert (found.radius > 0).tolist() == [False, True, False, True]
    assert found.predicted[1:].tolist() == smoothed.predict(X[1:]).tolist() == ["in", "at", "in"]


def test_ties_earn_no_certificate():
    smoothed = ag.smooth(plane().with_noise(ag.DepolarizingChannel(1, 1)), 0.1)
    X = inside_by([0.5])
    assert ag.certify(smoothed, X, metric="l2").abstained.all()
    assert smoothed.predict_proba(X).tolist() == [[0.5, 0.5]]
    assert ag.pgd(smoothed, X, ["in"], 0.01).accuracy == 0


def test_draws_outside_the_domain_are_void_unless_clipped():
    x, circuit = ParameterVector("x", 1), QuantumCircuit(1)
    circuit.ry(x[0].arccos(), 0)
    clf, X = ag.QuantumClassifier(circuit), [[0.9]]
    void, clipped = ag.smooth(clf, 0.1), ag.smooth(clf, 0.1, bounds=(-1, 1))
    assert 0.09 < ag.certify(void, X, metric="l2").radius[0] < 0.1
    assert ag.certify(clipped, X, metric="l2").radius[0] > 0.3
    assert ag.pgd(void, X, [0], [0.5, 1], restarts=0).accuracy.tolist() == [1, 0]
    assert clipped.noisy_copies(X, 100).max() == 1
    with pytest.raises(ValueError, match="bounds"):
        void.noisy_copies(X, 100, seed=0)
    with pytest.raises(ValueError, match=r"1\.5"):
        void.predict([[0.2], [1.5]])


@pytest.mark.parametrize("probability", [0, 1 - 1e-6])
def test_the_attack_sees_through_the_noise(probability):
    clf = plane().with_noise(ag.DepolarizingChannel(probability, 1))
    # The larger gap is so far out that no draw votes against the label.
    for gap in 0.1, 0.8:
        budgets = gap / np.linalg.norm(SLOPES) * np.array([0.95, 1.05])
        result = ag.pgd(ag.smooth(clf, 0.05), inside_by([gap]), ["in"], budgets, norm="l2")
        assert result.accuracy.tolist() == [1, 0]


def test_the_attack_breaks_the_vote_and_not_the_base():
    # Class 1 holds a narrow band, which the base gives away and the vote does not.
    x, circuit = ParameterVector("x", 1), QuantumCircuit(1)
    circuit.ry(3 * (-400 * x[0] * x[0]).exp(), 0)
    clf = ag.QuantumClassifier(circuit)
    assert ag.pgd(clf, [0.1], [0], 0.1).success.all()
    assert not ag.pgd(ag.smooth(clf, 0.2), [0.1], [0], 0.1).success.any()


def test_no_certified_sample_falls(rng):
    clf = ag.QuantumClassifier(
        ag.angle_encoding(3),
        ag.strongly_entangling_layers(3, 2),
        rng.normal(size=18),
        readout=ag.Readout.qubits([0, 1], 3),
    )
    smoothed, X = ag.smooth(clf, 0.3), rng.normal(size=(25, 3))
    y = smoothed.predict(X)
    proved = ag.certify(smoothed, X, y, metric="l2", draws=4000).radius > 0.3
    standing = ~ag.pgd(smoothed, X, y, 0.3, norm="l2", restarts=2).success
    assert 5 < proved.sum() <= standing.sum() <= proved.sum() + 5 < 25
    assert standing[proved].all()


def test_memory_does_not_grow_with_the_draws():
    smoothed, X = ag.smooth(plane(), 0.1), inside_by([0.1])
    peaks = []
    for draws in 200_000, 200_000, 1_500_000:
        tracemalloc.start()
        ag.certify(smoothed, X, metric="l2", draws=draws)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.5 * peaks[1]


def test_training_and_fitting_see_the_noise():
    # Class 1 lies on both sides of class 0 in the second feature, but only by 0.2: noise of width
    # 1 hides that, and leaves the first feature, which is right nine times in ten.
    rng = np.random.default_rng(0)
    y = np.arange(200) % 2
    X = np.column_stack([np.pi / 2 + (y - 0.5) * np.where(rng.random(200) < 0.9, 0.3, -0.3), y])
    clf = ag.QuantumClassifier(ag.angle_encoding(2), ag.strongly_entangling_layers(2, 2))
    smoothed, noisy = ag.smooth(clf, 3, scale=[0.01, 1]), X + rng.normal(size=X.shape) * [0, 3]
    plain, trained = ag.train(clf, X, y, epochs=30), ag.train(smoothed, X, y, epochs=30)
    assert trained.sigma == 3
    assert trained.base.score(noisy, y) > plain.score(noisy, y) + 0.15

    def fitted(clf):
        return clf.with_noise(ag.AlphaGammaChannel(clf, X, y, alpha=0.9, gamma=0))

    under_noise = fitted(ag.smooth(plain, 3, scale=[0.01, 1]))
    assert under_noise.base.score(noisy, y) > fitted(plain).score(noisy, y) + 0.1


def test_it_is_saved_with_its_noise_and_its_columns(tmp_path):
    X = pd.DataFrame(np.random.default_rng(0).uniform(0, 3, (20, 2)), columns=["a", "b"])
    clf = ag.QuantumClassifier(ag.angle_encoding(2), ag.strongly_entangling_layers(2, 1))
    clf = ag.train(clf, X, np.where(X.a > 1.5, "high", "low"), epochs=2)
    smoothed = ag.smooth(clf, 0.5, scale={"b": 2, "a": 1}, bounds=(0, None), draws=64, seed=None)
    ag.save(smoothed, tmp_path / "file")
    loaded = ag.load(tmp_path / "file")
    assert loaded.scale.tolist() == [1, 2]
    assert (loaded.predict_proba(X) == smoothed.predict_proba(X)).all()
    assert (loaded.predict(X) == smoothed.predict(X)).all()
    with pytest.raises(ValueError, match="columns"):
        loaded.predict(X[["b", "a"]])


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"sigma": 0}, "sigma=0"),
        ({"scale": [1, 1]}, "scale has shape"),
        ({"scale": 0}, "not all 0"),
        ({"scale": [1, np.nan, 1]}, "finite"),
        ({"bounds": (np.zeros((2, 3)), 1)}, "same for every sample"),
        ({"bounds": (1, 0)}, "low <= high"),
        ({"bounds": 1}, "pair"),
        ({"draws": 0}, "draws=0"),
        ({"clf": ag.QuantumClassifier(None, QuantumCircuit(1))}, "takes states"),
    ],
)
def test_mistakes(options, cause):
    with pytest.raises(ValueError, match=cause):
        ag.smooth(**{"clf": plane(), "sigma": 0.1} | options)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"metric": "trace"}, "between states"),
        ({"confidence": 1}, "confidence=1"),
        ({"method": "paper"}, "Eq. 25"),
    ],
)
def test_mistakes_in_certifying(options, cause):
    with pytest.raises(ValueError, match=cause):
        ag.certify(ag.smooth(plane(), 0.1), inside_by([0.1]), **{"metric": "l2"} | options)
