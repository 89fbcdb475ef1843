"""Every public function at four sizes, with its peak memory, beside a peer or a baseline.

A peer does the same job with other libraries, and the target is twice its speed. A baseline is a
related job that gives a scale where no peer exists. Those that go sample by sample are timed on a
few samples and scaled up. Pass function names to run only those.
"""

import pickle
import subprocess
import sys
import tempfile
from functools import cached_property
from pathlib import Path

import cvxpy as cp
import numpy as np
import workloads
from matplotlib.figure import Figure
from qiskit import transpile
from qiskit.circuit.library import efficient_su2
from qiskit.quantum_info import Choi, Operator, Statevector, random_quantum_channel
from qiskit_aer import AerSimulator
from qiskit_aer.noise import amplitude_damping_error
from qiskit_machine_learning.algorithms import VQC
from qiskit_machine_learning.optimizers import COBYLA
from scipy.optimize import minimize_scalar
from scipy.stats import binomtest
from simulation import peer_jobs
from sklearn.datasets import load_iris
from timing import peak_bytes, report, seconds

import qiskit_alphagamma as ag

#: Qubits and samples.
SIZES = {"small": (3, 40), "usual": (7, 200), "ten times": (7, 2000), "large": (14, 200)}
PAIR = {"alpha": 0.7, "gamma": 0.15}
BUDGET, FEW = 0.05, 8


class Case:
    """A trained classifier with its data, and the times of its peers."""

    def __init__(self, num_qubits, samples):
        self.load = workloads.su2("", num_qubits, 3, samples)
        self.X, self.n, self.samples = self.load.X, num_qubits, samples
        self.y = (self.X[:, 0] + self.X[:, 1] / 2 > 1.2).astype(int)
        self.clf = ag.train(
            self.load.classifier(), self.X[:200], self.y[:200], epochs=10, progress=False
        )
        self.channel = ag.AlphaGammaChannel(self.clf, self.X, self.y, **PAIR)
        self.robust = self.clf.with_noise(self.channel)
        self.encoding = self.clf.encoding
        self.ansatz = self.clf.ansatz.assign_parameters(self.clf.weights)
        self.counts = np.random.default_rng(0).multinomial(1000, self.robust.predict_proba(self.X))
        self._pennylane = {}

    def scaled(self, job, rows):
        return seconds(lambda: [job(row) for row in rows[:FEW]], 0.1) * len(rows) / FEW

    def pennylane(self, job):
        """The faster of default.qubit and lightning.qubit."""
        if job not in self._pennylane:
            load = workloads.su2("", self.n, 3, min(self.samples, 200 if self.n < 10 else 16))
            jobs = [peer_jobs(load, peer)[job] for peer in ("default.qubit", "lightning")]
            best = min(seconds(function, 0.1) / share for function, share in jobs)
            self._pennylane[job] = best * self.samples / load.samples
        return self._pennylane[job]

    def state(self, row):
        return Statevector(self.encoding.assign_parameters(row))

    @cached_property
    def states_time(self):
        return self.scaled(self.state, self.X)

    def helstrom(self):
        """Qiskit's states, and the textbook measurement in their span."""
        states = np.array([self.state(row).data for row in self.X[:200]])
        states = np.resize(states, (self.samples, states.shape[1]))

        def solve():
            core = np.linalg.qr(states.T)[1]
            return np.linalg.eigh(core * (2 * self.y - 1) @ core.conj().T)

        return self.states_time + seconds(solve, 0.1)

    def infidelity(self):
        """Qiskit's probabilities, and SciPy's minimum of the dual for each sample."""

        def radius(row):
            p = np.sort(self.state(row).evolve(self.ansatz).probabilities([0]))
            return minimize_scalar(lambda mu: p[1] / (1 + mu) + p[0] / (1 - mu), bounds=(0, 1))

        return self.scaled(radius, self.X)

    @cached_property
    def spectrum_time(self):
        """The eigenvalues of a full effect, as VeriQDP finds them. Too large at 14 qubits."""

        def solve():
            half = Operator(self.ansatz).data[::2]
            return np.linalg.eigvalsh(half.conj().T @ half)

        return seconds(solve, 0.1) if self.n <= 10 else None

    def aer(self, row, method="automatic", noise=None, run=True):
        circuit, simulator = (
            self.encoding.assign_parameters(row).compose(self.ansatz),
            AerSimulator(method=method),
        )
        if noise is not None:
            for qubit in range(self.n):
                circuit.append(noise, [qubit])
            circuit.save_probabilities([0])
        else:
            circuit = transpile(circuit.measure_all(inplace=False), simulator, optimization_level=1)
        return simulator.run(circuit, shots=1000).result() if run else circuit

    @cached_property
    def report(self):
        return ag.audit(self.clf, self.X, self.y, progress=False)

    @cached_property
    def table(self):
        return ag.sweep(self.clf, self.X, self.y, progress=False)

    @cached_property
    def vqc(self):
        model = VQC(feature_map=self.encoding, ansatz=self.clf.ansatz, optimizer=COBYLA(maxiter=1))
        return model.fit(self.X[:2], np.array([0, 1]))


def best_contraction_bound(noise):
    choi, dim = Choi(noise).data, 2**noise.num_qubits
    floor = cp.Variable((dim, dim), hermitian=True)
    cp.Problem(cp.Maximize(cp.real(cp.trace(floor))), [choi >> cp.kron(np.eye(dim), floor)]).solve(
        "SCS"
    )


def drawn(plot):
    canvas = Figure()
    plot(canvas.subplots())
    canvas.draw_without_rendering()


def jobs(c, folder):
    """name: (our job, whether the other is a peer, what it is, a function that gives its time)."""
    clf, robust, X, y, file = c.clf, c.robust, c.X, c.y, folder / "saved"
    damping, noise = (
        amplitude_damping_error(0.1),
        random_quantum_channel(2 ** min(c.n // 2, 3), seed=0),
    )
    ag.save(robust, file)
    forward = True, "PennyLane", lambda: c.pennylane("forward")
    gradient = True, "PennyLane", lambda: c.pennylane("input gradient")
    epoch = True, "PennyLane", lambda: c.pennylane("epoch")
    one_pgd = "20 gradients in PennyLane", lambda: 20 * c.pennylane("input gradient")
    spectrum = True, "Operator and eigvalsh", lambda: c.spectrum_time
    axes = False, "empty axes", lambda: seconds(lambda: drawn(lambda ax: None))
    formula = False, "numpy.log1p", lambda: seconds(lambda: np.log1p(0.5), 0.01)
    circuit = False, "efficient_su2", lambda: seconds(lambda: efficient_su2(c.n), 0.05)
    transpiling = False, "transpile", lambda: seconds(lambda: c.aer(X[0], run=False), 0.1)
    return {
        "amplitude_encoding": (lambda: ag.amplitude_encoding(2**c.n), *circuit),
        "angle_encoding": (lambda: ag.angle_encoding(c.n), *circuit),
        "strongly_entangling_layers": (lambda: ag.strongly_entangling_layers(c.n, 3), *circuit),
        "Readout": (lambda: ag.Readout.parity(range(c.n)), *circuit),
        "DepolarizingChannel": (lambda: ag.DepolarizingChannel(0.1, c.n), *circuit),
        "random_rotation_channel": (lambda: ag.random_rotation_channel(0, 1), *circuit),
        "datasets.load_iris": (
            lambda: ag.datasets.load_iris("angle"),
            False,
            "scikit-learn",
            lambda: seconds(load_iris, 0.05),
        ),
        "from_circuit": (c.load.classifier, *transpiling),
        "from_qiskit_ml": (
            lambda: ag.QuantumClassifier.from_qiskit_ml(c.vqc),
            False,
            "one VQC prediction",
            lambda: seconds(lambda: c.vqc.predict(X[:1]), 0.1),
        ),
        "predict_proba": (lambda: clf.predict_proba(X), *forward),
        "predict": (lambda: robust.predict(X), *forward),
        "score": (lambda: clf.score(X, y), *forward),
        "loss_gradient": (lambda: clf.loss_gradient(X, y), *gradient),
        "with_noise": (
            lambda: clf.with_noise(damping).predict_proba(X),
            True,
            "Aer's density matrix",
            lambda: (
                c.scaled(lambda row: c.aer(row, "density_matrix", damping), X)
                if c.n <= 10
                else None
            ),
        ),
        "train": (lambda: ag.train(clf, X, y, epochs=1, batch_size=16), *epoch),
        "RobustQuantumClassifier": (
            lambda: ag.RobustQuantumClassifier(clf, epochs=1, batch_size=16).fit(X, y),
            *epoch,
        ),
        "AlphaGammaChannel": (
            lambda: ag.AlphaGammaChannel(clf, X, y, **PAIR),
            True,
            "Statevector, QR and eigh",
            c.helstrom,
        ),
        "fgsm": (lambda: ag.fgsm(robust, X, y, BUDGET), *gradient),
        "pgd": (lambda: ag.pgd(robust, X, y, BUDGET, restarts=0), True, *one_pgd),
        "certify infidelity": (
            lambda: ag.certify(clf, X, y, metric="infidelity"),
            True,
            "Statevector and SciPy",
            c.infidelity,
        ),
        "certify trace": (
            lambda: ag.certify(robust, X, y, metric="trace"),
            True,
            "Statevector and SciPy",
            c.infidelity,
        ),
        "certify linf": (
            lambda: ag.certify(robust, X, y, metric="linf", work=0),
            False,
            *gradient[1:],
        ),
        "trace_distance_bound": (
            lambda: ag.trace_distance_bound(clf, X, BUDGET),
            False,
            *forward[1:],
        ),
        "verify": (lambda: ag.verify(clf, X, y, BUDGET / 2), False, *one_pgd),
        "certify_counts": (
            lambda: ag.certify_counts(c.counts, metric="trace"),
            True,
            "SciPy's binomtest",
            lambda: c.scaled(lambda row: binomtest(row[0], 1000).proportion_ci(0.999), c.counts),
        ),
        "characterize": (lambda: ag.characterize(clf.with_noise(damping)), *spectrum),
        "privacy_loss": (lambda: ag.privacy_loss(clf.with_noise(damping), 0.1), *spectrum),
        "calibrate_noise": (lambda: ag.calibrate_noise(clf, 0.5, 0.1), False, *spectrum[1:]),
        "characterize_noise": (
            lambda: ag.characterize_noise(noise, clf.readout),
            True,
            "SCS, for the upper bound alone",
            lambda: seconds(lambda: best_contraction_bound(noise), 0.1),
        ),
        "epsilon_bound": (lambda: ag.epsilon_bound(0.7, 0.15, 0.1), *formula),
        "depolarizing_epsilon": (lambda: ag.depolarizing_epsilon(0.3, 0.1, dimension=2), *formula),
        "random_rotation_epsilon": (
            lambda: ag.random_rotation_epsilon(0.1, 0.1, num_qubits=c.n),
            *formula,
        ),
        "to_aer": (lambda: ag.to_aer(clf.with_noise(damping), X[0]), *transpiling),
        "sample": (
            lambda: ag.sample(clf, X[: c.samples // 10], shots=1000, seed=0),
            True,
            "transpile and Aer",
            lambda: c.scaled(c.aer, X) / 10,
        ),
        "audit": (lambda: ag.audit(clf, X, y, progress=False), False, *one_pgd),
        "sweep": (
            lambda: ag.sweep(clf, X, y, progress=False),
            True,
            "a synthesis for each pair",
            lambda: (
                len(c.table)
                * seconds(lambda: ag.AlphaGammaChannel(clf, X[::2], y[::2], **PAIR), 0.1)
            ),
        ),
        "plot_accuracy": (lambda: drawn(lambda ax: ag.plot_accuracy(c.report, ax=ax)), *axes),
        "plot_radii": (lambda: drawn(lambda ax: ag.plot_radii(c.report, ax=ax)), *axes),
        "plot_sweep": (lambda: drawn(lambda ax: ag.plot_sweep(c.table, ax=ax)), *axes),
        "save": (
            lambda: ag.save(robust, file),
            False,
            "pickle",
            lambda: seconds(lambda: (folder / "p").write_bytes(pickle.dumps(robust)), 0.1),
        ),
        "load": (lambda: ag.load(file), *transpiling),
    }


def figure(value):
    return np.format_float_positional(value, 2, fractional=False, trim="-")


def import_time():
    def importing(name):
        return seconds(
            lambda: subprocess.run([sys.executable, "-c", f"import {name}"], check=True), 4
        )

    ours, aer = importing("qiskit_alphagamma"), importing("qiskit_aer")
    report(
        "import, against import qiskit_aer",
        ours / aer,
        at_most=1.3,
        detail=f"{ours:.2f} s, {aer:.2f} s",
    )


def main(names=()):
    rows = {}
    for size, shape in SIZES.items():
        with tempfile.TemporaryDirectory() as folder:
            for name, (job, is_peer, other, other_time) in jobs(Case(*shape), Path(folder)).items():
                if names and name.split()[0] not in names:
                    continue
                job()
                ours, peak, theirs = seconds(job, 0.2), peak_bytes(job), other_time()
                ratio = "–" if theirs is None else f"{figure(theirs / ours)}×"
                missed = " MISSED" * (is_peer and theirs is not None and theirs < 2 * ours)
                row = rows.setdefault(
                    name, [f"`{name}`", f"{'peer' if is_peer else 'baseline'}: {other}"]
                )
                row.append(f"{figure(1e3 * ours)} ms, {figure(peak / 2**20)} MB, {ratio}{missed}")
                print(size, row[0], row[-1], file=sys.stderr)
    header = [
        "function",
        "beside",
        *(f"{k}: {n} qubits, {count} samples" for k, (n, count) in SIZES.items()),
    ]
    for row in (header, ["---"] * len(header), *rows.values()):
        print("|", " | ".join(row), "|")
    if not names or "import" in names:
        import_time()


if __name__ == "__main__":
    main(sys.argv[1:])
