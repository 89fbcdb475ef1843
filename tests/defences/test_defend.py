import numpy as np
import pandas as pd
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter
from qiskit.circuit.library import real_amplitudes, z_feature_map
from qiskit_ibm_runtime.fake_provider import FakeManilaV2
from qiskit_machine_learning.algorithms import QSVC
from qiskit_machine_learning.kernels import FidelityStatevectorKernel

import qiskit_alphagamma as ag

BUDGET = 0.25


def data(count, seed=0):
    """The first feature tells the class by a wide gap. The second does too, by less than BUDGET."""
    rng = np.random.default_rng(seed)
    signs = np.where(rng.random(count) < 0.4, 1, -1)
    X = np.pi / 2 + signs[:, None] * [0.8, 0.15] + rng.normal(size=(count, 2)) * [0.15, 0.02]
    return X, np.where(signs > 0, "high", "low")


def reading(qubit, ansatz=None, weights=None):
    readout = ag.Readout.qubits([qubit])
    return ag.QuantumClassifier(
        ag.angle_encoding(2), ansatz, weights, readout=readout, classes=["low", "high"]
    )


def attacked(clf, **threat):
    return ag.pgd(clf, *data(100, seed=1), BUDGET, **threat).accuracy


def test_a_fragile_classifier_is_replaced():
    result = ag.defend(reading(1), *data(60), BUDGET)
    assert attacked(reading(1)) == 0
    assert attacked(result.classifier) > 0.95
    table = result.candidates
    assert table.loc["unchanged"].tolist() == [1, 0, 60, ""]
    assert table.attacked[result.name] == table.attacked.max() > 0.95
    assert "no weights" in table.note["adversarial training"]
    assert result.name in str(result).splitlines()[-1]


def test_a_classifier_that_none_beats_is_returned_itself():
    clf = reading(0)
    result = ag.defend(clf, *data(40), BUDGET, norm="l2", defences=["robust channel", "smoothing"])
    assert result.name == "unchanged"
    assert result.classifier is clf


def test_it_picks_on_samples_that_the_fits_have_not_seen(rng):
    # A measurement of 64 amplitudes learns 40 random labels by heart.
    clf, X, y = (
        ag.QuantumClassifier(ag.amplitude_encoding(64)),
        rng.normal(size=(40, 64)),
        [0, 1] * 20,
    )
    assert clf.with_noise(ag.AlphaGammaChannel(clf, X, y, alpha=1, gamma=0)).score(X, y) == 1
    table = ag.defend(clf, X, y, 0.001, defences=["paper channel"]).candidates
    assert table.index.tolist() == ["unchanged", "paper channel"]
    assert table.clean["paper channel"] < 0.75


def test_a_constant_answer_does_not_win_at_a_hopeless_budget():
    X, y = data(80)
    arguments = reading(0), X, y, 1.5
    kept = ag.defend(*arguments, defences="robust channel")
    assert kept.name == "unchanged"
    assert "max_clean_loss" in kept.candidates.note["robust channel"]
    constant = ag.defend(*arguments, defences="robust channel", max_clean_loss=1).classifier
    assert set(constant.predict(X)) == {"low"}


def test_adversarial_training_can_win():
    ansatz = QuantumCircuit(2)
    ansatz.rx(Parameter("w"), 0)
    clf = reading(0, ansatz, [0.55])
    result = ag.defend(clf, *data(200), BUDGET, defences=["adversarial training"])
    assert not result.classifier.noise
    assert attacked(result.classifier) > attacked(clf) + 0.1


def test_the_threat_and_the_columns_carry_over():
    X, y = data(60)
    frame = pd.DataFrame(X, columns=["wide", "narrow"])
    for harmless in (
        {"scale": {"narrow": 0, "wide": 1}},
        {"bounds": (X - [1, 0.01], np.add(X, [1, 0.01]))},
    ):
        result = ag.defend(reading(1), frame, y, BUDGET, **harmless, defences=[])
        assert result.candidates.attacked["unchanged"] == 1
    defended = ag.defend(reading(1), frame, y, BUDGET, defences="paper channel").classifier
    with pytest.raises(ValueError, match="columns"):
        defended.predict(frame[["narrow", "wide"]])


def test_states_are_judged_by_their_certificates():
    X, y = data(40)
    first, second = (np.stack([np.cos(x / 2), np.sin(x / 2)], axis=1) for x in X.T)
    states = (second[:, :, None] * first[:, None, :]).reshape(-1, 4)
    readout = ag.Readout.qubits([1])
    clf = ag.QuantumClassifier(None, QuantumCircuit(2), readout=readout, classes=["low", "high"])
    result = ag.defend(clf, states, y, 0.02, norm="infidelity")
    assert result.name in ("paper channel", "margin channel")
    assert ag.certify(result.classifier, states, y, metric="infidelity").accuracy(0.02) > 0.9
    assert "features" in result.candidates.note["robust channel"]
    with pytest.raises(ValueError, match='norm="infidelity"'):
        ag.defend(clf, states, y, 0.02)


def test_a_network_is_smoothed():
    torch = pytest.importorskip("torch")

    class Rippled(torch.nn.Module):
        """Right, but for thin sheets of the wrong class all over."""

        def forward(self, x):
            score = (x[:, 0] - np.pi / 2) * (torch.cos(40 * x[:, 1]) + 0.95)
            return torch.stack([-score, score], dim=1)

    X, y = data(60)
    clf = ag.from_torch(Rippled(), input_shape=(2,), classes=["low", "high"])
    result = ag.defend(clf, X, y, 0.15)
    assert result.name == "smoothing"
    assert result.classifier.score(X, y) == 1
    assert "QuantumClassifier" in result.candidates.note["robust channel"]


def test_a_smoothed_classifier_stays_smoothed():
    X, y = data(16)
    result = ag.defend(ag.smooth(reading(1), 0.1), X, y, BUDGET, defences=["paper channel"])
    assert result.name == "paper channel"
    assert ag.certify(result.classifier, X, y, metric="l2", draws=2000).accuracy(BUDGET) > 0.8


def test_a_vote_of_kernel_classifiers_gets_channels(rng):
    y = np.arange(30) % 3
    X = rng.normal(0.5 * y[:, None], 0.05, (30, 2))
    kernel = FidelityStatevectorKernel(feature_map=z_feature_map(2, reps=1))
    clf = ag.QuantumClassifier.from_qiskit_ml(QSVC(quantum_kernel=kernel).fit(X, y))
    table = ag.defend(
        clf, X, y, 0.05, defences=["robust channel", "adversarial training"]
    ).candidates
    assert table.clean["robust channel"] == 1
    assert table.samples["adversarial training"] == 0


def test_on_a_device_the_choice_runs_with_no_more_gates():
    clf, backend = reading(1, real_amplitudes(2, reps=2), np.zeros(6)), FakeManilaV2()
    result = ag.defend(
        clf, *data(40), BUDGET, backend=backend, defences=["robust channel, 1 basis", "smoothing"]
    )
    before, after = ag.deploy(clf, backend), ag.deploy(result.classifier, backend)
    assert after.two_qubit_gates == result.candidates.two_qubit_gates[result.name]
    assert after.two_qubit_gates <= before.two_qubit_gates
    assert attacked(before.classifier) < 0.1
    assert attacked(after.classifier) > 0.95


def test_on_a_device_few_shots_count_against_a_small_lead():
    X, y = data(40)
    only = {"backend": FakeManilaV2(), "defences": []}
    few = ag.defend(reading(1), X, y, 0, shots=25, **only).candidates.clean["unchanged"]
    noisy = ag.deploy(reading(1), only["backend"]).classifier
    right = noisy.predict_proba(X)[np.arange(40), (y == "high") * 1]
    votes = np.random.default_rng(0).binomial(25, right, (500, 40))
    assert few == pytest.approx(np.mean(votes > 12), abs=0.02)
    assert few < 0.85


def test_it_shows_progress(capsys, slow_clock):
    ag.defend(reading(0), *data(8), BUDGET, defences=[])
    assert "defend" in capsys.readouterr().err
    ag.defend(reading(0), *data(8), BUDGET, defences=["paper channel"], progress=False)
    assert not capsys.readouterr().err


@pytest.mark.parametrize(
    ("count", "options", "cause"),
    [
        (3, {}, "too few"),
        (1, {}, r"no sample of the classes \['high'\]"),
        (9, {"budget": -1}, "budget=-1"),
        (9, {"norm": "l1"}, "norm='l1'"),
        (9, {"defences": ["armour"]}, "'robust channel'"),
        (9, {"norm": "trace", "scale": 1}, "between states"),
        (9, {"shots": 0}, "shots=0"),
    ],
)
def test_mistakes(count, options, cause):
    with pytest.raises(ValueError, match=cause):
        ag.defend(reading(0), *data(count), **{"budget": BUDGET} | options)
