"""Time channel synthesis through the public constructor, beside its baselines.

Name parts on the command line to run only those: choi, wide, many, classes, margin.
The wide part needs 7 GB of memory.
"""

import sys
from functools import partial

import cvxpy as cp
import numpy as np
from sklearn.datasets import load_digits
from timing import peak_bytes, report, seconds

import qiskit_alphagamma as ag

fit = partial(ag.AlphaGammaChannel, alpha=0.7, gamma=0.05)


def classifier(num_qubits, encoding=None, readout=None):
    ansatz = ag.strongly_entangling_layers(num_qubits, layers=2)
    weights = np.random.default_rng(0).uniform(0, 2 * np.pi, ansatz.num_parameters)
    return ag.QuantumClassifier(encoding, ansatz, weights, readout=readout)


def random_states(count, dim):
    states = np.random.default_rng(1).standard_normal((count, 2 * dim)).view(complex)
    states /= np.sqrt(np.vecdot(states, states).real)[:, None]
    return states


def timed(job):
    """The time of `job`, and its last result."""
    results = []
    return seconds(lambda: results.append(job())), results[-1]


def against_scs(name, job, build_problem, target):
    """Compare with the same problem in SCS, asked for the same accuracy of 1e-6."""
    ours, channel = timed(job)
    theirs, optimum = timed(lambda: build_problem(channel).solve(solver="SCS", eps=1e-6))
    assert channel.duality_gap <= 1e-6
    assert abs(channel.objective_value - optimum) < 1e-4
    detail = f"{ours * 1e3:.4g} ms, gap {channel.duality_gap:.0e}; SCS {theirs:.3g} s"
    report(name, theirs / ours, at_least=target, detail=detail)


def choi_problem(X, y, channel):
    """The paper's SDP, on the states that reach the channel and with qubit 0 measured."""
    dim = X.shape[1]
    matrix = cp.Variable((dim**2, dim**2), hermitian=True)
    constraints = [
        matrix >> (1 - channel.alpha) / dim * np.eye(dim**2),
        cp.partial_trace(matrix, (dim, dim), 1) == np.eye(dim),
    ]
    objective = 0
    for k in range(2):
        transposed = sum(matrix[out::dim, out::dim] for out in range(k, dim, 2))
        constraints.append(transposed >> channel.gamma * np.eye(dim))
        mean = X[y == k].T @ X[y == k].conj() / np.sum(y == k)
        objective += cp.real(cp.sum(cp.multiply(mean, transposed))) / 2
    return cp.Problem(cp.Maximize(objective), constraints)


def choi():
    for num_qubits, target in (3, 100), (4, 500):
        clf, X, y = classifier(num_qubits), random_states(100, 2**num_qubits), np.arange(100) % 2
        for order in "post", "pre":
            name = f"{num_qubits} qubits, {order}: Choi SDP in SCS / ours"
            job = partial(fit, clf, X, y, gamma=0.2, order=order)
            # The optimum depends on neither the ansatz nor the order.
            against_scs(name, job, partial(choi_problem, X, y), target)


def wide():
    clf, X, y = classifier(20), random_states(128, 2**20), np.arange(128) % 2
    gram = seconds(lambda: X.conj() @ X.T)

    def measure(name, order):
        job = partial(fit, clf, X, y, order=order)
        ours, detail = seconds(job), f"Gram product {gram:.2f} s"
        report(f"{name}: time / Gram product", ours / gram, at_most=3, detail=detail)
        report(f"{name}: memory / states", peak_bytes(job) / X.nbytes, at_most=2)

    measure("20 qubits, 128 states, post", "post")
    measure("20 qubits, 128 states, pre", "pre")
    X[-42:] = X[:42]
    measure("20 qubits, a third duplicates", "post")


def many():
    clf = classifier(6, ag.amplitude_encoding(64))
    X, y = np.random.default_rng(2).random((10**6, 64)), np.arange(10**6) % 2
    small, large = (partial(fit, clf, X[:count], y[:count]) for count in (10**5, 10**6))
    time, memory = seconds(large), peak_bytes(large)
    name = "6 qubits, 1e6 samples / 1e5 samples"
    report(f"{name}: time", time / seconds(small), at_most=12, detail=f"{time:.2f} s")
    detail = f"{memory / 2**20:.1f} MiB"
    report(f"{name}: memory", memory / peak_bytes(small), at_most=1.1, detail=detail)


def digits():
    X, y = load_digits(return_X_y=True)
    return X / np.linalg.norm(X, axis=1, keepdims=True), y


def classes():
    X, y = digits()
    clf = classifier(6, ag.amplitude_encoding(64), ag.Readout.qubits(range(4), 10))

    def problem(channel):
        effects = [cp.Variable((64, 64), PSD=True) for _ in range(10)]
        means = [X[y == k].T @ X[y == k] / np.sum(y == k) / 10 for k in range(10)]
        success = sum(cp.sum(cp.multiply(a, n)) for a, n in zip(means, effects, strict=True))
        objective = channel.floor + (1 - 10 * channel.floor) * success
        return cp.Problem(cp.Maximize(objective), [sum(effects) == np.eye(64)])

    name = "digits, 10 classes: reduced SDP in SCS / ours"
    against_scs(name, partial(fit, clf, X, y), problem, 50)


def margin_problem(X, y, channel):
    effect, spread = cp.Variable((64, 64), PSD=True), 1 - 2 * channel.floor
    first = np.einsum("ia,ib->iab", X, X).reshape(len(X), -1) @ cp.vec(effect, order="C")
    leads = spread * cp.multiply(1 - 2 * y, 2 * first - 1)
    capped = cp.minimum(leads, 2 * spread * channel.trace_radius)
    weights = 0.5 / np.bincount(y)[y]
    return cp.Problem(cp.Maximize(weights @ capped), [effect << np.eye(64)])


def margin():
    X, y = digits()
    clf = classifier(6, ag.amplitude_encoding(64))
    # Every sample of the first pair can reach the target, which makes it the easier problem.
    for first, second in (1, 7), (3, 8):
        pair = np.isin(y, (first, second))
        inputs, labels = X[pair], (y[pair] == second).astype(int)
        against_scs(
            f"margin, digits {first} or {second}: same problem in SCS / ours",
            partial(fit, clf, inputs, labels, objective="margin"),
            partial(margin_problem, inputs, labels),
            10,
        )


def main(parts=()):
    for part in choi, wide, many, classes, margin:
        if not parts or part.__name__ in parts:
            part()


if __name__ == "__main__":
    main(sys.argv[1:])
