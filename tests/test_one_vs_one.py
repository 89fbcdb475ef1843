"""The vote is compared with scikit-learn's, which sees the kernel through Qiskit's states."""

from functools import cache
from itertools import product

import numpy as np
import pytest
from qiskit.circuit.library import pauli_feature_map
from qiskit.quantum_info import DensityMatrix, Statevector
from qiskit_aer.noise import amplitude_damping_error
from qiskit_machine_learning.algorithms import QSVC
from qiskit_machine_learning.kernels import FidelityStatevectorKernel
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler

import qiskit_alphagamma as ag
from tests.oracles.circuits import finite_differences

FEATURE_MAP = pauli_feature_map(2, reps=1, paulis=["Y", "ZX"], alpha=1.0)
LABELS = np.array(list("ebdac"))
SIDE = np.linspace(0, 3, 31)
GRID = np.array(list(product(SIDE, SIDE)))


def states(X):
    return np.array([Statevector(FEATURE_MAP.assign_parameters(x)).data for x in X])


GRID_STATES = cache(lambda: states(GRID))


def qsvc(**options):
    return QSVC(quantum_kernel=FidelityStatevectorKernel(feature_map=FEATURE_MAP), C=5, **options)


@cache
def case(count, break_ties=False):
    """The import; its source, changed to take kernel matrices; and the states it was fitted on."""
    X = np.random.default_rng(0).uniform(0, 3, (5 * count + 2, 2))
    model = qsvc(break_ties=break_ties).fit(X, np.resize(LABELS[:count], len(X)))
    clf = ag.QuantumClassifier.from_qiskit_ml(model)
    model.kernel = lambda matrix, _: matrix
    return clf, model, states(X)


def kernel(vectors, fitted):
    return abs(vectors.conj() @ fitted.T) ** 2


CASES = list(product([3, 4, 5], [False, True]))


@pytest.mark.parametrize(("count", "break_ties"), CASES)
def test_labels_and_scores_are_the_sources_where_votes_tie_too(count, break_ties):
    clf, oracle, fitted = case(count, break_ties)
    matrix = kernel(GRID_STATES(), fitted)
    scores = oracle.decision_function(matrix)
    votes = np.sort(scores.round(), axis=1)
    assert (votes[:, -1] == votes[:, -2]).sum() > 3
    assert (clf.predict(GRID) == oracle.predict(matrix)).all()
    np.testing.assert_allclose(clf.decision_function(GRID), scores, rtol=0, atol=1e-8)


def test_pairs_in_a_pipeline(rng, tmp_path):
    X, y = rng.normal(size=(16, 2)) * 50, np.resize(LABELS[:4], 16)
    model = make_pipeline(MinMaxScaler((0, 3)), qsvc(decision_function_shape="ovo"))
    model.fit(X[:12], y[:12])
    ag.save(ag.QuantumClassifier.from_qiskit_ml(model), tmp_path / "vote.ag")
    clf, expected = ag.load(tmp_path / "vote.ag"), model.decision_function(X)
    assert (clf.predict(X) == model.predict(X)).all()
    np.testing.assert_allclose(clf.decision_function(X), expected, rtol=0, atol=1e-8)
    assert (clf.pair("e", "b").predict(X) == np.where(expected[:, 4] > 0, "b", "e")).all()
    with pytest.raises(ValueError, match="must be two of"):
        clf.pair("b", "z")


def test_noise_acts_on_the_state_that_every_pair_measures():
    (clf, oracle, fitted), error = case(3), amplitude_damping_error(0.4)
    noisy, X = clf.with_noise(error, qubits=[1]), GRID[::19]
    mixed = [DensityMatrix(s).evolve(error.to_quantumchannel(), [1]) for s in GRID_STATES()[::19]]
    matrix = np.einsum("ia,nab,ib->ni", fitted.conj(), np.array(mixed), fitted).real
    assert (noisy.predict(X) == oracle.predict(matrix)).all()
    assert (noisy.predict(X) != noisy.without_noise().predict(X)).any()


@pytest.mark.parametrize(("count", "break_ties"), [(3, False), (5, True)])
def test_gradients(rng, count, break_ties):
    clf, X = case(count, break_ties)[0], rng.uniform(0, 3, (9, 2))
    expected = finite_differences(lambda X: -np.log(clf.predict_proba(X)[:, 1]), X)
    np.testing.assert_allclose(clf.loss_gradient(X, [clf.classes[1]] * 9), expected, atol=1e-6)


@cache
def samples(count, break_ties):
    """Points of the grid, tied votes among them; labels; and the grid's nearest other label."""
    _, oracle, fitted = case(count, break_ties)
    matrix = kernel(GRID_STATES(), fitted)
    labels, votes = oracle.predict(matrix), np.sort(oracle.decision_function(matrix).round())
    rows = np.append(np.flatnonzero(votes[:, -1] == votes[:, -2])[:4], np.arange(40, 961, 131))
    distances = abs(GRID[rows, None] - GRID).max(axis=2)
    return (
        GRID[rows],
        labels[rows],
        np.where(labels[rows, None] != labels, distances, 9).min(axis=1),
    )


@pytest.mark.parametrize(("count", "break_ties"), CASES)
def test_the_attack_changes_the_sources_vote(count, break_ties):
    (clf, oracle, fitted), (X, y, nearest) = case(count, break_ties), samples(count, break_ties)
    attack = ag.pgd(clf, X, y, 0.101)
    assert ((oracle.predict(kernel(states(attack.inputs), fitted)) != y) == attack.success).all()
    assert attack.success[nearest < 0.101].all()


@pytest.mark.parametrize(("count", "break_ties"), [(3, False), (3, True), (4, False), (5, True)])
def test_radii_are_below_the_sources_nearest_other_label_and_close_to_it(count, break_ties):
    (clf, oracle, fitted), (X, y, nearest) = case(count, break_ties), samples(count, break_ties)
    certificate = ag.certify(clf, X, y, metric="linf", bounds=(0, 3))
    assert (certificate.radius <= np.minimum(nearest, certificate.upper)).all()
    assert np.median(certificate.radius / certificate.upper) > 0.9
    beyond = X + (certificate.counterexamples - X) * (1 + 1e-6)
    assert (oracle.predict(kernel(states(beyond), fitted)) != y).all()

    quick = ag.certify(clf, X, y, metric="linf", bounds=(0, 3), work=0).radius
    assert (quick > 0).all()
    assert (quick <= certificate.radius).all()
    assert not ag.certify(clf, X, np.where(y == "b", "e", "b"), metric="l2", work=0).radius.any()


@pytest.mark.parametrize(("count", "break_ties"), CASES)
def test_no_state_of_another_label_lies_within_the_infidelity_radius(rng, count, break_ties):
    (clf, oracle, fitted), (X, y, _) = case(count, break_ties), samples(count, break_ties)
    radii = ag.certify(clf, X, y, metric="infidelity").radius
    assert (radii > 0).all()
    for state, label, radius in zip(states(X), y, radii, strict=True):
        away = rng.normal(size=(2000, 4, 2)) @ [1, 1j]
        away -= np.outer(away @ state.conj(), state)
        away *= (0.999 * radius) ** 0.5 / np.linalg.norm(away, axis=1, keepdims=True)
        others = (1 - 0.999 * radius) ** 0.5 * state + away
        assert (oracle.predict(kernel(others, fitted)) == label).all()


def test_verify():
    (clf, oracle, fitted), (X, y, nearest) = case(4), samples(4, False)
    found = ag.verify(clf, X, y, 0.101, bounds=(0, 3))
    assert found.robust.sum() >= 3
    assert found.broken.sum() >= 3
    assert found.unknown.sum() <= 1
    assert (nearest[found.robust] > 0.101).all()
    assert ((oracle.predict(kernel(states(found.inputs), fitted)) != y) == found.broken).all()
    assert ag.verify(clf, X, y, 9, scale=[0, 0]).robust.all()


def test_an_audit_compares_the_vote_with_its_noise_and_with_other_classifiers():
    clf, (X, y, _) = case(3)[0], samples(3, False)
    other = ag.QuantumClassifier(
        FEATURE_MAP, readout=ag.Readout.qubits([0, 1], 3), classes=list("edb")
    )
    options = {"budgets": [0.01, 0.1], "held_out": (X, y), "noise": ag.DepolarizingChannel(0.3, 2)}
    options["rows"] = []
    report = ag.audit(clf, X, y, defences={"other": other}, **options)
    assert list(report.defences) == ["unchanged", "your noise", "other"]
    assert (report.defences["other"].correct == (other.predict(X) == y)).all()
    given = report.defences["unchanged"]
    assert (given.attacked[2] == ~ag.pgd(clf, X, y, 0.1).success).all()
    assert given.survives["certified"][1].any()
    assert "OneVsOneClassifier" in str(report)

    for defences, cause in (
        ({"unchanged": other}, "other rows"),
        ({"pair": clf.pair("b", "d")}, "classes"),
    ):
        with pytest.raises(ValueError, match=cause):
            ag.audit(clf, X, y, defences=defences, **options)
    with pytest.raises(TypeError, match="pair"):
        ag.privacy_loss(clf, 0.1)


def test_defend_fits_one_measurement_where_that_beats_the_vote(tmp_path):
    clf, X = case(3)[0], GRID[::16]
    y = clf.classes[np.digitize(X[:, 0], [1, 2])]
    defended = ag.defend(clf, X, y, 0.05, progress=False).classifier
    assert ag.pgd(defended, X, y, 0.05).accuracy > ag.pgd(clf, X, y, 0.05).accuracy + 0.2
    ag.save(defended, tmp_path / "defended.ag")
    assert (ag.load(tmp_path / "defended.ag").predict(X) == defended.predict(X)).all()
