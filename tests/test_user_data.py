"""Every public function that takes data, with data as users have it and with their mistakes."""

import copy
from functools import partial

import numpy as np
import pandas as pd
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector
from qiskit.primitives import StatevectorSampler
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit.quantum_info import DensityMatrix, Statevector
from sklearn.preprocessing import MaxAbsScaler

import qiskit_alphagamma as ag

# Whole numbers, so that every numeric type holds them exactly.
X = np.random.default_rng(0).integers(1, 9, (24, 3)).astype(float)
Y = (X[:, 0] > X[:, 2]).astype(int)
WEIGHTS = np.arange(12) * 0.37
DEVICE = GenericBackendV2(2, seed=0)


def classifier(classes=None):
    ansatz = ag.strongly_entangling_layers(2, 2)
    return ag.QuantumClassifier(ag.amplitude_encoding(3), ansatz, WEIGHTS, classes=classes)


def audited(clf, X, y):
    report = ag.audit(clf, X, y, budgets=[0.5], progress=False)
    return report.to_frame().select_dtypes("number").to_numpy(float)


def defended(clf, X, y):
    table = ag.defend(clf, X, y, 0.5, defences=["paper channel"]).candidates
    return table.select_dtypes("number").to_numpy(float)


def swept(clf, X, y):
    return ag.sweep(clf, X, y, alphas=[0.5], gammas=[0.1]).select_dtypes("number").to_numpy(float)


def fitted(clf, X, y, **options):
    return ag.AlphaGammaChannel(clf, X, y, alpha=0.7, gamma=0.2, **options).objective_value


def deployed_counts(clf, X, y):
    deployment = ag.deploy(clf, DEVICE)
    job = StatevectorSampler(seed=0).run(deployment.pubs(X, shots=20, seed=0))
    return np.asarray(deployment.counts(job.result(), seed=0))


def with_linear_readout(clf):
    readout = ag.Readout.linear(["IZ", "XI"], [[1, 0.5], [-0.3, 0.2]], [0.1, 0])
    return ag.QuantumClassifier(clf.encoding, clf.ansatz, clf.weights, readout=readout)


SCALER = MaxAbsScaler().fit(X * [1, 2, 3])
WITHOUT_LABELS = {
    "decision_function": lambda clf, X, y: with_linear_readout(clf).decision_function(X),
    "with_preprocessing": lambda clf, X, y: clf.with_preprocessing(SCALER).predict_proba(X),
    "abstains": lambda clf, X, y: ag.smooth(clf, 0.5, draws=64).abstains(X),
    "noisy_copies": lambda clf, X, y: ag.smooth(clf, 0.5).noisy_copies(X, 2, seed=0),
    "shots_needed": lambda clf, X, y: ag.deploy(clf, DEVICE).shots_needed(X),
    "counts": deployed_counts,
    "predict_proba": lambda clf, X, y: clf.predict_proba(X),
    "sample": lambda clf, X, y: ag.sample(clf, X, shots=20, seed=0),
    "smooth": lambda clf, X, y: ag.smooth(clf, 0.5, draws=64).predict_proba(X),
    "trace_distance_bound": lambda clf, X, y: ag.trace_distance_bound(clf, X, 0.5),
}
ROW_BY_ROW = WITHOUT_LABELS | {
    "loss_gradient": lambda clf, X, y: clf.loss_gradient(X, y),
    "fgsm": lambda clf, X, y: ag.fgsm(clf, X, y, 0.5).inputs,
    "pgd": lambda clf, X, y: ag.pgd(clf, X, y, 0.5, restarts=0).inputs,
    "certify": lambda clf, X, y: ag.certify(clf, X, y, metric="linf").radius,
    "certify with limits": lambda clf, X, y: (
        ag.certify(clf, X, y, metric="l2", bounds=(0, 9), scale=[1, 0, 2], work=0).radius
    ),
    "certify smoothed": lambda clf, X, y: (
        ag.certify(ag.smooth(clf, 0.5), X, y, metric="l2", draws=100).radius
    ),
    "verify": lambda clf, X, y: ag.verify(clf, X, y, 0.5).robust,
}
FUNCTIONS = ROW_BY_ROW | {
    "score": lambda clf, X, y: clf.score(X, y),
    "train": lambda clf, X, y: ag.train(clf, X, y, epochs=2).weights,
    "train smoothed": lambda clf, X, y: ag.train(ag.smooth(clf, 0.5), X, y, epochs=1).base.weights,
    "channel": fitted,
    "robust channel": partial(fitted, objective="robust", budget=0.3, epochs=1),
    "shallow channel": partial(fitted, bases=1),
    "smoothed channel": lambda clf, X, y: fitted(ag.smooth(clf, 0.5), X, y),
    "defend": defended,
    "audit": audited,
    "sweep": swept,
}
WITH_LABELS = [name for name in FUNCTIONS if name not in WITHOUT_LABELS]


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


SHUFFLED_INDEX = np.arange(24)[::-1]
FORMS = {
    "lists": (X.tolist(), Y.tolist(), None),
    "frames": (pd.DataFrame(X, SHUFFLED_INDEX, list("abc")), pd.Series(Y, SHUFFLED_INDEX), None),
    "nullable frames": (pd.DataFrame(X).astype("Int64"), pd.Series(Y, dtype="Int64"), None),
    "float32 and a column": (X.astype(np.float32), Y[:, None].astype(float), None),
    "integers and one-hot": (X.astype(np.uint8), np.eye(2)[Y], None),
    "Fortran order and booleans": (np.asfortranarray(X), Y == 1, None),
    "read-only and signs": (read_only(X), read_only(2 * Y - 1), [-1, 1]),
    "strings": (X, pd.Categorical(np.array(["no", "yes"])[Y]), ["no", "yes"]),
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_every_form_gives_the_clean_result(name):
    expected = FUNCTIONS[name](classifier(), X, Y)
    for form, (features, labels, classes) in FORMS.items():
        before = copy.deepcopy((features, labels))
        found = FUNCTIONS[name](classifier(classes), features, labels)
        np.testing.assert_allclose(found, expected, rtol=1e-7, atol=1e-12, err_msg=form)
        np.testing.assert_array_equal(features, before[0])
        np.testing.assert_array_equal(labels, before[1])


def scaled_angles(classes):
    x, w, circuit = ParameterVector("x", 3), ParameterVector("w", 3), QuantumCircuit(1)
    for rotate, feature, weight in zip((circuit.ry, circuit.rx, circuit.ry), x, w, strict=True):
        rotate(weight * feature, 0)
    return ag.QuantumClassifier.from_circuit(circuit, x, w, WEIGHTS[1:4], classes=classes)


def from_pennylane(classes):
    qml = pytest.importorskip("pennylane")

    @qml.qnode(qml.device("default.qubit"))
    def qnode(inputs, w):
        qml.AngleEmbedding(inputs, range(3))
        qml.BasicEntanglerLayers(w, range(3))
        return qml.expval(qml.Z(0))

    weights = {"w": WEIGHTS[None, :3]}
    return ag.QuantumClassifier.from_pennylane(qnode, 3, weights=weights, classes=classes)


def from_torch(classes):
    pytest.importorskip("torch")
    return ag.from_torch(ag.to_torch(classifier()), classes=classes)


def from_kernel(classes):
    ml = pytest.importorskip("qiskit_machine_learning.algorithms")
    kernels = pytest.importorskip("qiskit_machine_learning.kernels")
    kernel = kernels.FidelityStatevectorKernel(feature_map=ag.angle_encoding(3))
    model = ml.QSVC(quantum_kernel=kernel).fit(X[:6], np.resize(classes or [0, 1], 6))
    return ag.QuantumClassifier.from_qiskit_ml(model)


def attacked(clf, X, y):
    return ag.fgsm(clf, X, y, 0.5).inputs


#: What needs another classifier than the common one: how to build it, and what to do with it.
OTHER_KINDS = {
    "certified training": (
        scaled_angles,
        lambda clf, X, y: ag.train(clf, X, y, epochs=2, certified_budget=0.1).weights,
    ),
    "from_pennylane": (from_pennylane, attacked),
    "from_torch": (from_torch, attacked),
    "from_qiskit_ml": (from_kernel, attacked),
}


@pytest.mark.parametrize(("build", "function"), OTHER_KINDS.values(), ids=OTHER_KINDS)
def test_other_kinds_of_classifier_read_data_alike(build, function):
    clf = build(None)
    expected = function(clf, X, Y)
    for form, (features, labels, classes) in FORMS.items():
        found = function(build(classes) if classes else clf, features, labels)
        np.testing.assert_allclose(found, expected, rtol=1e-7, atol=1e-12, err_msg=form)
    for features, labels, cause in [
        (X[:0], Y[:0], "empty"),
        (with_row([1, np.nan, 1]), Y, r"X\[23, 1\] is nan"),
        (X[:, :2], Y, "takes 3 features"),
        (X, Y[:-1], "24 samples"),
    ]:
        with pytest.raises(ValueError, match=cause):
            function(clf, features, labels)


@pytest.mark.parametrize("form", [list, np.float32, np.uint8, pd.Series])
def test_the_forms_of_a_domain(form):
    def distance(form):
        limits = {"bounds": (form([1, 2, 3]), form([8, 9, 7])), "scale": form([1, 0, 2])}
        return ag.worst_trace_distance(classifier(), 0.25, **limits)

    assert 0 < distance(form) == distance(np.float64) < 1


@pytest.mark.parametrize("form", [np.float32, np.int8, pd.DataFrame])
def test_the_forms_of_a_linear_head(form):
    def scores(weights):
        readout = ag.Readout.linear(pd.Series(["IZ", "XI"], [7, 3]), weights, pd.Series([1, 0]))
        return ag.QuantumClassifier(ag.amplitude_encoding(3), readout=readout).decision_function(X)

    head = [[100, -2], [-100, 3]]
    np.testing.assert_allclose(scores(form(head)), scores(head))
    with pytest.raises(ValueError, match="weights"):
        scores([[1, np.nan], [0, 1]])


@pytest.mark.parametrize("name", ROW_BY_ROW)
def test_one_sample_as_a_flat_array(name):
    function = ROW_BY_ROW[name]
    np.testing.assert_array_equal(
        function(classifier(), X[0], Y[0]), function(classifier(), X[:1], Y[:1])
    )


def with_row(values):
    return np.vstack([X[:-1], values])


@pytest.mark.parametrize("name", FUNCTIONS)
def test_mistakes_in_features_are_named(name):
    for features, cause in [
        (X[:0], "empty"),
        (with_row([1, np.nan, 1]), r"X\[23, 1\] is nan"),
        (with_row([1, 1, -np.inf]), r"X\[23, 2\] is -inf"),
        (with_row([0, 0, 0]), r"X\[23\] is a zero vector"),
        (X[:, :2], "takes 3 features"),
        (pd.DataFrame(X).astype(str).replace("1.0", "?"), "numbers"),
    ]:
        with pytest.raises(ValueError, match=cause):
            FUNCTIONS[name](classifier(), features, Y[: len(features)])


@pytest.mark.parametrize("name", WITH_LABELS)
def test_mistakes_in_labels_are_named(name):
    for labels, cause in [
        (Y[:-1], "24 samples"),
        (np.where(np.arange(24) == 5, np.nan, Y), "missing"),
        (np.arange(24) % 3, r"labels \[2\], which the readout cannot produce"),
    ]:
        with pytest.raises(ValueError, match=cause):
            FUNCTIONS[name](classifier([0, 1]), X, labels)


@pytest.mark.parametrize("name", WITH_LABELS)
def test_one_hot_columns_named_by_their_labels_are_read_by_name(name):
    clf, labels = classifier(["yes", "no"]), np.array(["yes", "no"])[Y]
    np.testing.assert_array_equal(
        FUNCTIONS[name](clf, X, pd.get_dummies(labels)), FUNCTIONS[name](clf, X, labels)
    )


@pytest.mark.parametrize("form", [Statevector, DensityMatrix, np.array])
def test_a_column_of_states(form):
    clf = ag.QuantumClassifier(None, readout=ag.Readout.qubits([0]))
    column = pd.Series([form([0.6, 0.8j]), form([1, 0])], index=[5, 3])
    np.testing.assert_allclose(clf.predict_proba(column), [[0.36, 0.64], [1, 0]])


@pytest.mark.parametrize("function", [ag.audit, ag.sweep])
def test_held_out_columns_must_be_those_of_x(function):
    frame = pd.DataFrame(X, columns=list("abc"))
    with pytest.raises(ValueError, match=r"columns \['c', 'b', 'a'\]"):
        function(classifier(), frame, Y, held_out=(frame[list("cba")], Y))


@pytest.mark.parametrize("seed", [-1, 1.5, "0"])
def test_a_bad_seed_is_named(seed):
    for function, budget in (ag.train, ()), (ag.pgd, [0.1]), (ag.verify, [0]), (ag.sweep, ()):
        with pytest.raises((ValueError, TypeError), match=r"^seed"):
            function(classifier(), X, Y, *budget, seed=seed)


def test_options_are_checked_even_where_they_go_unused():
    with pytest.raises(ValueError, match="adversarial_norm='l1'"):
        ag.train(classifier(), X, Y, adversarial_norm="l1")
    with pytest.raises(TypeError, match="n_jobs must be an integer"):
        ag.sweep(classifier(), X, Y, n_jobs="2")
    with pytest.raises(TypeError, match=r"sweep has no option \['alpha'\].*alphas="):
        ag.sweep(classifier(), X, Y, alpha=[0.5])


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_bounds_allow_for_the_rounding_of_a_scaler(dtype):
    clf = ag.QuantumClassifier(ag.angle_encoding(2))
    X = np.array([[np.nextafter(dtype(1), dtype(2)), 0.5], [0.9, 0.2]], dtype)
    y = clf.predict(X)

    attacked = ag.pgd(clf, X, y, 0.3, bounds=(0, 1)).inputs
    assert attacked[:, 0].tolist() == [X[0, 0], 1]
    assert ag.verify(clf, X, y, 2.0, bounds=(0, 1)).robust.all()
    with pytest.raises(ValueError, match="outside bounds"):
        ag.pgd(clf, X + 1e-4, y, 0.3, bounds=(0, 1))
