import pickle

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit.library import zz_feature_map
from qiskit_aer.noise import NoiseModel, ReadoutError, amplitude_damping_error, pauli_error
from scipy.stats import binomtest

import qiskit_alphagamma as ag
from tests.auditing import cases
from tests.oracles.random_objects import mixed_states, pure_states

NAMES = ["depolarizing", "paper control", "paper channel", "margin control", "margin channel"]


def says(sentences, *phrases):
    return any(all(phrase in sentence for phrase in phrases) for sentence in sentences)


def test_defaults_compare_every_defence_at_one_alpha_and_gamma():
    report = cases.default_report()
    assert list(report.defences) == ["no noise", *NAMES]
    assert report.settings["samples"] == "30 fitted, 30 held out"
    assert sorted(report.labels) == ["no"] * 18 + ["yes"] * 12
    for name, result in report.defences.items():
        is_noisy = name == "depolarizing" or "channel" in name
        assert (result.alpha, result.gamma) == pytest.approx((0.7, 0.15) if is_noisy else (1, 0))
        assert result.epsilon == pytest.approx(np.log(1 + 0.07 / 0.15) if is_noisy else np.inf)
        certified, pgd, fgsm = (result.survives[m] for m in ("certified", "pgd", "fgsm"))
        assert (certified <= pgd).all()
        assert (pgd <= fgsm).all()
        assert (fgsm[0] == result.correct).all()
    assert not report.notes


def test_noise_gets_no_credit_for_the_refitted_measurement():
    clf, (X, y) = cases.amplitude(), cases.clusters(4, (90, 60))
    report = ag.audit(clf, X, y, budgets=[0.05, 0.1])
    assert says(report.findings, "paper control, against no noise: refitting", "raises accuracy")
    assert says(report.findings, "paper channel, against paper control: the noise does not help")
    assert says(report.findings, "depolarizing, against no noise: the noise does not help")
    assert says(report.notes, "may overlap the held-out part")


def test_budgets_follow_the_scale_of_the_data():
    clf, (X, y) = cases.amplitude(), cases.clusters(4)
    small, large = (ag.audit(clf, scale * X, y) for scale in (1e-3, 1e3))
    np.testing.assert_allclose(large.budgets, 1e6 * small.budgets)
    curve = large.defences["paper channel"].survives["pgd"].mean(axis=1)
    assert curve[1] > 0.8
    assert curve[-1] < 0.5


@pytest.mark.parametrize("metric", ["linf", "l2"])
def test_numbers_are_those_of_the_separate_calls(metric):
    clf, (X, y) = cases.amplitude(), cases.clusters(4)
    fitting, test = (X[:30], y[:30]), (X[30:], y[30:])
    threat = {"bounds": (X.min(axis=0), X.max())}
    options = {"alpha": 0.5, "gamma": 0.3, "order": "pre"}
    report = ag.audit(
        clf, *fitting, held_out=test, metric=metric, budgets=[0.5, 0.3], **threat, **options
    )
    noisy = clf.with_noise(ag.AlphaGammaChannel(clf, *fitting, objective="margin", **options))
    rows = report.to_frame().query("defence == 'margin channel'")
    assert rows.budget.tolist() == [0, 0.3, 0.5]
    for attack in ag.fgsm, ag.pgd:
        expected = attack(noisy, *test, rows.budget, norm=metric, **threat).accuracy
        np.testing.assert_array_equal(rows[attack.__name__], expected)
    certificate = ag.certify(noisy, *test, **threat, work=4500, metric=metric)
    np.testing.assert_array_equal(rows.certified, certificate.accuracy(rows.budget))
    last = rows.iloc[-1]
    interval = binomtest(round(30 * last.pgd), 30).proportion_ci(0.95)
    assert (last.pgd_low, last.pgd_high) == pytest.approx(interval)
    assert report.defences["depolarizing"].gamma == pytest.approx(0.3)
    assert not report.notes


def test_nothing_is_fitted_to_the_held_out_part():
    clf = ag.QuantumClassifier(ag.amplitude_encoding(4), ag.strongly_entangling_layers(2, 1))
    X, y = cases.clusters(4)
    honest, flipped = (
        ag.audit(clf, X[:30], y[:30], held_out=(X[30:], labels)) for labels in (y[30:], 1 - y[30:])
    )
    np.testing.assert_array_equal(honest.budgets, flipped.budgets)
    for name, result in honest.defences.items():
        assert (result.correct != flipped.defences[name].correct).all()
    assert says(flipped.findings, "Always naming the largest class", "paper channel")


@pytest.mark.parametrize("draw", [pure_states, mixed_states])
def test_states_get_exact_certificates_and_no_attacks(draw, rng):
    states = draw(rng, 24, 4)
    clf = cases.with_random_weights(None)
    report = ag.audit(clf, states, clf.predict(states))
    frame = report.to_frame()
    assert report.metric == "infidelity"
    assert frame[["fgsm", "pgd", "pgd_low"]].isna().all(axis=None)
    assert frame.certified[0] == 1
    assert frame.certified.min() < 0.5
    assert says(report.notes, "FGSM and PGD", "no meaning", "exact")
    assert "n/a" in str(report)


def test_reuploading_is_attacked_but_has_no_privacy():
    report = ag.audit(*cases.reuploading(), budgets=0.1)
    frame = report.to_frame()
    assert list(report.defences)[1:] == NAMES
    assert frame[["alpha", "gamma", "epsilon"]].isna().all(axis=None)
    assert (frame.certified <= frame.pgd).all()
    assert says(report.notes, "re-uploads")
    with pytest.raises(ValueError, match="audit with metric='trace' needs a single input state"):
        ag.audit(*cases.reuploading(), metric="trace")


def test_unequal_ranks_get_a_feasible_default():
    report = ag.audit(*cases.three_classes(), budgets=0.1)
    assert (report.settings["matched α"], report.settings["matched γ"]) == ("0.8", "0.05")
    depolarizing, channel = report.defences["depolarizing"], report.defences["paper channel"]
    assert (depolarizing.alpha, depolarizing.gamma) == pytest.approx((0.8, 0.05))
    assert channel.gamma == pytest.approx(0.1, abs=1e-5)
    assert says(report.notes, "favours some classes")
    with pytest.raises(ValueError, match="least alpha that works"):
        ag.audit(*cases.three_classes(), alpha=0.1)


def test_a_channel_that_cannot_match_the_noise_is_left_out_with_the_reason():
    report = ag.audit(*cases.three_classes(), noise=ag.DepolarizingChannel(0.9, 2), budgets=0.1)
    assert list(report.defences) == ["no noise", "depolarizing", "your noise"]
    assert says(report.notes, "paper channel and its control are left out", "infeasible")


def test_users_noise_sets_alpha_and_gamma_and_is_reported_when_it_harms():
    clf, X = cases.amplitude(), np.random.default_rng(0).normal(size=(120, 4))
    y = clf.predict(X)
    flip = pauli_error([("X", 0.1), ("I", 0.9)])
    report = ag.audit(clf, X, y, noise=[flip, amplitude_damping_error(0.6)], budgets=0.05)
    for name in "your noise 1", "depolarizing", "paper channel":
        result = report.defences[name]
        assert (result.alpha, result.gamma) == pytest.approx((0.8, 0.1))
    assert says(report.findings, "your noise 2", "lowers accuracy under PGD", "lowers clean")
    assert says(report.findings, "your noise 2", "It is no defence")


def test_a_noisy_classifier_keeps_its_noise():
    device = NoiseModel(basis_gates=["rx", "ry", "rz", "cx"])
    device.add_all_qubit_quantum_error(amplitude_damping_error(0.05), ["rx", "ry"])
    device.add_all_qubit_readout_error(ReadoutError([[0.95, 0.05], [0.1, 0.9]]))
    clf = cases.with_random_weights(ag.angle_encoding(2)).with_noise(device)
    report = ag.audit(clf, *cases.clusters(2, (10, 10)), budgets=0.1)
    assert list(report.defences) == ["no added noise", *NAMES]
    assert all(result.gamma >= 0.05 - 1e-12 for result in report.defences.values())
    assert says(report.notes, "noise of its own")


def test_a_register_too_wide_for_matrices(rng):
    states = pure_states(rng, 8, 2**14)
    states[::2, 1::2] = states[1::2, ::2] = 0
    states /= np.linalg.norm(states, axis=1, keepdims=True)
    clf = ag.QuantumClassifier(None, QuantumCircuit(14))
    report = ag.audit(clf, states, [0, 1] * 4, metric="trace", gamma=0.1)
    assert report.defences["no noise"].radius == pytest.approx(0.5)
    assert report.defences["paper channel"].alpha == pytest.approx(0.8)
    assert says(report.notes, "lower bound")


def test_a_classifier_that_cannot_be_broken_or_only_ties():
    constant = ag.Readout.povm([0.8 * np.eye(4), 0.2 * np.eye(4)])
    report = ag.audit(cases.amplitude(readout=constant), *cases.clusters(4, (6, 6)))
    assert report.defences["no noise"].survives["certified"][-1].mean() == 0.5
    tied = ag.audit(cases.amplitude(), *cases.clusters(4, (6, 6)), alpha=0, budgets=0.1)
    assert not tied.defences["paper channel"].correct.any()
    assert tied.defences["paper channel"].shots == np.inf


def test_reports_pickle():
    report = cases.default_report()
    assert str(pickle.loads(pickle.dumps(report))) == str(report)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"metric": "l1"}, "metric='l1'"),
        ({"budgets": [0]}, "none above 0"),
        ({"budgets": [-1]}, "budgets=-1"),
        ({"test_size": 1}, "test_size=1"),
        ({"confidence": 95}, "confidence=95"),
        ({"alpha": 2}, "alpha=2"),
        ({"gamma": 0.6}, "gamma=0.6"),
        ({"order": "last"}, "order='last'"),
        ({"seed": 0.5}, "seed must be an integer"),
        ({"n_jobs": 0}, "n_jobs=0"),
        ({"held_out": np.ones((2, 4))}, "held_out must be a pair"),
        ({"noise": {"depolarizing": amplitude_damping_error(0.1)}}, "which the audit uses"),
        ({"noise": 0.1}, "noise must be"),
        ({"bounds": (0, 1)}, "outside bounds"),
        ({"bounds": (-9, 9), "metric": "trace"}, "bounds limit features"),
    ],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        ag.audit(cases.amplitude(), *cases.clusters(4), **options)


def test_a_class_too_small_to_split_is_named():
    with pytest.raises(ValueError, match=r"fewer than 2 samples of the classes \[1\]"):
        ag.audit(cases.amplitude(), *cases.clusters(4, (9, 1)))


def test_budgets_follow_pgd_where_the_certificate_is_loose():
    clf = cases.with_random_weights(zz_feature_map(3), 3)
    X = np.random.default_rng(0).random((24, 3))
    report = ag.audit(clf, X, clf.predict(X), work=0)
    sturdiest = np.max([result.attacked.mean(axis=1) for result in report.defences.values()], 0)
    assert sturdiest[2] > 0.4 > sturdiest[-1]
    wide = ag.audit(clf, X, clf.predict(X), budgets=report.budgets[3], work=0)
    assert says(wide.notes, "certificate is loose", "verify")


@pytest.mark.parametrize("gamma", [0.1, 0.2])
def test_gamma_alone_is_matched_under_unequal_ranks(gamma):
    report = ag.audit(*cases.three_classes(), gamma=gamma, budgets=0.1)
    for name in "depolarizing", "paper channel":
        assert report.defences[name].gamma == pytest.approx(gamma, abs=1e-5)


def test_a_drawn_seed_is_reported_and_repeats_the_audit():
    arguments = cases.amplitude(), *cases.clusters(4)
    report = ag.audit(*arguments, budgets=0.1, seed=None)
    assert str(ag.audit(*arguments, budgets=0.1, seed=int(report.settings["seed"]))) == str(report)


@pytest.mark.parametrize("has_held_out", [False, True])
def test_each_sample_keeps_its_own_bounds_and_frozen_features_stay(has_held_out):
    clf, (X, _) = cases.amplitude(), cases.clusters(4, spread=2)
    y = clf.predict(X)
    # Only class 1 may move.
    room = np.where(y[:, None] == 1, 9, 0)
    data = {"X": X[:20], "y": y[:20], "held_out": (X, y)} if has_held_out else {"X": X, "y": y}
    report = ag.audit(clf, **data, bounds=(X - room, X + room), budgets=9)
    for kept in (
        report.defences["no noise"].survives["pgd"],
        report.defences["no noise"].survives["certified"],
    ):
        np.testing.assert_array_equal(kept[1], report.labels == 0)
    frozen = ag.audit(clf, **data, scale=[1e-9, 0, 0, 0], budgets=9).defences["no noise"]
    assert frozen.survives["certified"].all()
