"""Imports are compared with the network that runs on qiskit-machine-learning's own primitives."""

import numpy as np
import pytest
from qiskit.circuit.library import efficient_su2, zz_feature_map
from qiskit.quantum_info import SparsePauliOp
from qiskit_machine_learning.connectors import TorchConnector
from qiskit_machine_learning.neural_networks import EstimatorQNN, SamplerQNN

import qiskit_alphagamma as ag

torch = pytest.importorskip("torch")
nn = torch.nn


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def connector(kind, **options):
    encoding, ansatz = zz_feature_map(2, reps=1), efficient_su2(2, ["ry"], reps=1)
    parameters = {"input_params": encoding.parameters, "weight_params": ansatz.parameters}
    options = {"input_gradients": True} | parameters | options
    return TorchConnector(kind(circuit=encoding.compose(ansatz), **options))


class Convolutional(nn.Module):
    """Its two outputs sum to 1, yet are no probabilities."""

    def __init__(self):
        super().__init__()
        self.head, self.quantum = (
            linear([[2.0]], 0.4),
            connector(EstimatorQNN, input_gradients=False),
        )
        self.features = nn.Sequential(
            nn.Conv2d(1, 2, 3), nn.Dropout2d(), nn.MaxPool2d(2), nn.Flatten(), nn.Linear(8, 2)
        )

    def forward(self, images):
        score = self.head(self.quantum(9 * self.features(images)))
        return torch.cat((score, 1 - score), -1)


OBSERVABLES = [SparsePauliOp(["ZI", "II"], [2, 0.5]), SparsePauliOp("XY"), SparsePauliOp("IZ")]
NETWORKS = {
    "observables": lambda: nn.Sequential(
        nn.Linear(3, 2), connector(EstimatorQNN, observables=OBSERVABLES), nn.Linear(3, 4)
    ),
    "outcomes": lambda: nn.Sequential(nn.Linear(3, 2), connector(SamplerQNN)),
    "two layers": lambda: nn.Sequential(
        nn.Linear(3, 2),
        connector(SamplerQNN, interpret=lambda b: int(b == 1), output_shape=2),
        connector(EstimatorQNN, observables=OBSERVABLES),
    ),
}


@pytest.mark.parametrize("name", NETWORKS)
def test_outputs_and_gradients_equal_the_connectors(name):
    source, X = NETWORKS[name](), torch.randn(2, 3)
    clf, found = ag.from_torch(source), []
    for network in (source, clf.module):
        inputs = X.clone().requires_grad_()
        outputs = network(inputs)
        (outputs * torch.arange(outputs.numel()).reshape(outputs.shape).sin()).sum().backward()
        found.append([outputs, inputs.grad, *(p.grad for p in network.parameters())])
    torch.testing.assert_close(found[1], found[0], rtol=0, atol=1e-5)

    outputs = found[0][0].detach()
    expected = outputs if name == "outcomes" else outputs.softmax(dim=1)
    np.testing.assert_allclose(clf.predict_proba(X), expected, rtol=0, atol=1e-5)
    np.testing.assert_allclose(ag.to_torch(clf)(X).detach().exp(), expected, rtol=0, atol=1e-5)
    source.load_state_dict(clf.module.state_dict())


@pytest.mark.parametrize("side", [6, 7])
def test_images_are_attacked_in_their_own_shape(rng, side):
    source, X = Convolutional(), rng.random((8, 1, side, side)).astype(np.float32)
    clf = ag.from_torch(source, classes=["cat", "dog"])
    attack = ag.pgd(clf, X, clf.predict(X), 0.1, bounds=(0, 1), restarts=0)
    assert source.training
    assert attack.success.any()

    outputs = source.eval()(torch.tensor(np.array([*X, *attack.inputs], np.float32))).detach()
    np.testing.assert_allclose(clf.decision_function(X), outputs[:8], rtol=0, atol=1e-5)
    labels = outputs.argmax(dim=1).numpy()
    assert (clf.predict(X[:, 0]) == clf.classes[labels[:8]]).all()
    assert ((labels[:8] != labels[8:]) == attack.success).all()
    with pytest.raises(ValueError, match="samples of the shape"):
        clf.predict(X.transpose(0, 2, 3, 1))


def test_a_network_is_smoothed_and_audited(rng, tmp_path):
    clf, X = ag.from_torch(Convolutional(), classes=["cat", "dog"]), rng.random((6, 1, 6, 6))
    y, smoothed = clf.predict(X), ag.smooth(clf, 0.05, draws=32)
    options = {"metric": "l2", "budgets": [0.02, 0.6], "bounds": (0, 1), "held_out": (X, y)}
    report = ag.audit(clf, X, y, defences={"smoothed": smoothed}, **options)
    plain, proved = (report.defences[name] for name in ("unchanged", "smoothed"))
    attack = ag.pgd(clf, X, y, 0.6, norm="l2", bounds=(0, 1))
    assert attack.success.any()
    assert (plain.attacked[2] == ~attack.success).all()
    assert not plain.radius.any()
    assert proved.survives["certified"][1].any()
    assert (proved.attacked >= proved.survives["certified"]).all()
    assert report.to_frame()[["alpha", "epsilon", "shots"]].isna().all(axis=None)
    report.to_html(tmp_path / "audit.html")

    with pytest.raises(ValueError, match="alpha"):
        ag.audit(clf, X, y, alpha=0.5, **options)
    with pytest.raises(TypeError, match="smooth"):
        ag.certify(clf, X, y, metric="l2")
    with pytest.raises(TypeError, match="state_dict"):
        ag.save(smoothed, tmp_path / "network.ag")


def test_defend_smooths_a_network_whose_label_hangs_on_ripples(rng):
    class Rippled(nn.Module):
        def forward(self, inputs):
            return inputs + 1.5 * torch.sin(200 * inputs)

    X, y = rng.uniform(0.6, 1, (20, 1)) * np.resize([[-1], [1]], (20, 1)), [0, 1] * 10
    clf = ag.from_torch(Rippled(), input_shape=[1])
    result = ag.defend(clf, X, y, 0.05, progress=False)
    assert ag.pgd(clf, X, y, 0.05).accuracy == 0
    assert result.name == "smoothing"
    assert ag.certify(result.classifier, X, y, metric="l2").accuracy(0.005) == 1


def test_the_import_is_a_copy(rng):
    source, X = NETWORKS["observables"](), rng.normal(size=(3, 3))
    clf = ag.from_torch(source)
    before = clf.predict_proba(X)
    for parameter in (*source.parameters(), *clf.module.parameters()):
        assert parameter.requires_grad
        parameter.data += 1
    assert (clf.predict_proba(X) == before).all()


def linear(weights, bias=0.0):
    layer = nn.Linear(*np.shape(weights)[::-1])
    layer.weight.data, layer.bias.data = torch.tensor(weights), torch.full([len(weights)], bias)
    return layer


def test_one_output(rng):
    X, logit = rng.normal(size=(20, 2)), linear([[2.0, -3.0]])
    expected = 1 / (1 + np.exp(X @ [-2, 3]))
    squashed = nn.Sequential(logit, nn.Sigmoid(), nn.Flatten(0))
    for clf in (ag.from_torch(logit), ag.from_torch(squashed)):
        np.testing.assert_allclose(clf.predict_proba(X)[:, 1], expected, rtol=0, atol=1e-6)
    clipped = nn.Sequential(logit, nn.Hardtanh(0, 1))
    with pytest.raises(ValueError, match="outputs="):
        ag.from_torch(clipped)
    for outputs, threshold in (("logits", 0), ("probabilities", 0.5)):
        found = ag.from_torch(clipped, outputs=outputs).predict(X)
        assert (found == (threshold < X @ [2, -3])).all()


@pytest.mark.parametrize("gain", [1.0, 300.0, 1e5])
@pytest.mark.parametrize("last", [nn.Identity(), nn.Softmax(1), nn.LogSoftmax(1)], ids=str)
def test_confidence_hides_nothing_from_the_attack(gain, last):
    clf = ag.from_torch(nn.Sequential(linear([[gain, -gain] * 20, [-gain, gain] * 20]), last))
    with torch.no_grad():
        attack = ag.pgd(clf, [[1.0, 0.0] * 20], [0], [0.49, 0.51], restarts=0)
    assert attack.accuracy.tolist() == [1, 0]


def test_mistakes():
    class Scaled(TorchConnector):
        def forward(self, inputs):
            return 2 * super().forward(inputs)

    with pytest.raises(TypeError, match="Module"):
        ag.from_torch(connector(SamplerQNN).neural_network)
    with pytest.raises(TypeError, match="forward of its own"):
        ag.from_torch(Scaled(connector(SamplerQNN).neural_network))
    with pytest.raises(ValueError, match="input_shape"):
        ag.from_torch(nn.ReLU())
    with pytest.raises(ValueError, match=r"shape \(4,\)"):
        ag.from_torch(nn.Linear(3, 2), input_shape=[4])
    with pytest.raises(ValueError, match="3 features"):
        ag.from_torch(nn.Linear(3, 2)).predict(np.ones((2, 4)))
    with pytest.raises(ValueError, match="NaN"):
        ag.from_torch(linear([[1.0], [np.nan]])).predict([[1.0]])
