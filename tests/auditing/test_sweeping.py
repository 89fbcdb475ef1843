import joblib
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster, get_task_stream
from qiskit_aer.noise import ReadoutError, amplitude_damping_error

import qiskit_alphagamma as ag
from qiskit_alphagamma.synthesis import synthesizer
from tests.auditing import cases

GRID = {"alphas": [0, 0.2, 0.6, 1], "gammas": [0, 0.12, 0.3, 0.6]}
ROWS = ["paper channel", "logistic regression"]
MISREAD = ReadoutError([[0.97, 0.03], [0.2, 0.8]])


def two_classes(*noise):
    clf = cases.amplitude()
    return clf.with_noise(*noise) if noise else clf, *cases.clusters(4, spread=0.8)


def one_cell(clf, fitting, test, **options):
    noisy = clf.with_noise(ag.AlphaGammaChannel(clf, *fitting, **options))
    X, y = test
    probabilities, reached = noisy.predict_proba(X), ag.characterize(noisy)
    own = np.eye(clf.num_classes, dtype=bool)[y]
    lead = probabilities[own] - np.where(own, 0, probabilities).max(axis=1)
    best, paper = (ag.certify(noisy, X, y, metric="trace", method=m) for m in ("best", "paper"))
    return {
        "accuracy": np.mean(lead > 1e-12),
        "lead": lead.mean(),
        "radius": np.median(best.radius),
        "certified": best.accuracy(0.07),
        "paper_radius": np.median(paper.radius),
        "paper_certified": paper.accuracy(0.07),
        "epsilon": ag.privacy_loss(noisy, 0.07).epsilon,
        "epsilon_bound": ag.epsilon_bound(reached.alpha, reached.gamma, 0.07),
        "alpha_reached": reached.alpha,
        "gamma_reached": reached.gamma,
    }


@pytest.mark.parametrize(
    ("case", "options"),
    [
        (two_classes(), {}),
        (two_classes(), {"objective": "margin", "order": "pre"}),
        (two_classes(), {"qubits": [0]}),
        (two_classes(MISREAD), {}),
        (two_classes(amplitude_damping_error(0.2)), {}),
        (two_classes(amplitude_damping_error(0.2)), {"order": "pre"}),
        (cases.three_classes(), {}),
        (cases.three_classes(), {"equal_floors": False}),
    ],
)
def test_each_cell_equals_a_channel_fitted_for_it(case, options):
    clf, X, y = case
    fitting, test = (X[:30], y[:30]), (X[30:], y[30:])
    table = ag.sweep(clf, *fitting, held_out=test, distance=0.07, **GRID, **options)
    assert len(table) == 16
    for cell in table.to_dict("records"):
        pair = {"alpha": cell["alpha"], "gamma": cell["gamma"]}
        if cell["note"]:
            assert "nfeasible" in cell["note"]
            assert np.isnan(cell["lead"])
            with pytest.raises(ValueError, match="infeasible"):
                one_cell(clf, fitting, test, **pair, **options)
        else:
            expected = one_cell(clf, fitting, test, **pair, **options)
            assert {name: cell[name] for name in expected} == pytest.approx(expected, abs=1e-7)


def test_a_channel_that_misses_the_measured_qubits_is_solved_in_each_cell():
    clf, X, y = two_classes()
    options = {"order": "pre", "qubits": [1]}
    table = ag.sweep(clf, X, y, held_out=(X, y), alphas=0.5, gammas=0, distance=0.07, **options)
    expected = one_cell(clf, (X, y), (X, y), alpha=0.5, gamma=0, **options)
    assert table.lead[0] == pytest.approx(expected["lead"], abs=1e-6)


@pytest.mark.parametrize("equal_floors", [True, False])
def test_the_measurement_is_solved_once(equal_floors, monkeypatch):
    calls, solve = [], synthesizer.discriminate
    monkeypatch.setattr(
        synthesizer, "discriminate", lambda *a, **k: calls.append(a) or solve(*a, **k)
    )
    table = ag.sweep(*cases.three_classes(), **GRID, equal_floors=equal_floors)
    assert table.lead.count() > 4
    assert len(calls) == 1


def test_the_default_grid_shows_noise_costing_shots():
    table = ag.sweep(*two_classes()).set_index(["alpha", "gamma"])
    assert len(table) == 400
    assert table.shots[1].is_monotonic_increasing
    assert table.shots[1, 0] < 100
    assert table.shots[1, 0.5] == np.inf


def test_reuploading_keeps_what_has_a_meaning():
    table = ag.sweep(*cases.reuploading(), alphas=[0.5, 1], gammas=0)
    assert table.lead[0] == pytest.approx(table.lead[1] / 2)
    assert table[["radius", "epsilon", "paper_radius"]].isna().all(axis=None)
    assert table.note.str.contains("Re-uploading").all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"alphas": []}, "alphas is empty"),
        ({"gammas": [2]}, "gammas=2"),
        ({"sample_weight": np.ones(60)}, "held_out"),
        ({"alphas": np.linspace(0, 1, 10**4), "gammas": np.linspace(0, 1, 10**4)}, "coarser"),
    ],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        ag.sweep(*two_classes(), **options)


@pytest.mark.parametrize("progress", [True, False])
def test_long_work_shows_a_progress_bar(progress, slow_clock, capsys):
    ag.sweep(*two_classes(), **GRID, equal_floors=False, progress=progress)
    assert ("sweep: 100%" in capsys.readouterr().err) == progress


def test_work_runs_unchanged_on_a_dask_cluster():
    def work():
        table = ag.sweep(*cases.three_classes(), **GRID, equal_floors=False)
        return table, ag.audit(*two_classes(), budgets=0.1, rows=ROWS).to_frame()

    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 2}
    with (
        LocalCluster(
            n_workers=1,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            **options,
        ) as cluster,
        Client(cluster),
        get_task_stream() as stream,
        joblib.parallel_config(backend="dask"),
    ):
        remote = work()
    keys = " ".join(str(task["key"]) for task in stream.data)
    assert len(stream.data) >= 4, keys
    for found, expected in zip(remote, work(), strict=True):
        pd.testing.assert_frame_equal(found, expected)


def test_an_audit_runs_on_the_multiprocessing_backend():
    with joblib.parallel_config(backend="multiprocessing"):
        found = ag.audit(*two_classes(), budgets=0.1, rows=ROWS, n_jobs=2).to_frame()
    pd.testing.assert_frame_equal(
        found, ag.audit(*two_classes(), budgets=0.1, rows=ROWS).to_frame()
    )


def test_the_fit_follows_the_progress_and_the_seed_of_the_sweep(slow_clock, capsys):
    clf, X, y = two_classes()
    options = {"objective": "robust", "budget": 0.1, "epochs": 2, "seed": 5, "progress": False}
    table = ag.sweep(clf, X, y, held_out=(X, y), alphas=1, gammas=0, **options)
    assert not capsys.readouterr().err
    expected = one_cell(clf, (X, y), (X, y), alpha=1, gamma=0, **options)
    assert table.lead[0] == pytest.approx(expected["lead"])


def test_a_smoothed_classifier_is_refused_with_a_remedy():
    clf, X, y = two_classes()
    with pytest.raises(TypeError, match=r"SmoothedClassifier.*base"):
        ag.sweep(ag.smooth(clf, 0.1), X, y)
