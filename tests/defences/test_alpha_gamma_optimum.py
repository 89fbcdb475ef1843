"""Every route is feasible and reaches the optimum of an independent Choi SDP."""

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from qiskit import QuantumCircuit
from qiskit.quantum_info import DensityMatrix, Kraus, Operator
from qiskit_aer.noise import NoiseModel, ReadoutError, amplitude_damping_error, depolarizing_error

import qiskit_alphagamma as ag
from tests.oracles.choi_sdp import balanced_weights, choi_optimum
from tests.oracles.random_objects import generators, mixed_states, pure_states
from tests.synthesis.cases import layered, random_case

orders = st.sampled_from(["pre", "post"])
shares = st.sampled_from([0.0, 1.0]) | st.floats(0.01, 0.99)
# Each example solves an SDP, so the quick profile draws fewer.
few = settings(max_examples=settings.default.max_examples // 4)


def target_of(case, channel):
    """2·s·radius, where s is what the floors leave."""
    if channel.trace_radius is None:
        return None
    effects = case.effects
    floors = np.linalg.eigvalsh(effects)[:, 0]
    if channel.num_qubits == case.clf.num_qubits:
        mean = np.einsum("kaa->k", effects).real / len(effects[0])
        floors = (1 - channel.alpha) * mean + channel.alpha * floors
    return 2 * (1 - np.maximum(floors, channel.floor).sum()) * channel.trace_radius


def fit_or_confirm_infeasible(case, **options):
    """The channel; None where the oracle agrees that there is none."""
    try:
        return case.fit(equal_floors=False, **options)
    except ValueError as error:
        if "largest gamma" not in str(error):
            raise
        largest = float(str(error).split()[-1].rstrip("."))
    states, effects = case.around(options["order"])
    problem = states, case.y, balanced_weights(case.y), effects, options["alpha"], largest + 1e-3
    assert largest < options["gamma"]
    assert choi_optimum(*problem, qubits=options.get("qubits")) == -np.inf
    return None


@given(generators, st.integers(1, 3), st.integers(2, 4), shares, shares, orders, st.booleans())
def test_contracts_keeps_the_floor_and_meets_theorem_1(rng, n, classes, alpha, share, order, mixed):
    classes = min(classes, 2**n)
    case = random_case(rng, n, classes, mixed=mixed)
    gamma = share / 2 ** (classes - 1).bit_length()
    channel = case.fit(alpha=alpha, gamma=gamma, order=order, equal_floors=False)
    case.check(channel)
    assert channel.duality_gap <= 1e-6

    first = mixed_states(rng, 10, 2**n, rank=1)
    second = first + rng.random((10, 1, 1)) * (mixed_states(rng, 10, 2**n, rank=1) - first)
    distances = abs(np.linalg.eigvalsh(first - second)).sum(axis=1) / 2
    images = [[DensityMatrix(s).evolve(channel).data for s in side] for side in (first, second)]
    after = abs(np.linalg.eigvalsh(np.subtract(*images))).sum(axis=1) / 2
    assert (after <= alpha * distances + 1e-12).all()
    if gamma:
        p, q = map(case.clf.with_noise(channel).predict_proba, (first, second))
        assert (abs(np.log(p / q)).max(axis=1) <= np.log1p(alpha * distances / gamma) + 1e-9).all()


@pytest.mark.parametrize("objective", ["probability", "margin"])
@pytest.mark.parametrize("kind", ["projective", "misread", "povm"])
@few
@given(generators, st.integers(1, 2), st.integers(2, 4), shares, st.floats(0, 0.95), orders)
def test_whole_register(objective, kind, rng, n, classes, alpha, share, order):
    classes = classes if kind == "povm" else min(classes, 2**n)
    case = random_case(rng, n, classes, kind, mixed=rng.random() < 0.4)
    options = {"alpha": alpha, "gamma": share / classes, "order": order, "objective": objective}
    if channel := fit_or_confirm_infeasible(case, **options):
        case.check_optimal(channel, target_of(case, channel))


@pytest.mark.parametrize(
    ("kind", "classes", "objective"),
    [("projective", 2, "probability"), ("projective", 3, "margin")],
)
@settings(max_examples=settings.default.max_examples // 25)
@given(generators, st.floats(0.6, 0.9), st.floats(0.1, 0.25), orders)
def test_three_qubits(kind, classes, objective, rng, alpha, gamma, order):
    case = random_case(rng, 3, classes, kind)
    channel = case.fit(
        alpha=alpha, gamma=gamma, order=order, objective=objective, equal_floors=False
    )
    case.check_optimal(channel, target_of(case, channel))


@pytest.mark.parametrize("objective", ["probability", "margin"])
@few
@given(generators, st.sampled_from([[0], [1], [2], [2, 1]]), shares, st.floats(0, 0.2), orders)
@example(np.random.default_rng(1), [1], 0.9, 0.12, "pre")
@example(np.random.default_rng(2), [2, 0], 0.9, 0.3, "pre")
def test_part_of_the_register(objective, rng, qubits, alpha, gamma, order):
    case = random_case(rng, 3, mixed=rng.random() < 0.4)
    options = {"alpha": alpha, "gamma": gamma, "order": order, "qubits": qubits}
    if channel := fit_or_confirm_infeasible(case, objective=objective, **options):
        target = target_of(case, channel)
        if target is not None and order == "post" and 0 in qubits:
            target = 2 * (1 - 2 * max(gamma, (1 - alpha) / 2)) * channel.trace_radius
        case.check_optimal(channel, target)


@pytest.mark.parametrize(
    ("solver", "kind", "classes", "objective", "order"),
    [
        ("SCS", "projective", 2, "probability", "post"),
        ("SCS", "projective", 3, "margin", "pre"),
        ("SCS", "misread", 3, "probability", "post"),
        ("CLARABEL", "povm", 2, "probability", "pre"),
        ("CLARABEL", "povm", 3, "margin", "post"),
    ],
)
def test_named_solvers(rng, solver, kind, classes, objective, order):
    case = random_case(rng, 2, classes, kind)
    options = {"alpha": 0.9, "gamma": 0.2, "order": order, "objective": objective}
    channel = case.fit(solver=solver, equal_floors=False, **options)
    case.check(channel, target_of(case, channel))
    assert channel.duality_gap <= 1e-6
    auto = case.fit(equal_floors=False, **options)
    assert channel.objective_value == pytest.approx(auto.objective_value, abs=1e-6)


@pytest.mark.parametrize("objective", ["probability", "margin"])
@pytest.mark.parametrize("solver", ["auto", "SCS"])
def test_every_class_gets_the_same_share_off_the_span(rng, solver, objective):
    case = random_case(rng, 2, 3, count=3)
    options = {"alpha": 0.9, "gamma": 0, "equal_floors": False}
    channel = case.fit(solver=solver, objective=objective, **options)
    unseen = np.linalg.svd(case.X)[2][-1]
    floors = 0.1 * np.array([0.5, 0.25, 0.25])
    predicted = case.clf.with_noise(channel).predict_proba(unseen)[0]
    np.testing.assert_allclose(predicted, floors + 0.9 / 3, atol=1e-12)


@pytest.mark.parametrize("gamma", [0.0, 0.03, 0.2])
@pytest.mark.parametrize("rates", [(0.05, 0.05), (0.02, 0.1)])
def test_readout_error_with_four_classes(rng, rates, gamma):
    case = random_case(rng, 2, 4)
    confusion = np.array([[1 - rates[0], rates[0]], [rates[1], 1 - rates[1]]])
    case.clf = case.clf.with_noise(ReadoutError(confusion))
    case.effects = np.kron(confusion, confusion).T[:, :, None] * np.eye(4)
    case.check_optimal(case.fit(alpha=0.95, gamma=gamma))


def test_real_data_with_readout_error(rng):
    case = random_case(rng, 2, 3, "misread")
    case.X = case.X.real / np.linalg.norm(case.X.real, axis=1, keepdims=True)
    case.check_optimal(case.fit(alpha=1, gamma=0.03))


def evolved(states, *steps):
    states = [DensityMatrix(state) for state in states]
    for step in steps:
        states = [state.evolve(*step) for state in states]
    return np.stack([state.data for state in states])


@pytest.mark.parametrize("order", ["pre", "post"])
def test_comes_after_noise_at_the_same_place(rng, order):
    case = random_case(rng, 2)
    early, late = amplitude_damping_error(0.3), amplitude_damping_error(0.2)
    clf = case.clf.with_noise(early, order="pre", qubits=[1]).with_noise(late, qubits=[0])
    channel = ag.AlphaGammaChannel(clf, case.X, case.y, alpha=0.8, gamma=0.3, order=order)
    states, effects = evolved(case.X, (Kraus(early), [1])), case.effects
    if order == "post":
        states = evolved(states, (Operator(case.unitary),), (Kraus(late), [0]))
    else:
        effects = evolved(
            effects, (Kraus(late).adjoint(), [0]), (Operator(case.unitary).adjoint(),)
        )
    weights = balanced_weights(case.y)
    expected = choi_optimum(states, case.y, weights, effects, 0.8, 0.3)
    right = clf.with_noise(channel).predict_proba(case.X)[np.arange(len(case.y)), case.y]
    assert channel.objective_value == pytest.approx(expected, abs=1e-6)
    assert channel.objective_value == pytest.approx(weights @ right, abs=1e-12)


@pytest.mark.parametrize("objective", ["probability", "margin"])
@pytest.mark.parametrize("order", ["pre", "post"])
def test_under_a_noise_model(rng, order, objective):
    device = NoiseModel(basis_gates=["ry", "rz"])
    device.add_all_qubit_quantum_error(amplitude_damping_error(0.1), "rx")
    device.add_all_qubit_quantum_error(depolarizing_error(0.05, 2), "cx")
    device.add_all_qubit_readout_error([[0.97, 0.03], [0.08, 0.92]])
    clf = layered(2, ag.angle_encoding(2)).with_noise(device)
    X, y = rng.uniform(0, 3, (9, 2)), np.arange(9) % 2
    options = {"alpha": 0.9, "gamma": 0.1, "order": order, "objective": objective}
    channel = ag.AlphaGammaChannel(clf, X, y, **options)
    reference = ag.AlphaGammaChannel(clf, X, y, solver="SCS", **options)
    assert channel.objective_value == pytest.approx(reference.objective_value, abs=1e-6)
    scores = clf.with_noise(channel).predict_proba(X)[np.arange(9), y]
    if objective == "margin":
        scores = np.minimum(2 * scores - 1, 2 * (1 - 2 * channel.floor) * channel.trace_radius)
    assert channel.objective_value == pytest.approx(balanced_weights(y) @ scores, abs=1e-12)


def test_re_uploading_works_after_the_circuit_only(rng):
    encoding, ansatz = ag.angle_encoding(2), ag.strongly_entangling_layers(2, layers=1)
    circuit = encoding.compose(ansatz).compose(encoding).compose(ansatz)
    weights = rng.normal(size=6)
    clf = ag.QuantumClassifier.from_circuit(
        circuit, encoding.parameters, ansatz.parameters, weights
    )
    X, y = rng.uniform(0, 3, (7, 2)), np.arange(7) % 2
    bound = circuit.assign_parameters(dict(zip(ansatz.parameters, weights, strict=True)))
    states = [Operator(bound.assign_parameters(x)).data[:, 0] for x in X]
    effects = [np.diag([1, 0, 1, 0]), np.diag([0, 1, 0, 1])]
    expected = choi_optimum(states, y, balanced_weights(y), effects, 0.7, 0.2)
    channel = ag.AlphaGammaChannel(clf, X, y, alpha=0.7, gamma=0.2)
    right = clf.with_noise(channel).predict_proba(X)[np.arange(7), y]
    assert balanced_weights(y) @ right == pytest.approx(expected, abs=1e-6)
    with pytest.raises(ValueError, match="re-uploads"):
        ag.AlphaGammaChannel(clf, X, y, alpha=0.7, gamma=0.2, order="pre")


def test_two_pure_states_reach_helstroms_bound(rng):
    X = pure_states(rng, 2, 8)
    clf = ag.QuantumClassifier(None, QuantumCircuit(3))
    channel = ag.AlphaGammaChannel(clf, X, [0, 1], alpha=1, gamma=0)
    expected = (1 + np.sqrt(1 - abs(np.vdot(*X)) ** 2)) / 2
    assert channel.objective_value == pytest.approx(expected, abs=1e-13)
