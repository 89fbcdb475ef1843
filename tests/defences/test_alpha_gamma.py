"""The options, edge values and errors of AlphaGammaChannel."""

import pickle
import sys

import cvxpy
import numpy as np
import pytest
from qiskit.quantum_info import Choi
from qiskit_aer.noise import QuantumError, ReadoutError

import qiskit_alphagamma as ag
from qiskit_alphagamma.defences.alpha_gamma import (
    FITTING_DEFAULTS,
    fit_of,
    fitted_channel,
    from_fit,
)
from qiskit_alphagamma.defences.channel_fitting import ChannelFitter
from tests.oracles.choi_sdp import objective_of
from tests.oracles.random_objects import povm, pure_states
from tests.synthesis.cases import layered, random_case


def named_number(error, before):
    return float(str(error.value).split(before)[1].split()[0].rstrip(".;"))


def test_is_an_immutable_quantum_error_that_pickles(rng):
    case = random_case(rng, 2)
    channel = case.fit(alpha=0.5, gamma=0.1, order="pre")
    assert isinstance(channel, QuantumError)
    assert (channel.alpha, channel.gamma, channel.floor) == (0.5, 0.1, pytest.approx(0.25))
    assert (channel.order, channel.qubits, channel.trace_radius) == ("pre", (0, 1), None)
    assert "alpha=0.5, gamma=0.1, pre on qubits [0, 1]" in repr(channel)
    assert Choi(pickle.loads(pickle.dumps(channel))) == Choi(channel)
    with pytest.raises(AttributeError, match="immutable"):
        channel.alpha = 1
    with pytest.raises(ValueError, match="fitted to a classifier of 2 qubits"):
        layered(3).with_noise(channel)


@pytest.mark.parametrize("order", ["pre", "post"])
def test_is_rebuilt_bit_for_bit_from_its_fit(rng, order):
    clf, X = layered(5), pure_states(rng, 6, 32)
    channel = ag.AlphaGammaChannel(clf, X, np.arange(6) % 2, alpha=0.8, gamma=0.1, order=order)
    rebuilt = from_fit(pickle.loads(pickle.dumps(fit_of(channel))))
    for host in clf, clf.with_weights(clf.weights + 0.3):
        probabilities = [host.with_noise(each).predict_proba(X) for each in (channel, rebuilt)]
        np.testing.assert_array_equal(*probabilities)


@pytest.mark.parametrize("objective", ["probability", "margin"])
@pytest.mark.parametrize(("kind", "equal_floors"), [("projective", True), ("misread", False)])
@pytest.mark.parametrize("width", [2, 5])
def test_a_fitter_gives_what_the_constructor_gives(rng, width, kind, equal_floors, objective):
    case = random_case(rng, width, 2, kind)
    options = {"objective": objective, "equal_floors": equal_floors}
    X = case.X.copy()
    fitter = ChannelFitter(case.clf, X, case.y, **FITTING_DEFAULTS | options)
    np.testing.assert_array_equal(X, case.X)
    X[:] = 0
    for alpha, gamma in (1, 0), (0.4, 0.1), (0.9, 0.3):
        pair = fitted_channel(fitter, alpha, gamma), case.fit(alpha=alpha, gamma=gamma, **options)
        assert pair[0].objective_value == pair[1].objective_value
        np.testing.assert_array_equal(*(case.clf.with_noise(c).predict_proba(case.X) for c in pair))


def test_a_fitter_shows_its_progress_and_solves_the_measurement_once(rng, slow_clock, capsys):
    case = random_case(rng, 2, 3)
    options = FITTING_DEFAULTS | {"objective": "margin", "trace_radius": 0.2}
    fitter = ChannelFitter(case.clf, case.X, case.y, **options)
    first = fitter.fit(1, 0)
    assert "gap" in capsys.readouterr().err
    assert fitter.fit(0.9, 0.2).objective_value == pytest.approx(0.4 * first.objective_value)
    assert not capsys.readouterr().err


@pytest.mark.parametrize("objective", ["probability", "margin"])
@pytest.mark.parametrize("solver", ["auto", "SCS"])
@pytest.mark.parametrize(
    ("classes", "alpha", "gamma"), [(2, 0, 0), (2, 0, 0.5), (2, 1, 0.5), (3, 1, 1 / 3), (4, 0, 0)]
)
def test_the_ends_of_the_ranges_tie_every_class(rng, classes, alpha, gamma, solver, objective):
    case = random_case(rng, 2, classes)
    channel = case.fit(alpha=alpha, gamma=gamma, solver=solver, objective=objective)
    case.check(channel, 0 if objective == "margin" else None)
    robust = case.clf.with_noise(channel)
    np.testing.assert_allclose(robust.predict_proba(case.X), 1 / classes, rtol=0, atol=1e-14)
    assert channel.duality_gap == 0


def test_a_general_povm_ties_to_rounding(rng):
    case = random_case(rng, 2, 3, "povm")
    channel = case.fit(alpha=1, gamma=1 / 3, objective="margin")
    probabilities = case.clf.with_noise(channel).predict_proba(case.X)
    np.testing.assert_allclose(probabilities, 1 / 3, rtol=0, atol=1e-13)
    assert channel.trace_radius == 0


def test_one_qubit_of_a_parity_can_tie_the_classes(rng):
    clf, X = layered(2, readout=ag.Readout.parity([0, 1])), pure_states(rng, 4, 4)
    channel = ag.AlphaGammaChannel(clf, X, [0, 1, 0, 1], alpha=1, gamma=0.5, qubits=[1])
    np.testing.assert_allclose(clf.with_noise(channel).predict_proba(X), 0.5, rtol=0, atol=1e-14)


@pytest.mark.parametrize("objective", ["probability", "margin"])
@pytest.mark.parametrize(("width", "classes"), [(2, 2), (2, 4), (5, 2), (5, 4)])
def test_classes_that_do_not_differ_tie(rng, width, classes, objective):
    clf = layered(width, readout=ag.Readout.qubits([0, 1], classes))
    X = np.repeat(pure_states(rng, 1, 2**width), classes, axis=0)
    channel = ag.AlphaGammaChannel(clf, X, range(classes), alpha=1, gamma=0, objective=objective)
    probabilities = clf.with_noise(channel).predict_proba(pure_states(rng, 3, 2**width))
    np.testing.assert_allclose(probabilities, 1 / classes, rtol=0, atol=1e-14)


def test_equal_floors_raise_gamma_and_keep_the_labels(rng):
    case = random_case(rng, 2, 3, count=30)
    channel = case.fit(alpha=0.5, gamma=0.1)
    assert (channel.gamma, channel.floor) == (0.1, 0.25)
    case.check_optimal(channel)
    labels = case.clf.with_noise(case.fit(alpha=1, gamma=0)).predict(case.X)
    np.testing.assert_array_equal(case.clf.with_noise(channel).predict(case.X), labels)
    biased = case.clf.with_noise(case.fit(alpha=0.5, gamma=0.1, equal_floors=False))
    assert (biased.predict(case.X) == 0).sum() > (labels == 0).sum()


@pytest.mark.filterwarnings("ignore:The solver stalled")
@pytest.mark.parametrize("kind", ["projective", "misread"])
def test_unequal_floors_name_the_least_alpha(rng, kind):
    case = random_case(rng, 2, 3, kind)
    with pytest.raises(ValueError, match="equal_floors=False") as error:
        case.fit(alpha=0.2, gamma=0)
    least = named_number(error, "least alpha that works is")
    case.check(case.fit(alpha=least, gamma=0))
    with pytest.raises(ValueError, match="least alpha"):
        case.fit(alpha=least - 2e-6, gamma=0)


def test_a_readout_that_always_favours_one_class(rng):
    case = random_case(rng, 1)
    case.clf = case.clf.with_noise(ReadoutError([[0.9, 0.1], [0.6, 0.4]]))
    with pytest.raises(ValueError, match="No alpha works"):
        case.fit(alpha=1, gamma=0)


@pytest.mark.filterwarnings("ignore:The solver stalled")
@pytest.mark.parametrize(
    ("classes", "kind", "options"),
    [
        (2, "projective", {"alpha": 0.5}),
        (3, "projective", {"alpha": 0.1, "equal_floors": False}),
        (3, "misread", {"alpha": 0.1, "equal_floors": False}),
        (3, "povm", {"alpha": 0.01, "equal_floors": False}),
        (2, "projective", {"alpha": 0.9, "order": "pre", "qubits": [1]}),
    ],
)
def test_an_infeasible_gamma_names_the_largest(rng, classes, kind, options):
    case = random_case(rng, 2, classes, kind)
    with pytest.raises(ValueError, match=r"gamma=0\.6 is infeasible") as error:
        case.fit(gamma=0.6, **options)
    largest = named_number(error, "largest gamma that works is")
    channel = case.fit(gamma=largest, **options)
    case.check(channel)
    assert case.optimum(channel, gamma=largest + 1e-3) == -np.inf


@pytest.mark.parametrize("objective", ["probability", "margin"])
@pytest.mark.parametrize("width", [2, 5])
def test_sample_weights_count_as_repeats(rng, width, objective):
    clf, X, y = layered(width), pure_states(rng, 6, 2**width), np.arange(6) % 2
    repeats = np.array([2, 1, 0, 3, 1, 1])
    options = {"alpha": 0.9, "gamma": 0.1, "objective": objective}
    weighted = ag.AlphaGammaChannel(clf, X, y, sample_weight=repeats.tolist(), **options)
    repeated = ag.AlphaGammaChannel(clf, X.repeat(repeats, axis=0), y.repeat(repeats), **options)
    assert weighted.objective_value == pytest.approx(repeated.objective_value, abs=1e-6)


@pytest.mark.parametrize(
    ("class_weight", "factors"), [(None, (1, 1)), ("balanced", (1, 3)), ({"b": 5}, (1, 5))]
)
def test_class_weights(rng, class_weight, factors):
    clf, X = layered(2, classes=["a", "b"]), pure_states(rng, 8, 4)
    y = np.array([0, 0, 0, 1] * 2)
    options = {"alpha": 1, "gamma": 0, "class_weight": class_weight}
    channel = ag.AlphaGammaChannel(clf, X, clf.classes[y].tolist(), **options)
    weights = np.array(factors)[y] / np.array(factors)[y].sum()
    difference = (X.T * weights * (1 - 2 * y)) @ X.conj()
    expected = (1 + abs(np.linalg.eigvalsh(difference)).sum()) / 2
    assert channel.objective_value == pytest.approx(expected, abs=1e-12)
    reached = objective_of(clf.with_noise(channel).predict_proba(X), y, weights)
    assert reached == pytest.approx(expected, abs=1e-12)


def test_margin_keeps_the_papers_optimum_where_that_is_optimal(rng):
    case = random_case(rng, 2)
    paper = case.fit(alpha=0.8, gamma=0.1)
    assert Choi(case.fit(alpha=0.8, gamma=0.1, objective="margin", trace_radius=1)) == Choi(paper)


def test_the_default_radius_is_half_the_median(rng):
    case = random_case(rng, 3, count=21)
    options = {"alpha": 0.8, "gamma": 0.2, "class_weight": None}
    paper = case.clf.with_noise(case.fit(**options))
    leads = 2 * paper.predict_proba(case.X)[np.arange(21), case.y] - 1
    median = np.quantile(leads[leads > 0] / (2 * 0.6), 0.5, method="lower")
    assert case.fit(objective="margin", **options).trace_radius == pytest.approx(median / 2)


@pytest.mark.parametrize("objective", ["probability", "margin"])
@pytest.mark.parametrize("kind", ["projective", "povm", "misread"])
def test_a_stall_gives_a_feasible_channel_its_true_gap_and_a_warning(
    rng, monkeypatch, kind, objective
):
    case = random_case(rng, 2, 3, kind, count=11)
    options = {"alpha": 1, "gamma": 0.25, "objective": objective}
    options |= {"trace_radius": 0.2} if objective == "margin" else {}
    optimum, solve = case.fit(**options), cvxpy.Problem.solve

    def cut_short(problem, **settings):
        return solve(problem, **settings | {"max_iters": 20})

    monkeypatch.setattr(cvxpy.Problem, "solve", cut_short)
    with pytest.warns(RuntimeWarning, match="stalled"):
        channel = case.fit(**options, solver="SCS")
    case.check(channel, 2 * 0.25 * 0.2 if objective == "margin" else None)
    assert 1e-6 < optimum.objective_value - channel.objective_value <= channel.duality_gap


def test_auto_goes_on_where_the_interior_point_method_fails(rng, monkeypatch):
    case = random_case(rng, 1, 3, "povm")
    optimum, solve = case.fit(alpha=0.9, gamma=0, equal_floors=False), cvxpy.Problem.solve
    tried = []

    def slow_at_first(problem, solver, **settings):
        tried.append(solver)
        if solver == "CLARABEL":
            raise cvxpy.SolverError
        cut = {} if "CLARABEL" in tried else {"max_iters": 5}
        return solve(problem, solver=solver, **settings | cut)

    monkeypatch.setattr(cvxpy.Problem, "solve", slow_at_first)
    channel = case.fit(alpha=0.9, gamma=0, equal_floors=False)
    assert "CLARABEL" in tried
    assert channel.objective_value == pytest.approx(optimum.objective_value, abs=1e-6)


def test_a_solver_without_an_answer_raises(rng, monkeypatch):
    case = random_case(rng, 1)

    def fail(problem, **options):
        raise cvxpy.SolverError

    for solve, message in (fail, "SCS failed"), (lambda problem, **options: None, "status"):
        monkeypatch.setattr(cvxpy.Problem, "solve", solve)
        with pytest.raises(RuntimeError, match=message):
            case.fit(alpha=0.9, gamma=0.1, solver="SCS")


def test_mosek_without_the_package(rng, monkeypatch):
    monkeypatch.setitem(sys.modules, "mosek", None)
    with pytest.raises(ValueError, match="mosek package and a licence"):
        random_case(rng, 1).fit(alpha=0.9, gamma=0.1, solver="MOSEK")


def test_mosek_without_a_licence(rng, monkeypatch, tmp_path):
    pytest.importorskip("mosek")
    monkeypatch.setenv("MOSEKLM_LICENSE_FILE", str(tmp_path / "absent.lic"))
    case = random_case(rng, 1, 3, "povm")
    options = {"alpha": 0.9, "gamma": 0, "equal_floors": False}
    with pytest.raises(ValueError, match="valid MOSEK licence"):
        case.fit(solver="MOSEK", **options)
    assert case.fit(**options).duality_gap <= 1e-6


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"alpha": 1.5}, r"alpha=1\.5"),
        ({"alpha": float("nan")}, "alpha=nan"),
        ({"gamma": -0.1}, r"gamma=-0\.1"),
        ({"order": "during"}, "order='during'"),
        ({"objective": "loss"}, "objective='loss'"),
        ({"solver": "scs"}, "solver='scs'"),
        ({"equal_floors": "no"}, "equal_floors='no'"),
        ({"qubits": [2]}, r"qubits\[0\]=2"),
        ({"trace_radius": 0.1}, "no effect"),
        ({"trace_radius": 0, "objective": "margin"}, "trace_radius=0"),
        ({"class_weight": "equal"}, "class_weight='equal'"),
        ({"sample_weight": [1, 1]}, "sample_weight must be 3"),
        ({"sample_weight": [1, -1, 1]}, "none negative"),
        ({"sample_weight": [1, np.nan, 1]}, "sample_weight"),
        ({"sample_weight": [0, 0, 0]}, "all zero"),
        ({"y": [0, 0, 0]}, r"no sample of the classes \[1\]"),
        ({"y": [0, 1, 2]}, "cannot produce"),
        ({"y": [0, 1]}, "3 samples"),
        ({"X": np.zeros((3, 4))}, "zero vector"),
        ({"X": np.full((3, 4), np.nan)}, "NaN"),
        ({"X": np.ones((3, 5))}, "4 features"),
    ],
)
def test_bad_arguments(rng, changes, message):
    arguments = {"X": rng.random((3, 4)), "y": [0, 1, 0], "alpha": 0.5, "gamma": 0.1, **changes}
    with pytest.raises(ValueError, match=message):
        ag.AlphaGammaChannel(layered(2, ag.amplitude_encoding(4)), **arguments)


def test_a_class_that_the_readout_never_gives(rng):
    readout = ag.Readout.povm([*povm(rng, 2, 2), np.zeros((2, 2))])
    with pytest.raises(ValueError, match=r"\[2\].*cannot produce"):
        ag.AlphaGammaChannel(
            layered(1, readout=readout), pure_states(rng, 3, 2), [0, 1, 2], alpha=1, gamma=0
        )
