"""Table I, and Figs. 1 and 3: accuracy under FGSM with depolarizing and with optimal noise."""

import numpy as np
from models import HELD_OUT, PAPER, PROTOCOLS, train
from output import panels
from qiskit_aer.noise import NoiseModel, depolarizing_error
from scipy.spatial.distance import cdist
from scipy.stats import binom

import qiskit_alphagamma as ag

STRENGTHS = 0.0, 0.1, 0.5, 0.9
SHOTS = 101
# The paper does not say how it applies depolarizing noise, so each reading is measured.
EXACT, FROM_SHOTS = "after the circuit", f"after the circuit, {SHOTS} shots"
READINGS = EXACT, FROM_SHOTS, "trained under it", "on each qubit after each CNOT"


def fgsm_curve(model, clf):
    return ag.fgsm(clf, *model.test, model.budgets).accuracy


def shot_curve(model, clf):
    """The expected accuracy of a majority of SHOTS shots, under the same attack."""
    X, y = model.test
    attacked = ag.fgsm(clf, X, y, model.budgets).inputs
    right = np.array([clf.predict_proba(inputs)[np.arange(len(y)), y] for inputs in attacked])
    return binom.sf(SHOTS // 2, SHOTS, right).mean(axis=1)


def _after_each_cnot(clf, strength):
    if strength == 0:
        return clf
    error = depolarizing_error(strength, 1)
    noise_model = NoiseModel(basis_gates=[*clf.encoding.count_ops(), *clf.ansatz.count_ops()])
    noise_model.add_all_qubit_quantum_error(error.tensor(error), "cx")
    return clf.with_noise(noise_model)


def measure(model):
    """Accuracy over the model's budgets, by protocol, ("PGD", name) and (reading, strength)."""
    curves = {protocol: fgsm_curve(model, model.optimal(protocol)) for protocol in PROTOCOLS}
    for name, clf in ("no noise", model.clf), *((p, model.optimal(p)) for p in PROTOCOLS):
        curves["PGD", name] = ag.pgd(clf, *model.test, model.budgets).accuracy
    for strength in STRENGTHS:
        noise = ag.DepolarizingChannel(strength, model.setup.qubits)
        noisy = model.clf.with_noise(noise)
        found = (
            fgsm_curve(model, noisy),
            shot_curve(model, noisy),
            fgsm_curve(model, train(model.setup, model.data, model.seed, noise)),
            fgsm_curve(model, _after_each_cnot(model.clf, strength)),
        )
        curves |= {(reading, strength): c for reading, c in zip(READINGS, found, strict=True)}
    return curves


def _class_gap(model):
    """The least L∞ distance between samples of opposite classes."""
    X = np.concatenate([model.data.X_train, model.data.X_test])
    y = np.concatenate([model.data.y_train, model.data.y_test])
    return cdist(X[y == 0], X[y == 1], "chebyshev").min()


def _draw(ax, budgets, curves, reading):
    for index, (strength, marker) in enumerate(zip(STRENGTHS, "osv^", strict=True)):
        style = {"marker": marker, "markevery": (index, 4), "ms": 5, "lw": 1, "mfc": "white"}
        colour = ("black", "#D55E00", "#009E73", "#CC79A7")[index]
        label = f"depolarizing, p = {strength:g}"
        ax.plot(budgets, curves[reading, strength], c=colour, label=label, **style)
    for protocol, dashes in (PAPER, "--"), (HELD_OUT, ":"):
        label = f"optimal, {protocol}"
        ax.plot(budgets, curves[protocol], dashes, c="#0072B2", lw=2.4, label=label)
    ax.set_ylim(-0.03, 1.03)
    ax.grid(alpha=0.25)


def _figure(names, models, means, *, normalised):
    figure, axes = panels(2, len(names), width=3.6, height=3, sharey=True)
    for row, reading in zip(axes, (EXACT, FROM_SHOTS), strict=True):
        row[0].set_ylabel("accuracy under FGSM")
        for ax, name in zip(row, names, strict=True):
            model = models[name][0]
            end = model.setup.max_budget
            _draw(ax, model.budgets / (end if normalised else 1), means[name], reading)
            source = "exact" if reading == EXACT else f"depolarizing from {SHOTS} shots"
            ax.set_title(f"{name}: {source}", fontsize="medium")
            ax.set_xlabel(f"budget (L∞) / {end:g}" if normalised else "budget (L∞)")
            if not normalised:
                gap = np.mean([_class_gap(each) for each in models[name]])
                ax.axvline(gap, c="#B00020", ls="-.", label="least distance between classes")
    handles, labels = axes[0, 0].get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside lower center", ncols=len(names) + 1, handlelength=3)
    return figure


def report(out, models, measured):
    """`measured` holds `measure` of each of the `models`."""
    means = {
        name: {key: np.mean([curves[key] for curves in runs], axis=0) for key in runs[0]}
        for name, runs in measured.items()
    }
    rows = []
    for name, runs in models.items():
        scores = [model.clf.score(*model.test) for model in runs]
        optimal = [float(means[name][protocol][0]) for protocol in PROTOCOLS]
        trained = f"{np.mean(scores):.2f} ({min(scores):.2f} to {max(scores):.2f})"
        rows.append([name, trained, *optimal, f"{np.mean([_class_gap(m) for m in runs]):.3f}"])
    header = ["model", "trained", *(f"optimal, {p}" for p in PROTOCOLS), "class distance (L∞)"]
    out.table("Table I: clean test accuracy", header, rows)

    def row(label, cell):
        return [label, *map(cell, means.values())]

    def both(name, key):
        return row(name, lambda c: f"{c[key].mean():.2f} (PGD {c['PGD', name].mean():.2f})")

    def by_strength(label, reading, summary):
        return row(
            label, lambda c: " / ".join(f"{summary(c[reading, p]):.2f}" for p in STRENGTHS[1:])
        )

    rows = [
        both("no noise", (EXACT, 0.0)),
        *([f"optimal, {p}", *both(p, p)[1:]] for p in PROTOCOLS),
        *(by_strength(f"depolarizing {reading}", reading, np.mean) for reading in READINGS),
        by_strength(f"at budget 0, from {SHOTS} shots", FROM_SHOTS, lambda curve: curve[0]),
        row(f"most that no noise beats optimal, {PAPER}", lambda c: max(c[EXACT, 0.0] - c[PAPER])),
    ]
    strengths = " / ".join(map(str, STRENGTHS[1:]))
    title = f"Figs. 1 and 3: FGSM accuracy, averaged over the budgets (p = {strengths})"
    out.table(title, ["noise", *means], rows)

    names = ["Iris amplitude", "BC", "PID"]
    out.figure("paper_fig1", _figure(names, models, means, normalised=False))
    names = ["Iris amplitude", "Iris angle"]
    out.figure("paper_fig3", _figure(names, models, means, normalised=True))
