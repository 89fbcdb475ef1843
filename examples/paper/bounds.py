"""The paper's claims on its SDP and its bounds."""

import numpy as np
from models import HELD_OUT, PAPER

import qiskit_alphagamma as ag

STRENGTHS = 0.1, 0.5, 0.9
DISTANCE, SHOTS, TANGENT = 0.1, 1000, 0.1


def _sdp_rows(model):
    X, y = model.test
    pair = {"alpha": 0.7, "gamma": 0.15}
    reduced = ag.AlphaGammaChannel(model.clf, X, y, **pair)
    solved = [
        ag.AlphaGammaChannel(model.clf, X, y, **pair, order=order, solver="SCS").objective_value
        for order in ("pre", "post")
    ]
    weights = np.random.default_rng(model.seed).uniform(0, 2 * np.pi, len(model.clf.weights))
    untrained = model.clf.with_weights(weights)
    untrained = untrained.with_noise(ag.AlphaGammaChannel(untrained, X, y, **pair))
    change = abs(untrained.predict_proba(X) - model.optimal(PAPER).predict_proba(X)).max()
    gap = max(abs(value - reduced.objective_value) for value in solved)
    return {
        "optimum at (0.7, 0.15)": f"{reduced.objective_value:.4f}",
        "Eqs. 32 and 35 in SCS differ from it by": f"{gap:.0e}",
        "random weights change a probability by": f"{change:.0e}",
    }


def _median_radius(clf, model, **options):
    return np.median(ag.certify(clf, *model.test, metric="trace", **options).radius)


def _radius_from_shots(clf, model):
    X, y = model.test
    counts = np.random.default_rng(model.seed).multinomial(SHOTS, clf.predict_proba(X))
    found = ag.certify_counts(counts, y, metric="trace", classifier=clf, noise_acted=True)
    return np.median(found.radius)


def _listed(values):
    return " / ".join(f"{value:.3f}" for value in values)


def measure(model):
    """One column of the table."""
    clf = model.clf
    noisy = [clf.with_noise(ag.DepolarizingChannel(p, clf.num_qubits)) for p in STRENGTHS]
    optimal = [model.optimal(HELD_OUT, 1 - p, p / 2) for p in STRENGTHS]
    rotation = ag.random_rotation_channel(np.arctan(TANGENT), np.pi / 2)
    rotated = ag.privacy_loss(clf.with_noise(rotation, order="pre"), DISTANCE).epsilon
    claimed = ag.random_rotation_epsilon(TANGENT, DISTANCE, num_qubits=clf.num_qubits)
    return _sdp_rows(model) | {
        "ε by Theorem 1": _listed(ag.epsilon_bound(1 - p, p / 2, DISTANCE) for p in STRENGTHS),
        "exact ε, depolarizing": _listed(ag.privacy_loss(c, DISTANCE).epsilon for c in noisy),
        "exact ε, optimal": _listed(ag.privacy_loss(c, DISTANCE).epsilon for c in optimal),
        "random rotations: Eq. 8 / exact ε": _listed([claimed, rotated]),
        "radius by Eq. 25": _listed(_median_radius(c, model, method="paper") for c in noisy),
        "default trace radius": _listed(_median_radius(c, model) for c in noisy),
        f"radius from {SHOTS} shots": _listed(_radius_from_shots(c, model) for c in noisy),
    }


def report(out, columns):
    """`columns` holds `measure` of each model, by name."""
    rows = [[key, *(c[key] for c in columns.values())] for key in next(iter(columns.values()))]
    title = f"The SDP, ε at τ = {DISTANCE}, and median radii under depolarizing noise"
    out.table(f"{title} (p = {' / '.join(map(str, STRENGTHS))})", ["", *columns], rows)
