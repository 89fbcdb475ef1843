"""Imports are compared with the QNode on inputs, and at weights, that the import has not seen."""

import numpy as np
import pennylane as qml
import pytest
from pennylane import numpy as pnp

import qiskit_alphagamma as ag

imported = ag.QuantumClassifier.from_pennylane
WIRES = range(3)


def on(function, name="default.qubit", **options):
    return qml.QNode(function, qml.device(name, **options))


def outputs(qnode, X, *arguments):
    return np.array([np.ravel(qnode(x, *arguments)) for x in X])


def entangled(x, wires=WIRES):
    """A complex state in which each wire differs."""
    qml.AngleEmbedding(x, wires)
    qml.StronglyEntanglingLayers(np.arange(9.0).reshape(1, 3, 3), wires)


def block(weights, wires):
    qml.CNOT(wires)
    qml.RY(weights[0], wires[0])
    qml.RX(weights[1], wires[1])


def reuploading(x, w):
    for layer in w:
        qml.AngleEmbedding(layer[0] * x + layer[1], WIRES, rotation="Y")
        qml.Rot(*x, wires=1)
        qml.CZ([2, 1])
        qml.CNOT([0, 2])


def formulas(x, w):
    qml.AngleEmbedding(pnp.tanh(w @ x) * np.pi / 2, WIRES)
    qml.RY(np.arccos(x[0] / 9) - qml.math.sin(x[1]), 0)
    qml.IsingZZ((np.pi - x[0]) * (np.pi - x[2]), [0, 2])
    qml.CRX(np.linalg.norm(x) + 1 / (2 + x[1] ** 2), [2, 1])


def pooling(x, w):
    qml.cond(qml.measure(2), qml.U3)(*w, wires=0)
    qml.cond(qml.measure(1, reset=True) == 0, qml.RY)(w[0], wires=0)


def other_gates(x, w):
    qml.CRot(*w, wires=[2, 0])
    qml.IsingXY(w[0], [2, 1])
    qml.PauliRot(x[0], "XYZ", [2, 0, 1])
    qml.QubitUnitary(qml.matrix(qml.CRY(0.4, [0, 1])), [2, 1])
    qml.evolve(qml.X(2) @ qml.Z(0) + 0.5 * qml.Y(2), w[1])
    qml.Barrier(WIRES)
    qml.QFT(WIRES)


TEMPLATES = {
    "strong": ((2, 3, 3), lambda x, w: qml.StronglyEntanglingLayers(w, [2, 0, 1])),
    "basic": ((2, 3), lambda x, w: qml.BasicEntanglerLayers(w, WIRES)),
    "random": ((2, 4), lambda x, w: qml.RandomLayers(w, WIRES)),
    "two-design": ((1, 2, 2), lambda x, w: qml.SimplifiedTwoDesign(x, w, WIRES)),
    "iqp": ((3,), lambda x, w: qml.IQPEmbedding(w * x, WIRES, n_repeats=2)),
    "qaoa": ((1, 6), lambda x, w: qml.QAOAEmbedding(x, w, WIRES)),
    "arbitrary": ((15,), lambda x, w: qml.ArbitraryUnitary(w, [2, 0])),
    "mps": ((2, 2), lambda x, w: qml.MPS(WIRES, 2, block, 2, w)),
    "adjoint": ((1, 3, 3), lambda x, w: qml.adjoint(qml.StronglyEntanglingLayers)(w, WIRES)),
    "controlled": ((3,), lambda x, w: qml.ctrl(qml.U3, [2, 0], [False, True])(*w, wires=1)),
    "reuploading": ((2, 2, 3), reuploading),
    "formulas": ((3, 3), formulas),
    "pooling": ((3,), pooling),
    "other gates": ((3,), other_gates),
}


@pytest.mark.parametrize("name", TEMPLATES)
def test_templates_keep_their_weights_trainable(rng, name):
    shape, template = TEMPLATES[name]

    @on
    def qnode(inputs, w):
        entangled(inputs)
        template(inputs, w)
        return qml.probs([1, 2, 0])

    X, first, second = rng.normal(size=(4, 3)), rng.normal(size=shape), rng.normal(size=shape)
    clf = imported(qnode, 3, weights={"w": first}).with_weights(second)
    np.testing.assert_allclose(clf.predict_proba(X), outputs(qnode, X, second), rtol=0, atol=1e-12)


@pytest.mark.parametrize(
    ("count", "embed"),
    [
        (8, lambda x: qml.AmplitudeEmbedding(x, WIRES)),
        (5, lambda x: qml.AmplitudeEmbedding(x, [1, 2, 0], pad_with=0.0, normalize=True)),
        (4, lambda x: (qml.H(1), qml.StatePrep(x[::-1], [2, 0]))),
        (8, lambda x: qml.MottonenStatePreparation(x, WIRES)),
        (2, lambda x: (qml.StatePrep([0, 0.6, 0.8j, 0], [2, 0]), qml.AngleEmbedding(x, [0, 1]))),
        (2, lambda x: (qml.BasisState([1, 0], [2, 0]), qml.IQPEmbedding(x, [0, 1]))),
    ],
)
def test_preparations(rng, count, embed):
    @on
    def qnode(inputs, w):
        embed(inputs)
        qml.StronglyEntanglingLayers(w, WIRES)
        return qml.probs()

    X, w = rng.normal(size=(4, count)), rng.normal(size=(2, 3, 3))
    X /= np.linalg.norm(X, axis=1, keepdims=True)
    found = imported(qnode, count, weights={"w": w}).predict_proba(X)
    np.testing.assert_allclose(found, outputs(qnode, X, w), rtol=0, atol=1e-10)


@pytest.mark.parametrize(
    ("wires", "device_wires"),
    [([2, 0, 1], None), (["b", "c", "a"], None), ([5, 1, 3], None), ([0, "a", 1], ["a", 1, 7, 0])],
)
def test_the_order_of_wires(rng, wires, device_wires):
    def function(inputs):
        entangled(inputs, wires)
        return qml.probs()

    qnode, X = on(function, wires=device_wires), rng.normal(size=(4, 3))
    found = imported(qnode, 3, weights={}).predict_proba(X)
    np.testing.assert_allclose(found, outputs(qnode, X), rtol=0, atol=1e-12)


MEASUREMENTS = {
    "sum": lambda: qml.expval(2 * qml.Z(0) @ qml.X(2) - qml.Y(0) + 0.1 * qml.I(1)),
    "matrix": lambda: qml.expval(qml.Hermitian(np.diag([3, -1, 0.5, -2]) + 0.2, [2, 0])),
    "projectors": lambda: [qml.expval(qml.Projector(b, [2, 0])) for b in ([0, 1], [1, 0], [1, 1])],
    "each Z": lambda: [qml.expval(qml.Z(wire)) for wire in (2, 0, 1)],
    "stacked": lambda: pnp.array(
        [qml.expval(qml.X(0)), qml.expval(qml.Z(0)), qml.expval(qml.Y(1))]
    ),
    "turned": lambda: qml.probs(op=qml.X(2) @ qml.Y(0)),
}


@pytest.mark.parametrize("name", MEASUREMENTS)
@pytest.mark.parametrize("has_head", [False, True])
def test_scores_and_labels(rng, name, has_head):
    @on
    def qnode(inputs):
        entangled(inputs)
        return MEASUREMENTS[name]()

    X = rng.normal(size=(12, 3)) * 2
    scores, options = np.array(qnode(X)), {}
    scores = scores.reshape(-1, 12).T if name != "turned" else scores
    if has_head:
        options = {"head": rng.normal(size=(3, scores.shape[1])), "bias": rng.normal(size=3) / 20}
        scores = scores @ options["head"].T + options["bias"]
    clf = imported(qnode, 3, weights={}, **options)
    if scores.shape[1] == 1:
        expected, labels = scores[:, 0], scores[:, 0] > 0
    else:
        expected, labels = scores - scores.mean(axis=1, keepdims=True), scores.argmax(axis=1)
    np.testing.assert_allclose(clf.decision_function(X), expected, rtol=0, atol=1e-12)
    assert (clf.predict(X) == labels).all()


def test_a_qnode_for_batches_with_shots_and_other_arguments(rng):
    @qml.set_shots(10)
    @qml.qnode(qml.device("lightning.qubit", wires=2))
    def qnode(params, x, label, depth, tilt):
        for layer in range(depth):
            qml.AngleEmbedding(x[:, :2] * params[layer], [0, 1])
            qml.CRY(x[:, 2], [1, 0])
        qml.RY(tilt, 0)
        return qml.expval(qml.Hermitian(label, 0))

    params, X = pnp.array(rng.normal(size=(2, 2)).astype(np.float32)), rng.normal(size=(5, 3))
    weights = {"tilt": 0.3, "label": np.array([[1, 0.5], [0.5, -1]]), "depth": 2, "params": params}
    clf = imported(qnode, 3, weights=weights, inputs="x", classes=["no", "yes"])
    expected = qml.set_shots(qnode, None)(x=X, **weights)
    np.testing.assert_allclose(clf.decision_function(X), expected, rtol=0, atol=1e-12)
    assert clf.predict(X).tolist() == np.where(expected > 0, "yes", "no").tolist()
    # The observable is no weight: the circuit could not follow a change of it.
    assert clf.weights.tolist() == [0.3, *params.ravel().tolist()]


def test_an_import_is_attacked_defended_certified_and_saved(rng, tmp_path):
    @on
    def qnode(inputs, w):
        qml.AngleEmbedding(inputs, WIRES)
        qml.StronglyEntanglingLayers(w, WIRES)
        return qml.expval(qml.Z(0)), qml.expval(qml.Z(2))

    X, w = rng.normal(size=(16, 3)), rng.normal(size=(1, 3, 3))
    clf, y = imported(qnode, 3, weights={"w": w}), np.argmax(qnode(X, w), axis=0)
    attack = ag.pgd(clf, X, y, 0.25)
    assert 0 < attack.accuracy < 1
    assert ((np.argmax(qnode(attack.inputs, w), axis=0) != y) == attack.success).all()
    proved = ag.certify(clf, X, y, metric="linf").radius > 0.25
    assert proved.any()
    assert not (proved & attack.success).any()

    ag.save(clf, tmp_path / "qnode.ag")
    assert (ag.load(tmp_path / "qnode.ag").decision_function(X) == clf.decision_function(X)).all()
    channel = ag.AlphaGammaChannel(clf, X, y, alpha=0.8, gamma=0.1)
    assert ag.characterize(clf.with_noise(channel)).gamma >= 0.1 - 1e-9


def branching(x):
    qml.RX(x[0] if x[1] > 5 else 1.0, 0)


def encoding_the_length(x):
    qml.AmplitudeEmbedding(x, [0], normalize=True)
    qml.RY(np.linalg.norm(x), 0)


def postselecting(x):
    qml.AngleEmbedding(x, [0, 1])
    qml.measure(1, postselect=0)


@pytest.mark.parametrize(
    ("gates", "cause"),
    [
        (branching, r"compares inputs\[1\]"),
        (lambda x: qml.RX(x[0] * (x[1] == 7), 0), "compares"),
        (lambda x: qml.AngleEmbedding(np.clip(x, -9, 9), [0, 1]), "cannot be followed"),
        (lambda x: qml.BasisEmbedding(x * 2, [0, 1]), "whole numbers"),
        (lambda x: qml.AngleEmbedding(x, [0]), "num_features"),
        (lambda x: qml.H(0), "No gate"),
        (lambda x: qml.AmplitudeEmbedding(x, [0, 1], pad_with=0.3), "padded with zeros"),
        (lambda x: (qml.AmplitudeEmbedding(x, [0]), qml.RY(x[0], 0)), "differs"),
        (encoding_the_length, "differs"),
        (postselecting, "postselects"),
    ],
)
def test_what_cannot_be_followed_is_refused(gates, cause):
    qnode = on(lambda inputs: (gates(inputs), qml.expval(qml.Z(0)))[1])
    with pytest.raises(ValueError, match=cause):
        imported(qnode, 2, weights={})


def test_mistakes():
    def function(x, w, measure=qml.expval):
        qml.RY(x[0] + w, 0)
        return measure(qml.Z(0))

    qnode, options = on(function), {"weights": {"w": 0.1}, "inputs": "x"}
    with pytest.raises(TypeError, match="QNode"):
        imported(function, 1, **options)
    with pytest.raises(TypeError, match="must map"):
        imported(qnode, 1, weights=np.ones(1))
    with pytest.raises(ValueError, match="inputs='inputs'"):
        imported(qnode, 1, weights={"w": 0.1})
    with pytest.raises(ValueError, match="NaN"):
        imported(qnode, 1, weights={"w": np.nan}, inputs="x")
    with pytest.raises(ValueError, match="var"):
        imported(qnode, 1, weights={"w": 0.1, "measure": qml.var}, inputs="x")
    with pytest.raises(ValueError, match="device is noisy"):
        imported(qml.noise.insert(on(function, "default.mixed"), qml.BitFlip, 0.1), 1, **options)
    with pytest.raises(ValueError, match="submit jobs"):
        imported(on(function, "null.qubit"), 1, **options)


def test_a_wide_observable_is_refused_before_it_becomes_a_matrix():
    def circuit(inputs):
        qml.AngleEmbedding(inputs, range(20))
        return qml.expval(qml.Projector([0] * 20, range(20)))

    with pytest.raises(ValueError, match=r"20 qubits.*limit is 12"):
        imported(on(circuit), 20, weights={})
