"""Reading a job's result later, and what its counts certify."""

import json
import pickle
import subprocess
import sys

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter
from qiskit.primitives import BitArray, DataBin, PrimitiveResult, SamplerPubResult
from qiskit.primitives import StatevectorSampler as Ideal
from qiskit_aer import AerSimulator
from qiskit_ibm_runtime.fake_provider import FakeManilaV2
from scipy.stats import binom, norm
from sklearn.preprocessing import MinMaxScaler, StandardScaler

import qiskit_alphagamma as ag
from tests.execution.deployment.cases import QUIET, run, three_classes, with_bases, with_fitted

MANILA = FakeManilaV2()

READER = """
import pickle, sys
from qiskit_ibm_runtime.fake_provider import FakeManilaV2
import qiskit_alphagamma as ag

for name in sys.argv[1:]:
    result = pickle.load(open(name + ".result", "rb"))
    saved = ag.load(name + ".ag")
    for deployment in (saved, ag.deploy(saved.source, FakeManilaV2())):
        print(deployment.counts(result, seed=5).tolist())
"""


def test_a_new_process_reads_the_result(rng, tmp_path):
    (amplitudes, X7), (zz, X3) = three_classes(rng, ag.amplitude_encoding(7)), three_classes(rng)
    cases = {"bases": (with_fitted(amplitudes, X7, bases=2), X7), "all": (with_fitted(zz, X3), X3)}
    expected = []
    for name, (clf, X) in cases.items():
        deployment = ag.deploy(clf, MANILA)
        result = run(MANILA, deployment.pubs(X[:2], shots=200))
        ag.save(deployment, tmp_path / f"{name}.ag")
        (tmp_path / f"{name}.result").write_bytes(pickle.dumps(result))
        expected += [deployment.counts(result, seed=5).tolist()] * 2
    command = [sys.executable, "-c", READER, *(str(tmp_path / name) for name in cases)]
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert [json.loads(line) for line in output.splitlines()] == expected


@pytest.mark.parametrize("smoothed", [False, True])
def test_a_saved_deployment_and_its_model_are_the_same(rng, tmp_path, smoothed):
    clf, X = three_classes(rng, ag.amplitude_encoding(7))
    clf = with_fitted(clf, X, bases=2).with_preprocessing(StandardScaler().fit(X))
    deployment = ag.deploy(ag.smooth(clf, 0.1, draws=64) if smoothed else clf, MANILA)
    ag.save(deployment, tmp_path / "deployment.ag")
    ag.save(deployment.classifier, tmp_path / "model.ag")
    expected, X = deployment.classifier.predict_proba(X[:2]), X[:2]
    np.testing.assert_allclose(ag.load(tmp_path / "model.ag").predict_proba(X), expected)
    for twin in (ag.load(tmp_path / "deployment.ag"), pickle.loads(pickle.dumps(deployment))):
        np.testing.assert_allclose(twin.classifier.predict_proba(X), expected)
        pubs = twin.pubs(X, shots=5, seed=0)
        np.testing.assert_array_equal(pubs[0][1], deployment.pubs(X, shots=5, seed=0)[0][1])
        assert deployment.counts(all_zeros(pubs)).shape == (2, 3)


def all_zeros(pubs):
    """What a sampler returns if every bit is 0, at no cost."""
    ((circuit, values, shots),) = pubs
    bits = BitArray(np.zeros((len(values), shots, 1), np.uint8), circuit.num_clbits)
    data = DataBin(meas=bits, shape=bits.shape)
    return PrimitiveResult([SamplerPubResult(data, {"circuit_metadata": circuit.metadata})])


def test_a_result_of_other_circuits_is_refused(rng):
    clf, X = three_classes(rng)
    deployment = ag.deploy(clf, MANILA)
    for other in (
        ag.deploy(clf.with_weights(clf.weights + 1e-3), MANILA),
        ag.deploy(clf.with_noise(ag.DepolarizingChannel(0.1, 3)), MANILA),
        ag.deploy(clf.with_preprocessing(StandardScaler().fit(X)), MANILA),
        ag.deploy(ag.smooth(clf, 0.1, draws=1), MANILA),
        ag.deploy(clf, QUIET),
    ):
        with pytest.raises(ValueError, match="other circuits"):
            deployment.counts(all_zeros(other.pubs(X, shots=3)))
    foreign = QuantumCircuit(2).measure_all(inplace=False)
    with pytest.raises(ValueError, match="other circuits"):
        deployment.counts(Ideal().run([foreign]).result())
    ((circuit, values, _),) = pubs = deployment.pubs(X, shots=3)
    for changed in ((circuit, values[1:], 3), (circuit, values, 2)):
        with pytest.raises(ValueError, match="as they are"):
            deployment.counts(all_zeros([changed]))
    with pytest.raises(TypeError, match=r"job\.result"):
        deployment.counts({"00": 3})
    with pytest.raises(ValueError, match=r"deployment\.counts"):
        ag.certify_counts(all_zeros(pubs), metric="trace")


def one_turn(factor=1.0):
    encoding = QuantumCircuit(1)
    encoding.ry(factor * Parameter("x"), 0)
    return ag.QuantumClassifier(encoding)


@pytest.mark.parametrize(
    "build",
    [
        lambda k: one_turn().with_preprocessing(MinMaxScaler(clip=True).fit([[10], [20 * k]])),
        lambda k: one_turn().with_preprocessing(StandardScaler().fit([[-1e9 * k], [1e9 * k]])),
        lambda k: one_turn(1e-9 * k),
        lambda k: ag.smooth(one_turn(), 1e-9 * k, draws=2),
    ],
    ids=["clipped", "large units", "small angle", "small sigma"],
)
def test_a_result_is_refused_whatever_the_range_of_the_features(build):
    result = all_zeros(ag.deploy(build(1), MANILA).pubs([[19.0]], shots=20))
    assert ag.deploy(build(1), MANILA).counts(result).argmax() == 0
    with pytest.raises(ValueError, match="other circuits"):
        ag.deploy(build(2), MANILA).counts(result)


@pytest.mark.parametrize("shots", [9, 31])
def test_votes_that_share_their_random_numbers_are_not_certified(shots):
    smoothed, X = ag.smooth(one_turn(), 0.1), [[np.pi / 2 - 0.02]]
    deployment = ag.deploy(smoothed, AerSimulator())
    assert deployment.circuit.num_qubits == 1
    pubs = deployment.pubs(X, shots=shots, draws=100, seed=0)

    def radius(seed):
        votes = deployment.counts(Ideal(seed=seed).run(pubs).result(), seed=1)
        assert votes.sum() == 100
        return ag.certify_counts(votes, metric="l2", classifier=smoothed, X=X).radius

    for seed in range(4):
        assert radius(np.random.default_rng(seed)) <= 0.02
        with pytest.raises(ValueError, match="same random numbers"):
            radius(seed)


def test_shared_random_numbers_matter_only_where_an_input_has_several_parameter_sets(rng):
    clf, X = three_classes(rng)
    plain, bases = (ag.deploy(each, MANILA) for each in (clf, with_bases(rng, clf)))
    alone, pooled = (
        each.counts(Ideal(seed=0).run(each.pubs(X[:8], shots=2000, seed=0)).result(), seed=0)
        for each in (plain, bases)
    )
    proof = ag.certify_counts(alone, metric="trace", classifier=clf)
    assert (proof.predicted == clf.predict(X[:8]))[~proof.abstained].all()
    with pytest.raises(ValueError, match="same random numbers"):
        ag.certify_counts(pooled, metric="trace")


def test_counts_are_certified_only_for_the_classifier_that_ran(rng, tmp_path):
    clf, X = three_classes(rng)
    deployment = ag.deploy(clf, MANILA)
    counts = deployment.counts(run(MANILA, deployment.pubs(X[:3], shots=2000)), seed=0)
    ag.save(clf, tmp_path / "copy.ag")

    def radius(classifier):
        return ag.certify_counts(counts, metric="l2", classifier=classifier, X=X[:3]).radius

    assert radius(clf).any()
    noisy = clf.with_noise(ag.DepolarizingChannel(0.01, 3))
    for same in (ag.load(tmp_path / "copy.ag"), deployment.classifier, noisy):
        np.testing.assert_array_equal(radius(same), radius(clf))
    for other in (
        clf.with_weights(clf.weights + 0.01),
        clf.with_preprocessing(StandardScaler().fit(X)),
        with_fitted(clf, X),
    ):
        with pytest.raises(ValueError, match="another classifier"):
            radius(other)

    deployment = ag.deploy(ag.smooth(clf, 0.5), MANILA)
    counts = deployment.counts(all_zeros(deployment.pubs(X[:3], shots=20, draws=50)))
    with pytest.raises(ValueError, match="other noise on its features"):
        radius(ag.smooth(clf, 0.05))


def test_jobs_stay_within_the_runtimes_limit(rng):
    clf, X = three_classes(rng)
    deployment = ag.deploy(with_bases(rng, clf), MANILA)
    # The second is within the limit only before its bases are rounded off to blocks.
    for shots in (10**6, 10**7 // 30):
        with pytest.raises(ValueError, match="jobs"):
            deployment.pubs(X, shots=shots, seed=0)
    with pytest.raises(ValueError, match="One input"):
        deployment.jobs(X, shots=10**7 + 1)
    jobs = deployment.jobs(X, shots=10**7 // 30, seed=0)
    assert [len(values) * shots <= 10**7 for ((_, values, shots),) in jobs] == [True, True]
    results = [all_zeros(pubs) for pubs in jobs]
    assert deployment.counts(results).sum(axis=1).tolist() == [10**7 // 30] * 30
    for wrong in (results[0], results[1], results[::-1], []):
        with pytest.raises(ValueError, match="lacks some jobs"):
            deployment.counts(wrong)


@pytest.mark.parametrize("metric", ["linf", "l2"])
@pytest.mark.parametrize("encoding", [None, ag.amplitude_encoding(4)], ids=["zz", "amplitude"])
def test_no_attack_on_the_devices_model_breaks_a_radius_from_counts(rng, encoding, metric):
    clf, X = three_classes(rng)
    if encoding:
        clf = ag.QuantumClassifier(encoding, ag.strongly_entangling_layers(2, 1), np.ones(6))
        X = rng.normal(size=(30, 4))
    noisy, X = clf.with_noise(ag.DepolarizingChannel(0.3, clf.num_qubits)), X[:5]
    deployment = ag.deploy(noisy, MANILA)
    counts = deployment.counts(run(MANILA, deployment.pubs(X, shots=2000)), seed=0)
    found = ag.certify_counts(counts, metric=metric, classifier=noisy, X=X)
    assert (found.radius > 0).sum() >= 3
    for x, label, radius in zip(X, found.predicted, found.radius, strict=True):
        if radius > 0:
            attack = ag.pgd(deployment.classifier, [x], [label], radius, norm=metric, restarts=2)
            assert attack.accuracy == 1
    halved = ag.certify_counts(counts, metric=metric, classifier=noisy, X=X, scale=2).radius
    np.testing.assert_allclose(halved, found.radius / 2, rtol=1e-6)


def test_a_radius_follows_the_features_that_reach_the_readout():
    """Of six rotations, three reach the qubit that is read."""
    encoding = ag.angle_encoding(6)
    encoding.cx([3, 5], 4)
    clf, X = ag.QuantumClassifier(encoding, readout=ag.Readout.qubits([4])), np.zeros((1, 6))
    deployment = ag.deploy(clf, QUIET)
    counts = deployment.counts(all_zeros(deployment.pubs(X, shots=10**5)))
    (radius,) = ag.certify_counts(counts, metric="linf", classifier=clf, X=X).radius
    # Three qubits that each turn by r keep a fidelity of cos⁶(r/2), and a tie needs 1/2.
    assert 0.97 < radius / (2 * np.arccos(0.5 ** (1 / 6))) < 1


def test_only_the_noise_on_the_bits_gets_credit(rng):
    clf, X = three_classes(rng)
    noisy = clf.with_noise(ag.DepolarizingChannel(0.3, 3))
    deployment = ag.deploy(noisy, MANILA)
    counts = deployment.counts(all_zeros(deployment.pubs(X[:2], shots=500)), seed=0)
    plain = ag.certify_counts(counts, metric="trace").radius
    for named in (clf, noisy, deployment.classifier):
        found = ag.certify_counts(counts, metric="trace", classifier=named)
        np.testing.assert_allclose(found.radius, plain / 0.7)
        assert found.predicted.tolist() == ["b", "b"]


def test_smoothing_needs_no_model_of_the_device():
    """One qubit, where the chance of a vote and so the true radius are integrals."""
    smoothed = ag.smooth(ag.QuantumClassifier(ag.angle_encoding(1), classes=["no", "yes"]), 0.4)
    deployment, X = ag.deploy(smoothed, QUIET), np.array([[1.0], [2.3]])
    result = Ideal(seed=np.random.default_rng(0)).run(
        deployment.pubs(X, shots=9, draws=500, seed=0)
    )
    votes = deployment.counts(result.result(), seed=0)
    angles = X + 0.4 * norm.ppf(np.linspace(0, 1, 4001)[1::2])
    share = binom.sf(4, 9, np.sin(angles / 2) ** 2).mean(axis=1)
    assert votes.sum(axis=1).tolist() == [500, 500]
    np.testing.assert_allclose(votes[:, 1] / 500, share, atol=0.05)
    found = ag.certify_counts(votes, ["no", "yes"], metric="l2", classifier=smoothed, X=X)
    true = 0.4 * abs(norm.ppf(share))
    assert (0.6 * true < found.radius).all()
    assert (found.radius < true).all()

    options = {"metric": "l2", "classifier": smoothed, "X": X}
    saved = ag.certify_counts(votes.tolist(), noise_acted=True, **options)
    np.testing.assert_array_equal(saved.radius, found.radius)
    for counts, changes, message in [
        (votes.tolist(), {}, "not known"),
        (ag.sample(smoothed.base, X, shots=9), {"noise_acted": True}, "not known"),
        (votes, {"classifier": smoothed.base}, "are the votes"),
        (votes, {"metric": "trace", "classifier": None}, "are the votes"),
    ]:
        with pytest.raises(ValueError, match=message):
            ag.certify_counts(counts, **options | changes)
