"""Every figure of a verdict, against separate calls and scikit-learn."""

import re

import numpy as np
import pytest
from matplotlib.figure import Figure
from qiskit import QuantumCircuit, transpile
from qiskit.circuit import ParameterVector
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit_aer import AerSimulator
from qiskit_aer.noise import NoiseModel
from qiskit_ibm_runtime.fake_provider import FakeManilaV2
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import qiskit_alphagamma as ag
from tests.auditing import cases

X, Y = cases.clusters(2, (70, 50), spread=0.25, seed=3)
Y = np.array(["no", "yes"])[Y]
CLF = cases.with_random_weights(ag.angle_encoding(2), classes=["no", "yes"])
DATA = {"X": X[:60], "y": Y[:60], "held_out": (X[60:], Y[60:]), "budget": 0.2}


@pytest.fixture(scope="module")
def report():
    return ag.audit(CLF, **DATA, rows=["robust channel", "logistic regression"])


def percentages(text):
    return [float(number) for number in re.findall(r"([\d.]+)%", text)]


def figures(clf):
    found = ag.verify(clf, *DATA["held_out"], 0.2)
    worst = min((~found.broken)[Y[60:] == label].mean() for label in ("no", "yes"))
    return [
        100 * x for x in (found.robust.mean(), found.broken.mean(), found.unknown.mean(), worst)
    ]


def test_the_verdict_comes_first_and_is_true(report):
    verdict, best = report.verdict, report.defences[report.recommended]
    assert report.recommended == "robust channel"
    assert str(report).index("robust channel") < str(report).index("Accuracy in %")
    assert "0.2" in verdict["The threat"]
    clean = [100 * clf.score(*DATA["held_out"]) for clf in (CLF, best.classifier)]
    assert percentages(verdict["Your model"]) == pytest.approx([clean[0], *figures(CLF)], abs=0.06)
    gains = percentages(verdict["What it gains"])
    assert gains[:4] == pytest.approx(figures(best.classifier), abs=0.06)
    assert gains[0] > figures(CLF)[0] + 20
    assert percentages(verdict["What it costs"]) == pytest.approx(clean, abs=0.06)
    circuit = transpile(CLF.encoding.compose(CLF.ansatz), basis_gates=["u", "cx"])
    assert report.defences["unchanged"].two_qubit_gates == circuit.count_ops()["cx"]


def test_a_pick_that_the_held_out_data_contradicts_is_said_to_be():
    swapped = np.where(Y[60:] == "no", "yes", "no")
    bad = cases.with_random_weights(ag.angle_encoding(2), classes=["yes", "no"])
    worse = min(CLF, bad, key=lambda clf: clf.score(X, Y))
    options = DATA | {"held_out": (X[60:], swapped), "budget": 0.01, "rows": ["paper channel"]}
    assert "contradicts" in ag.audit(worse, **options).verdict["What it gains"]


def test_the_users_own_model_can_be_recommended(report):
    own = report.defences["robust channel"].classifier
    assert ag.audit(CLF, **DATA, rows=[], defences={"mine": own}).recommended == "mine"
    kept = ag.audit(own, **DATA, rows=[], defences={"mine": CLF})
    assert kept.recommended == "unchanged"
    assert "What it gains" not in kept.verdict


@pytest.mark.parametrize(("sizes", "metric"), [((36, 24), "linf"), ((30, 24, 18), "l2")])
def test_the_logistic_row_is_scikit_learns_and_its_radii_are_exact(sizes, metric):
    clf, (X, y) = cases.three_classes()[0], cases.clusters(4, sizes, spread=0.9)
    clf = clf if len(sizes) == 3 else cases.amplitude()
    options = {"metric": metric, "scale": [1, 2, 0, 0.5], "budget": 0.4, "held_out": (X, y)}
    report = ag.audit(clf, X, y, rows="logistic regression", **options)
    row = report.defences["logistic regression"]
    theirs = make_pipeline(StandardScaler(), LogisticRegression()).fit(X, y)
    assert np.allclose(row.classifier.predict_proba(X), theirs.predict_proba(X))
    assert (row.survives["certified"] == row.attacked).all()
    assert 0 < row.attacked[report.headline_index].sum() < row.correct.sum()
    assert report.recommended == "unchanged"


def test_on_a_device_the_figures_are_those_of_what_runs():
    backend = GenericBackendV2(3, seed=0)
    report = ag.audit(CLF, **DATA, rows=["robust channel, 1 basis", "smoothing"], backend=backend)
    assert list(report.defences) == ["unchanged", "robust channel, 1 basis"]
    for result in report.defences.values():
        placed = ag.deploy(result.classifier, backend)
        right = placed.classifier.predict_proba(X[60:])[range(60), (Y[60:] == "yes") * 1]
        assert result.shot_accuracy == pytest.approx(right.mean(), abs=1e-12)
        assert result.two_qubit_gates == placed.two_qubit_gates
    assert backend.name in report.verdict["The threat"]


def two_turns(factor, *, entangled=False):
    encoding = QuantumCircuit(2)
    for qubit, feature in enumerate(ParameterVector("x", 2)):
        encoding.ry(factor * feature, qubit)
    if entangled:
        encoding.cx(0, 1)
    return ag.QuantumClassifier(encoding)


def audit_on_a_device(clf, **options):
    X = np.random.default_rng(0).uniform(0.2, 2.9, (60, 2))
    data = X, 1 * (X[:, 0] > np.pi / 2)
    return ag.audit(clf, *data, held_out=data, budget=0.2, backend=FakeManilaV2(), **options)


def test_the_verdict_names_a_better_row_that_could_not_compete():
    better = {"better": two_turns(1, entangled=True)}
    report = audit_on_a_device(two_turns(2.5), rows=[], defences=better)
    assert report.defences["better"].correct.mean() > report.defences["unchanged"].correct.mean()
    assert (report.recommended, report.unjudged) == ("unchanged", ("better",))
    assert "“better”" in report.verdict["What to use"]
    assert any("better" in note and "two-qubit gates" in note for note in report.notes)


def test_the_luck_of_shots_does_not_recommend_depolarizing_noise():
    assert audit_on_a_device(two_turns(1), rows=["depolarizing"]).recommended == "unchanged"


def test_examples_on_a_device_have_the_labels_of_its_model():
    noise_model = NoiseModel()
    noise_model.add_all_qubit_readout_error([[1, 0], [0.2, 0.8]])
    clf, backend = two_turns(1), AerSimulator(noise_model=noise_model)
    on_device = ag.deploy(clf, backend).classifier
    # Readout error moves the boundary, so near it the two models disagree.
    X = np.column_stack([np.linspace(1.1, 2.1, 101), np.ones(101)])
    y = on_device.predict(X)
    report = ag.audit(clf, X, y, held_out=(X, y), budget=0.05, rows=[], backend=backend, work=0)
    result = report.defences["unchanged"]
    broken = ~result.attacked[report.headline_index]
    assert (clf.predict(result.adversarial[broken]) == y[broken]).any()
    shown = ag.plot_examples(report, count=101, ax=Figure().subplots()).get_xticklabels()
    assert sorted(text.get_text() for text in shown) == [f"{k}\n→ {1 - k}" for k in y[broken]]


def test_examples_are_drawn_as_images_and_really_fool_the_model(rng):
    clf, images = cases.with_random_weights(ag.amplitude_encoding(6), 3), rng.random((20, 2, 3))
    y = clf.predict(images)
    scale = [1, 1, 1, 1, 0, 1]
    report = ag.audit(clf, images, y, held_out=(images, y), budget=0.3, rows=[], scale=scale)
    result, (left, right) = report.defences["unchanged"], Figure().subplots(1, 2)
    drawn = [image.get_array() for image in ag.plot_examples(report, count=1, ax=left).images]
    row = np.flatnonzero(~result.attacked[report.headline_index])[0]
    attacked = result.adversarial[row].reshape(2, 3)
    assert clf.predict(attacked[None]) != y[row]
    assert abs(attacked - images[row]).max() <= 0.3
    for shown, source in zip(drawn, (images[row], attacked, attacked - images[row]), strict=True):
        assert np.corrcoef(shown.ravel(), source.ravel())[0, 1] == pytest.approx(1)
    heat = ag.plot_features(report, ax=right).images[0].get_array()
    slopes = abs(clf.loss_gradient(images, y)) * np.reshape(scale, (2, 3))
    shares = slopes / slopes.sum(axis=(1, 2), keepdims=True)
    assert np.allclose(heat, 100 * shares.mean(axis=0))
    with pytest.raises(ValueError, match="image_shape"):
        ag.plot_examples(report, image_shape=(4, 4))


def test_the_attacks_plots_need_an_attack():
    report = ag.audit(CLF, X, Y, metric="trace", rows=[])
    with pytest.raises(ValueError, match="attacked no features"):
        ag.plot_features(report)
    assert "<img" in report._repr_html_()


@pytest.mark.parametrize(("width", "outcome"), [(2, "100.0% are broken"), (26, "100.0% are undec")])
def test_only_an_exact_radius_shows_that_a_sample_is_broken(width, outcome):
    clf, y = ag.QuantumClassifier(ag.angle_encoding(width)), np.arange(8) % 2
    X = np.tile(1 + y[:, None], width)
    report = ag.audit(clf, X, y, metric="infidelity", budget=0.5, rows=[])
    assert outcome in report.verdict["Your model"]
    assert any("radii are exact" in note for note in report.notes) == (width == 2)
