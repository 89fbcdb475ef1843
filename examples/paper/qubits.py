"""The closing claim: more qubits help more than noise does.

The paper compares budgets on features that are scaled differently for each encoding. Here the
scaling is part of the circuit, so that the attacker works in the same units at every width.
"""

import numpy as np
from output import panels
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector
from sklearn.datasets import load_digits, load_iris
from sklearn.decomposition import PCA
from sklearn.model_selection import train_test_split

import qiskit_alphagamma as ag

IRIS, DIGITS = "Iris, features repeated", "digits 3 and 8, a component a qubit"
WIDTHS = 2, 3, 6, 9, 12
#: The attack's norm, the unit of its budget, a budget that breaks every model, and PGD's restarts.
#: Repeated features give the lead local minima; on the digits, the certificate checks the attack.
THREATS = {IRIS: ("linf", "L∞, cm", 2.0, 4), DIGITS: ("l2", "L2, grey levels", 24.0, 0)}
DEFENCES = "no noise", "depolarizing", "optimal, α = 1", "optimal, α = 0.7"
_HALVINGS = 8


def _rotations(width, offsets, scales):
    """Qubit j turns by the scaled feature j, and past the last feature they repeat."""
    circuit, x = QuantumCircuit(width), ParameterVector("x", len(scales))
    for qubit in range(width):
        j = qubit % len(x)
        circuit.rx(float(scales[j]) * (x[j] - float(offsets[j])), qubit)
    return circuit


def _iris(width, seed):
    """Two qubits are the paper's amplitude model and three its angle model, in centimetres."""
    X, y = load_iris(return_X_y=True)
    X, y = X[y != 1, :3], y[y != 1] // 2
    split = train_test_split(X, y, train_size=40, random_state=seed, stratify=y)
    if width == 2:
        return ag.amplitude_encoding(3), split, 100
    return _rotations(width, X.min(axis=0), np.pi / np.ptp(X, axis=0)), split, 100


def _digits(width, seed):
    """Principal components are orthonormal, so an L2 budget on them is one on the pixels."""
    X, y = load_digits(return_X_y=True)
    X, y = X[np.isin(y, (3, 8))], y[np.isin(y, (3, 8))]
    X_train, X_test, *labels = train_test_split(X, y, test_size=0.3, random_state=seed, stratify=y)
    pca = PCA(width, svd_solver="full").fit(X_train)
    X_train, X_test = pca.transform(X_train), pca.transform(X_test)
    scales = np.full(width, np.pi / np.ptp(X_train[:, 0]))
    return _rotations(width, np.zeros(width), scales), (X_train, X_test, *labels), 20


def _halving_budget(clf, X, y, task):
    """The budget at which PGD leaves half of the samples, by bisection."""
    norm, _, high, restarts = THREATS[task]
    low, standing = 0.0, np.arange(len(y))
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        attack = ag.pgd(
            clf, X[standing], y[standing], middle, norm=norm, steps=8, restarts=restarts
        )
        if np.sum(~attack.success) > len(y) / 2:
            low, standing = middle, standing[~attack.success]
        else:
            high = middle
    return high


def measure(task, width, seed):
    """Held out: two clean accuracies, each defence's halving budget, and a proved floor."""
    problem = _iris if task == IRIS else _digits
    encoding, (X_train, X_test, y_train, y_test), epochs = problem(width, seed)
    clf = ag.QuantumClassifier(encoding, ag.strongly_entangling_layers(width, 2))
    clf = ag.train(clf, X_train, y_train, epochs=epochs, seed=seed, progress=False)
    noises = [
        ag.DepolarizingChannel(0.3, width),
        ag.AlphaGammaChannel(clf, X_train, y_train, alpha=1, gamma=0),
        ag.AlphaGammaChannel(clf, X_train, y_train, alpha=0.7, gamma=0.15),
    ]
    defended, norm = [clf, *map(clf.with_noise, noises)], THREATS[task][0]
    # On the digits, the first bound is already close to the attack.
    work = 4500 if task == IRIS else 0
    proved = ag.certify(defended[-1], X_test, y_test, metric=norm, work=work, progress=False)
    return [
        clf.score(X_test, y_test),
        defended[-1].score(X_test, y_test),
        *(_halving_budget(each, X_test, y_test, task) for each in defended),
        np.median(proved.radius),
    ]


def report(out, measured):
    """`measured` holds `measure` for each seed, by (task, width)."""
    figure, (axes,) = panels(1, len(THREATS), width=4.4, height=4)
    for ax, task in zip(axes, THREATS, strict=True):
        runs, unit = np.array([measured[task, width] for width in WIDTHS]), THREATS[task][1]
        header = ["qubits", "clean", "clean, optimal", *DEFENCES, "certified, optimal"]
        rows = [[width, *row] for width, row in zip(WIDTHS, runs.mean(axis=1), strict=True)]
        out.table(f"Budget that leaves 50% accuracy ({unit}): {task}", header, rows)
        styles = (
            {"c": "black", "marker": "o", "ms": 9, "mfc": "white"},
            {"c": "#D55E00", "marker": "x", "ls": "none"},
            {"c": "#0072B2", "marker": "s", "ms": 9, "mfc": "white", "ls": "--"},
            {"c": "#0072B2", "marker": "+", "ls": "none"},
        )
        for column, (name, style) in enumerate(zip(DEFENCES, styles, strict=True), 2):
            budgets = runs[:, :, column]
            ax.plot(WIDTHS, budgets.mean(axis=1), label=name, **style)
            ax.vlines(
                WIDTHS, budgets.min(axis=1), budgets.max(axis=1), style["c"], lw=0.8, zorder=1
            )
        ax.set(title=task, xlabel="qubits", xticks=WIDTHS, ylim=(0, None))
        ax.set_ylabel(f"budget at 50% accuracy ({unit})")
        ax.grid(alpha=0.25)
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=4)
    out.figure("paper_qubits", figure)
