import pickle

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter
from qiskit.circuit.library import real_amplitudes
from qiskit.primitives import BitArray
from qiskit_aer import AerSimulator
from qiskit_aer.noise import depolarizing_error
from qiskit_aer.primitives import SamplerV2
from scipy.stats import binom, binomtest

import qiskit_alphagamma as ag
from tests.certificates.cases import classifier, feature_classifier, reuploading


def true_radius(probabilities, predicted, metric):
    """What exact probabilities prove of any classifier; negative for the wrong class."""
    own = probabilities[predicted]
    rival = np.where(predicted == probabilities.argmax(), *np.sort(probabilities)[-2:])
    if metric == "trace":
        return (own - rival) / 2
    return np.sign(own - rival) * (np.sqrt(own) - np.sqrt(rival)) ** 2 / 2


@pytest.mark.parametrize("metric", ["trace", "infidelity"])
@pytest.mark.parametrize("shots", [10, 300])
@pytest.mark.parametrize(
    "probabilities",
    [
        [0.5, 0.5],
        [0.52, 0.48],
        [0.1, 0.9],
        [1 / 3] * 3,
        [0.4, 0.4, 0.2],
        [0.7, 0.2, 0.1],
        [0.1] * 10,
    ],
)
def test_simulated_errors_stay_within_the_confidence(rng, probabilities, shots, metric):
    result = ag.certify_counts(
        rng.multinomial(shots, probabilities, 4000), metric=metric, confidence=0.8
    )
    wrong = ~result.abstained & (
        result.radius > true_radius(np.array(probabilities), result.predicted, metric)
    )
    assert wrong.sum() <= binom.isf(1e-3, 4000, 0.2)


@pytest.mark.parametrize("confidence", [0.9, 0.999])
def test_the_exact_error_rate_for_two_classes_nearly_uses_the_confidence(confidence):
    ones = np.arange(1001)
    result = ag.certify_counts(np.c_[1000 - ones, ones], metric="trace", confidence=confidence)
    rates = []
    for chance in np.linspace(0.5, 1, 101):
        truth = true_radius(np.array([1 - chance, chance]), result.predicted, "trace")
        rates.append(binom.pmf(ones, 1000, chance) @ (~result.abstained & (result.radius > truth)))
    assert 0.7 * (1 - confidence) < max(rates) <= 1 - confidence


def test_the_bounds_are_clopper_pearson():
    low = binomtest(900, 1000).proportion_ci(0.99).low
    trace, fidelity = (
        ag.certify_counts([100, 900], metric=m, confidence=0.99) for m in ("trace", "infidelity")
    )
    assert trace.radius[0] == pytest.approx(low - 0.5)
    assert fidelity.radius[0] == pytest.approx(0.5 - np.sqrt(low * (1 - low)))


def test_close_counts_abstain_and_wrong_labels_get_no_radius():
    result = ag.certify_counts([[52, 48], [0, 100], [100, 0], [1, 0]], [0, 1, 1, 0], metric="trace")
    assert result.abstained.tolist() == [True, False, False, True]
    assert (result.radius > 0).tolist() == [False, True, False, False]
    assert result.counterexamples is None


@pytest.mark.parametrize("kind", ["amplitude", "angle"])
@pytest.mark.parametrize("metric", ["trace", "infidelity", "linf", "l2"])
def test_radii_from_shots_lie_inside_those_from_probabilities(rng, kind, metric):
    clf = feature_classifier(rng, kind, "qubit", "on each qubit")
    X = rng.normal(size=(30, clf.num_features))
    counts = rng.multinomial(10**6, clf.predict_proba(X))
    found = ag.certify_counts(
        counts, metric=metric, classifier=clf, X=X, confidence=1 - 1e-6, noise_acted=True
    ).radius
    exact = ag.certify(clf, X, metric=metric).radius
    assert (found <= exact).all()
    assert np.median(found / exact) > (0.9 if metric == "trace" else 0.3)


def test_counts_from_aer_with_the_classifiers_alpha_and_labels():
    clf = ag.QuantumClassifier(ag.angle_encoding(1), classes=["no", "yes"])
    clf = clf.with_noise(depolarizing_error(0.5, 1))
    circuit, noise_model = ag.to_aer(clf, [3.0])
    counts = (
        AerSimulator(noise_model=noise_model).run(circuit, seed_simulator=1).result().get_counts()
    )
    result = ag.certify_counts(counts, ["yes"], metric="trace", classifier=clf, noise_acted=True)
    assert result.predicted.tolist() == ["yes"]
    assert 0.35 < result.radius[0] < 0.5
    alone = ag.certify_counts([counts, {"0": 9}], metric="trace")
    assert alone.radius[0] == pytest.approx(result.radius[0] / 2)


def test_counts_with_less_noise_than_the_classifier_are_refused(rng):
    clf = classifier(rng, None, 2).with_noise(depolarizing_error(0.5, 2))
    assert ag.certify_counts([780, 220], metric="trace", classifier=clf).radius[0] > 0
    with pytest.raises(ValueError, match="noise did not act"):
        ag.certify_counts([990, 10], metric="trace", classifier=clf)


@pytest.mark.parametrize(
    ("counts", "options", "message"),
    [
        ([0.7, 0.3], {}, "whole numbers"),
        ([5, -1], {}, "whole numbers"),
        ([5, np.nan], {}, "whole numbers"),
        ([[3, 1], [0, 0]], {}, r"counts\[1\] has no shots"),
        ([5], {}, "at least two classes"),
        ([], {}, "has shape"),
        ({"0 1": 4}, {}, "bits of one register"),
        ({"0": 4, "01": 2}, {}, "2-bit index"),
        ({"0" * 50: 4}, {}, "memory"),
        ([5, 1], {"confidence": 1}, "confidence=1"),
        ([5, 1], {"noise_acted": True}, "Pass classifier= too"),
        ([5, 1], {"metric": "l2"}, "Pass classifier= and X="),
    ],
)
def test_bad_counts_name_their_cause(counts, options, message):
    with pytest.raises(ValueError, match=message):
        ag.certify_counts(counts, **{"metric": "trace", **options})


def test_counts_must_fit_the_classifier(rng):
    clf = reuploading(rng)
    with pytest.raises(ValueError, match=r"Pass \(samples, 2\)"):
        ag.certify_counts([5, 1, 1], metric="l2", classifier=clf)
    with pytest.raises(ValueError, match="1-bit index"):
        ag.certify_counts({"01": 5}, metric="l2", classifier=clf)
    with pytest.raises(ValueError, match="re-uploads"):
        ag.certify_counts([5, 1], metric="trace", classifier=clf)
    with pytest.raises(ValueError, match="X has 2 samples"):
        ag.certify_counts([5, 1], metric="l2", classifier=clf, X=np.ones((2, 2)))


@pytest.fixture(scope="module")
def iris():
    X, X_test, y, _ = ag.datasets.load_iris("amplitude")
    clf = ag.QuantumClassifier(ag.amplitude_encoding(3), ag.strongly_entangling_layers(2, 2))
    clf = ag.train(clf, X, y, epochs=5, seed=0)
    return clf, clf.with_noise(ag.DepolarizingChannel(0.3, 2)), X_test[:8]


@pytest.mark.parametrize("metric", ["trace", "l2"])
@pytest.mark.parametrize("form", [lambda counts: counts, np.array], ids=["as_given", "copied"])
def test_noise_that_never_acted_gets_no_credit(iris, form, metric):
    clf, noisy, X = iris
    counts = form(ag.sample(clf, X, shots=10**5, seed=0))
    # Counts this near a tie do not contradict the noise.
    near = counts.max(axis=1) < 0.85 * 10**5
    found = ag.certify_counts(counts[near], metric=metric, classifier=noisy, X=X[near]).radius
    assert found.max() > 0
    assert (found <= ag.certify(noisy, X[near], metric=metric).radius).all()


def test_only_untouched_rows_of_sample_keep_the_credit_for_its_noise(iris):
    _, noisy, X = iris
    counts = ag.sample(noisy, X, shots=2000, seed=0)

    def radius(each):
        return ag.certify_counts(each, metric="trace", classifier=noisy).radius

    plain = ag.certify_counts(counts, metric="trace").radius
    assert plain.max() > 0
    for rows in (slice(None), slice(2, 5), [3, 1], 4, plain > 0):
        np.testing.assert_allclose(radius(counts[rows]), plain[rows] / 0.7)
    for other in (counts + 0, counts[:, ::-1], counts.tolist(), pickle.loads(pickle.dumps(counts))):
        np.testing.assert_allclose(radius(other), plain)
    counts[0] += 1
    np.testing.assert_allclose(radius(counts)[1:], plain[1:])


def test_no_word_of_the_caller_outweighs_an_exact_run():
    clf, X = ag.QuantumClassifier(ag.angle_encoding(1)), [[1.3]]
    counts = ag.sample(clf, X, shots=100_000, seed=0)
    noisy = clf.with_noise(ag.DepolarizingChannel(0.5, 1))
    proof = ag.certify_counts(counts, metric="linf", classifier=noisy, X=X, noise_acted=True)
    assert 0.2 < proof.radius[0] < np.pi / 2 - 1.3


@pytest.mark.parametrize("encoding", [ag.angle_encoding(1), None], ids=["features", "states"])
def test_counts_of_another_classifier_are_refused_without_their_inputs(encoding):
    def build(angle, classes):
        return ag.QuantumClassifier(encoding, real_amplitudes(1, reps=0), [angle], classes=classes)

    counts = ag.sample(
        build(0.2, ["no", "yes"]), [[1]] if encoding else [[1, 0]], shots=500, seed=0
    )
    proof = ag.certify_counts(counts, metric="trace", classifier=build(0.2, ["no", "yes"]))
    assert proof.predicted.tolist() == ["no"]
    for other, cause in (
        (build(0.2, ["yes", "no"]), "classes"),
        (build(2, ["no", "yes"]), "weights"),
    ):
        with pytest.raises(ValueError, match=f"another classifier.*{cause}"):
            ag.certify_counts(counts, metric="trace", classifier=other)


def test_a_copy_is_accepted_where_no_random_input_is_defined():
    encoding = QuantumCircuit(1)
    encoding.ry((Parameter("x") + 500).arccos(), 0)
    counts = ag.sample(ag.QuantumClassifier(encoding), [[-500.9]], shots=500, seed=0)
    proof = ag.certify_counts(counts, metric="trace", classifier=ag.QuantumClassifier(encoding))
    assert proof.predicted.tolist() == [1]


def test_features_that_were_not_run_are_refused(iris):
    _, noisy, X = iris
    counts = ag.sample(noisy, X, shots=100, seed=0)
    ag.certify_counts(counts[::-1], metric="l2", classifier=noisy, X=X[::-1].tolist())
    with pytest.raises(ValueError, match=r"X\[0\] is not the input"):
        ag.certify_counts(counts, metric="l2", classifier=noisy, X=X[::-1])


def test_amplitudes_of_unknown_origin_are_not_taken_as_exactly_prepared():
    clf, X = ag.QuantumClassifier(ag.amplitude_encoding(4)), [[1, 0.2, 0, 0], [1, 0.2, 1, 0.2]]
    options = {"metric": "l2", "classifier": clf, "X": X}
    unknown = ag.certify_counts([[960, 40]] * 2, **options).radius
    exact = ag.certify_counts([[960, 40]] * 2, noise_acted=True, **options).radius
    assert unknown[0] == 0 < unknown[1] < exact[1]
    assert exact[0] > 0.4


def test_a_samplers_result_is_counts():
    clf = ag.QuantumClassifier(ag.angle_encoding(1))
    result = SamplerV2(seed=0).run([ag.to_aer(clf, [x])[0] for x in (0.5, 2.5)]).result()
    bits = [each.data.meas for each in result]
    expected = ag.certify_counts([each.get_counts() for each in bits], metric="trace")
    assert expected.predicted.tolist() == [0, 1]
    stacked = BitArray(np.stack([each.array for each in bits]), 1)
    for counts in (result, bits, stacked):
        np.testing.assert_equal(ag.certify_counts(counts, metric="trace").radius, expected.radius)
    assert ag.certify_counts(bits[1], metric="trace").predicted.tolist() == [1]
