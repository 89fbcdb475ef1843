import pickle
from functools import partial

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit.library import zz_feature_map
from qiskit_aer.noise import NoiseModel, ReadoutError, amplitude_damping_error, pauli_error
from scipy.stats import binomtest

import qiskit_alphagamma as ag
from tests.auditing import cases
from tests.oracles.random_objects import mixed_states, pure_states

CHANNELS = ["robust channel", "robust channel, 4 bases", "robust channel, 1 basis"]
NAMES = ["depolarizing", *CHANNELS, "adversarial training", "paper channel", "margin channel"]
NAMES += ["smoothing", "logistic regression"]
FEW = {"rows": ["depolarizing", "paper channel", "margin channel"]}


def audit(*arguments, **options):
    """An audit of the rows that are quick to fit."""
    return ag.audit(*arguments, **FEW | options)


def says(sentences, *phrases):
    return any(all(phrase in sentence for phrase in phrases) for sentence in sentences)


def test_defaults_compare_every_defence_at_one_alpha_and_gamma():
    report = cases.default_report()
    assert list(report.defences) == ["unchanged", *NAMES]
    assert report.settings["samples"] == "30 fitted, 30 held out"
    assert sorted(report.labels) == ["no"] * 18 + ["yes"] * 12
    for name in "depolarizing", "paper channel", "margin channel":
        result = report.defences[name]
        assert (result.alpha, result.gamma) == pytest.approx((0.7, 0.15))
        assert result.epsilon == pytest.approx(np.log(1 + 0.07 / 0.15))
    assert report.defences["robust channel"].gamma >= 0.15 - 1e-9
    assert report.defences["unchanged"].epsilon == np.inf
    for result in report.defences.values():
        certified, pgd, fgsm = (result.survives[m] for m in ("certified", "pgd", "fgsm"))
        assert (certified <= pgd).all()
        assert (pgd <= fgsm).all()
        assert (fgsm[0] == result.correct).all()


def test_noise_shares_the_unchanged_row_only_where_it_must():
    clf, (X, y) = cases.amplitude(), cases.clusters(4, (90, 60))
    noise = {"flip": pauli_error([("X", 0.1), ("I", 0.9)]), "damping": amplitude_damping_error(0.1)}
    noise |= {"misread": ReadoutError([[0.2, 0.8], [0.8, 0.2]])}
    report = audit(clf, X, y, budgets=[0.05, 0.1], noise=noise)
    shared = [name for name, result in report.defences.items() if result.same_as]
    assert shared == ["depolarizing", "flip"]
    flip = report.defences["flip"]
    assert (flip.correct == (flip.classifier.predict(report.inputs) == report.labels)).all()
    assert flip.shots > report.defences["unchanged"].shots
    assert "unchanged = depolarizing = flip" in str(report)
    assert says(report.notes, "may overlap the held-out part")
    assert not audit(*cases.three_classes(), budgets=0.1).defences["depolarizing"].same_as


def test_budgets_follow_the_scale_of_the_data():
    clf, (X, y) = cases.amplitude(), cases.clusters(4)
    small, large = (audit(clf, scale * X, y) for scale in (1e-3, 1e3))
    np.testing.assert_allclose(large.budgets, 1e6 * small.budgets)
    unchanged = large.defences["unchanged"]
    assert 0.4 < unchanged.attacked[large.headline_index].sum() / unchanged.correct.sum() < 0.9


@pytest.mark.parametrize("metric", ["linf", "l2"])
def test_numbers_are_those_of_the_separate_calls(metric):
    clf, (X, y) = cases.amplitude(), cases.clusters(4)
    fitting, test = (X[:30], y[:30]), (X[30:], y[30:])
    threat = {"bounds": (X.min(axis=0), X.max())}
    options = {"alpha": 0.5, "gamma": 0.3, "order": "pre"}
    report = audit(
        clf,
        *fitting,
        held_out=test,
        metric=metric,
        budgets=[0.5, 0.3],
        work=4500,
        **threat,
        **options,
    )
    noisy = clf.with_noise(ag.AlphaGammaChannel(clf, *fitting, objective="margin", **options))
    rows = report.to_frame().query("defence == 'margin channel'")
    assert rows.budget.tolist() == [0, 0.3, 0.5]
    for attack in ag.fgsm, ag.pgd:
        expected = attack(noisy, *test, rows.budget, norm=metric, **threat).accuracy
        np.testing.assert_array_equal(rows[attack.__name__], expected)
    certificate = ag.certify(noisy, *test, **threat, work=4500, metric=metric)
    proved = ag.verify(noisy, *test, 0.3, norm=metric, work=4500, **threat).robust
    proved = proved | (certificate.radius > 0.3)
    expected = certificate.accuracy(0), proved.mean(), certificate.accuracy(0.5)
    np.testing.assert_array_equal(rows.certified, expected)
    last = rows.iloc[-1]
    interval = binomtest(round(30 * last.pgd), 30).proportion_ci(0.95)
    assert (last.pgd_low, last.pgd_high) == pytest.approx(interval)
    assert report.defences["depolarizing"].gamma == pytest.approx(0.3)
    assert not report.notes


def test_nothing_is_fitted_to_the_held_out_part():
    clf = ag.QuantumClassifier(ag.amplitude_encoding(4), ag.strongly_entangling_layers(2, 1))
    X, y = cases.clusters(4)
    honest, flipped = (
        audit(clf, X[:30], y[:30], held_out=(X[30:], labels)) for labels in (y[30:], 1 - y[30:])
    )
    np.testing.assert_array_equal(honest.budgets, flipped.budgets)
    assert honest.recommended == flipped.recommended
    for name, result in honest.defences.items():
        assert (result.correct != flipped.defences[name].correct).all()
    assert says(flipped.findings, "Always naming the largest class", "paper channel")


@pytest.mark.parametrize("draw", [pure_states, mixed_states])
def test_states_get_exact_certificates_and_no_attacks(draw, rng):
    states = draw(rng, 24, 4)
    clf = cases.with_random_weights(None)
    report = audit(clf, states, clf.predict(states))
    frame = report.to_frame()
    assert report.metric == "infidelity"
    assert frame[["fgsm", "pgd", "pgd_low"]].isna().all(axis=None)
    assert frame.certified[0] == 1
    assert frame.certified[report.headline_index] < 1
    assert report.verdict["Your model"].count(" 0.0% are undecided") == 1
    assert says(report.notes, "FGSM and PGD", "no meaning", "exact")
    assert "n/a" in str(report)


def test_reuploading_is_attacked_but_has_no_privacy():
    report = audit(*cases.reuploading(), budgets=0.1)
    frame = report.to_frame()
    assert list(report.defences)[1:] == FEW["rows"]
    assert frame[["alpha", "gamma", "epsilon"]].isna().all(axis=None)
    assert (frame.certified <= frame.pgd).all()
    assert says(report.notes, "re-uploads")
    with pytest.raises(ValueError, match="audit with metric='trace' needs a single input state"):
        audit(*cases.reuploading(), metric="trace")


def test_unequal_ranks_get_a_feasible_default():
    report = audit(*cases.three_classes(), budgets=0.1)
    assert (report.settings["matched α"], report.settings["matched γ"]) == ("0.8", "0.05")
    depolarizing, channel = report.defences["depolarizing"], report.defences["paper channel"]
    assert (depolarizing.alpha, depolarizing.gamma) == pytest.approx((0.8, 0.05))
    assert channel.gamma == pytest.approx(0.1, abs=1e-5)
    assert says(report.notes, "favours some classes")
    with pytest.raises(ValueError, match="least alpha that works"):
        audit(*cases.three_classes(), alpha=0.1)


def test_a_channel_that_cannot_match_the_noise_is_left_out_with_the_reason():
    report = audit(*cases.three_classes(), noise=ag.DepolarizingChannel(0.9, 2), budgets=0.1)
    assert list(report.defences) == ["unchanged", "depolarizing", "your noise"]
    assert says(report.notes, "Left out: paper channel", "infeasible")


def test_users_noise_sets_alpha_and_gamma_and_is_reported_when_it_harms():
    clf, X = cases.amplitude(), np.random.default_rng(0).normal(size=(120, 4))
    y = clf.predict(X)
    flip = pauli_error([("X", 0.1), ("I", 0.9)])
    report = audit(clf, X, y, noise=[flip, amplitude_damping_error(0.6)], budgets=0.05)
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
    report = audit(clf, *cases.clusters(2, (10, 10)), budgets=0.1)
    assert list(report.defences) == ["unchanged", *FEW["rows"]]
    assert all(result.gamma >= 0.05 - 1e-12 for result in report.defences.values())
    assert says(report.notes, "noise of its own")


def test_a_register_too_wide_for_matrices(rng):
    states = pure_states(rng, 8, 2**14)
    states[::2, 1::2] = states[1::2, ::2] = 0
    states /= np.linalg.norm(states, axis=1, keepdims=True)
    clf = ag.QuantumClassifier(None, QuantumCircuit(14))
    report = audit(clf, states, [0, 1] * 4, metric="trace", gamma=0.1)
    assert report.defences["unchanged"].radius == pytest.approx(0.5)
    assert report.defences["paper channel"].alpha == pytest.approx(0.8)
    assert says(report.notes, "lower bound")


def test_a_classifier_that_cannot_be_broken_or_only_ties():
    constant = ag.Readout.povm([0.8 * np.eye(4), 0.2 * np.eye(4)])
    report = audit(cases.amplitude(readout=constant), *cases.clusters(4, (6, 6)))
    assert report.defences["unchanged"].survives["certified"][-1].mean() == 0.5
    tied = audit(cases.amplitude(), *cases.clusters(4, (6, 6)), alpha=0, budgets=0.1)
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
        ({"noise": {"unchanged": amplitude_damping_error(0.1)}}, "other rows"),
        ({"rows": ["best"]}, "rows='best'"),
        ({"budget": 0}, "budget=0"),
        ({"noise": 0.1}, "noise must be"),
        ({"bounds": (0, 1)}, "outside bounds"),
        ({"bounds": (-9, 9), "metric": "trace"}, "bounds limit features"),
    ],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        audit(cases.amplitude(), *cases.clusters(4), **options)


def test_a_class_too_small_to_split_is_named():
    with pytest.raises(ValueError, match=r"fewer than 2 samples of the classes \[1\]"):
        audit(cases.amplitude(), *cases.clusters(4, (9, 1)))


def test_past_six_qubits_the_margin_channel_is_built_against_features_only_if_named():
    clf = cases.with_random_weights(ag.angle_encoding(7), 7)
    X, y = np.random.default_rng(0).random((12, 7)), np.arange(12) % 2
    run = partial(audit, clf, X, y, held_out=(X, y), budget=0.05, work=0)
    assert "margin channel" not in run(rows=None).defences
    assert "margin channel" in run(rows=["margin channel"]).defences


def test_the_verdict_proves_as_much_as_verify_on_eight_entangled_features():
    clf = cases.with_random_weights(zz_feature_map(8), 8)
    X = np.random.default_rng(0).random((4, 8))
    y = clf.predict(X)
    budget = 0.99 * ag.certify(clf, X, metric="linf").radius.max()
    expected = ag.verify(clf, X, y, budget).robust
    assert expected.sum() > ag.verify(clf, X, y, budget, work=4500).robust.sum()
    report = audit(clf, X, y, held_out=(X, y), budget=budget, rows=[])
    proved = report.defences["unchanged"].survives["certified"][report.headline_index]
    assert proved.tolist() == expected.tolist()


def test_the_work_goes_to_the_rows_of_the_verdict_unless_it_is_given():
    clf = cases.with_random_weights(zz_feature_map(3), 3)
    X = np.random.default_rng(0).random((410, 3))
    y = clf.predict(X)
    report = audit(clf, X[:40], y[:40], held_out=(X, y), budget=0.02)
    unchanged, index = report.defences["unchanged"], report.headline_index
    assert report.recommended == "unchanged"
    assert unchanged.survives["certified"][index].sum() > 0.95 * unchanged.attacked[index].sum()
    assert report.defences["paper channel"].proofs == "quick"
    assert "not tried" in str(report)
    full = audit(clf, X[:40], y[:40], held_out=(X[:20], y[:20]), budget=0.02, work=4500)
    assert {result.proofs for result in full.defences.values()} == {"radii"}


@pytest.mark.parametrize("gamma", [0.1, 0.2])
def test_gamma_alone_is_matched_under_unequal_ranks(gamma):
    report = audit(*cases.three_classes(), gamma=gamma, budgets=0.1)
    for name in "depolarizing", "paper channel":
        assert report.defences[name].gamma == pytest.approx(gamma, abs=1e-5)


def test_a_drawn_seed_is_reported_and_repeats_the_audit():
    arguments = cases.amplitude(), *cases.clusters(4)
    report = audit(*arguments, budgets=0.1, seed=None)
    assert str(audit(*arguments, budgets=0.1, seed=int(report.settings["seed"]))) == str(report)


@pytest.mark.parametrize("has_held_out", [False, True])
def test_each_sample_keeps_its_own_bounds_and_frozen_features_stay(has_held_out):
    clf, (X, _) = cases.amplitude(), cases.clusters(4, spread=2)
    y = clf.predict(X)
    # Only class 1 may move.
    room = np.where(y[:, None] == 1, 9, 0)
    data = {"X": X[:20], "y": y[:20], "held_out": (X, y)} if has_held_out else {"X": X, "y": y}
    report = audit(clf, **data, bounds=(X - room, X + room), budgets=9)
    for kept in (
        report.defences["unchanged"].survives["pgd"],
        report.defences["unchanged"].survives["certified"],
    ):
        np.testing.assert_array_equal(kept[1], report.labels == 0)
    frozen = audit(clf, **data, scale=[1e-9, 0, 0, 0], budgets=9).defences["unchanged"]
    assert frozen.survives["certified"].all()


def test_rounding_in_a_held_out_sample_leaves_the_fits_their_bounds(rng):
    clf, X = ag.QuantumClassifier(ag.angle_encoding(2)), rng.random((24, 2)).round(1)
    y, options = (X[:, 0] > 0.5) * 1, {"budget": 0.3, "rows": ["robust channel"], "work": 0}

    def fitted(largest):
        held_out = [[0.1, largest], [0.9, 0.2]], [0, 1]
        report = ag.audit(clf, X, y, held_out=held_out, bounds=(0, 1), **options)
        return report.defences["robust channel"].classifier.predict_proba(X)

    np.testing.assert_array_equal(fitted(np.nextafter(1, 2)), fitted(1))
