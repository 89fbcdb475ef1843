"""The time of each public function at three sizes, beside a peer where one exists.

A peer does the same job with other libraries. Peers that go sample by sample are timed on a few
samples and scaled up. A row marked 1/10 takes a tenth of the samples. A row with "then" counts
our building or importing of the classifier too, while the peer's is ready. Functions that only
build a circuit or evaluate a formula have no row. Needs the benchmark extra.
"""

import argparse
import sys
import tempfile
from collections.abc import Callable
from functools import cache, cached_property, partial
from pathlib import Path
from typing import NamedTuple

import cvxpy as cp
import numpy as np
import pennylane as qml
import torch
import workloads
from matplotlib.figure import Figure
from qiskit import transpile
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit.quantum_info import Choi, Operator, Statevector, random_quantum_channel
from qiskit.transpiler import CouplingMap
from qiskit_aer import AerSimulator
from qiskit_aer.noise import amplitude_damping_error
from qiskit_aer.primitives import SamplerV2
from qiskit_machine_learning.algorithms import QSVC, VQC
from qiskit_machine_learning.connectors import TorchConnector
from qiskit_machine_learning.kernels import FidelityStatevectorKernel
from qiskit_machine_learning.neural_networks import EstimatorQNN
from qiskit_machine_learning.optimizers import COBYLA
from scipy.optimize import minimize_scalar
from scipy.stats import binomtest
from simulation import peer_jobs
from sklearn.decomposition import PCA
from timing import seconds

import qiskit_alphagamma as ag

#: Qubits and samples.
SIZES = {"small": (3, 40), "usual": (7, 200), "ten times": (7, 2000)}
PAIR = {"alpha": 0.7, "gamma": 0.15}
QUIET = {"progress": False}
BUDGET, SHOTS, DRAWS, FEW = 0.05, 1000, 1024, 4
DAMPING = amplitude_damping_error(0.1)

#: A job of under half a second runs again, so its best time is that of a warm call.
timed = partial(seconds, budget=0.05, min_runs=2)


class Row(NamedTuple):
    job: Callable
    peer: str | None = None
    #: Gives the peer's seconds for the same job.
    peer_time: Callable | None = None


def by_sample(job, rows, count=FEW):
    """The seconds of `job` on each of `rows`, from those of the first few."""
    return timed(lambda: [job(row) for row in rows[:count]]) * len(rows) / len(rows[:count])


class Case:
    """A trained classifier with its data, and the peers that several rows share."""

    def __init__(self, num_qubits, samples):
        self.load = workloads.su2("", num_qubits, 3, samples)
        self.X, self.n = self.load.X, num_qubits
        self.y = (self.X[:, 0] + self.X[:, 1] / 2 > 1.2).astype(int)
        self.tenth = self.X[: samples // 10], self.y[: samples // 10]
        self.clf = ag.train(self.load.classifier(), self.X[:200], self.y[:200], epochs=10, **QUIET)
        self.protected = self.clf.with_noise(self.channel())
        self.encoding = self.clf.encoding
        self.ansatz = self.clf.ansatz.assign_parameters(self.clf.weights)

    def channel(self, **options):
        return ag.AlphaGammaChannel(self.clf, self.X, self.y, **PAIR, **options, **QUIET)

    def pennylane(self, job, times=1):
        """The peer of a row that does `job` so many `times` on all samples."""
        return "PennyLane", lambda: times * len(self.X) * pennylane_time(self.n, job)

    @cached_property
    def qnode(self):
        """Z on each qubit, for a batch."""

        @qml.qnode(qml.device("default.qubit", wires=self.n))
        def expectations(inputs, w):
            self.load.gates(inputs, w)
            return [qml.expval(qml.Z(qubit)) for qubit in range(self.n)]

        return expectations

    def state(self, row):
        return Statevector(self.encoding.assign_parameters(row))

    def circuit(self, row):
        return self.encoding.assign_parameters(row).compose(self.ansatz)


@cache
def pennylane_time(num_qubits, job):
    """Seconds for one sample among 200, on the faster of default.qubit and lightning.qubit."""
    load = workloads.su2("", num_qubits, 3, 200)
    jobs = [peer_jobs(load, peer)[job] for peer in ("default.qubit", "lightning")]
    return min(timed(function) / share for function, share in jobs) / load.samples


def prediction(c):
    rng = np.random.default_rng(0)
    raw = c.X @ rng.normal(size=(c.n, 64))
    pca, head = PCA(c.n).fit(raw), rng.normal(size=(3, c.n))
    observables = ["I" * (c.n - 1 - qubit) + "Z" + "I" * qubit for qubit in range(c.n)]
    encoding, ansatz, weights = c.encoding, c.clf.ansatz, c.clf.weights

    def linear():
        readout = ag.Readout.linear(observables, head)
        return ag.QuantumClassifier(encoding, ansatz, weights, readout=readout).predict(c.X)

    def in_aer(row):
        circuit = c.circuit(row)
        for qubit in range(c.n):
            circuit.append(DAMPING, [qubit])
        circuit.save_probabilities([0])
        return AerSimulator(method="density_matrix").run(circuit, shots=1).result()

    forward = c.pennylane("forward")
    return {
        "`predict_proba`": Row(lambda: c.clf.predict_proba(c.X), *forward),
        "`loss_gradient`": Row(
            lambda: c.clf.loss_gradient(c.X, c.y), *c.pennylane("input gradient")
        ),
        "`with_noise`, then predict": Row(
            lambda: c.clf.with_noise(DAMPING).predict(c.X),
            "Aer's density matrix",
            lambda: by_sample(in_aer, c.X),
        ),
        "`with_preprocessing`, then predict": Row(
            lambda: c.clf.with_preprocessing(pca).predict(raw),
            "scikit-learn and PennyLane",
            lambda: timed(lambda: pca.transform(raw)) + forward[1](),
        ),
        "`Readout.linear`, then predict": Row(
            linear, "PennyLane", lambda: timed(lambda: head @ np.array(c.qnode(c.X, weights)))
        ),
        "`smooth`, then predict, 1/10": Row(
            lambda: ag.smooth(c.clf, BUDGET, draws=DRAWS).predict(c.tenth[0]),
            *c.pennylane("forward", DRAWS / 10),
        ),
    }


def imports(c):
    ansatz, weights, first = c.clf.ansatz, c.clf.weights, np.arange(min(len(c.X), 100))
    vqc = VQC(feature_map=c.encoding, ansatz=ansatz, optimizer=COBYLA(maxiter=1))
    vqc.fit(c.X[:2], np.array([0, 1]))
    kernel = FidelityStatevectorKernel(feature_map=c.encoding)
    qsvc = QSVC(quantum_kernel=kernel).fit(c.X[first], first % 3)
    network = EstimatorQNN(
        circuit=c.encoding.compose(ansatz),
        input_params=c.encoding.parameters,
        weight_params=ansatz.parameters,
        input_gradients=True,
    )
    hybrid = torch.nn.Sequential(TorchConnector(network), torch.nn.Linear(1, 2))
    module, tensor = ag.to_torch(c.clf), torch.tensor(weights, requires_grad=True)

    def backward(function, rows):
        function(torch.tensor(rows, dtype=torch.float32, requires_grad=True)).sum().backward()

    def from_pennylane():
        clf = ag.QuantumClassifier.from_pennylane(c.qnode, c.n, weights={"w": weights})
        return clf.loss_gradient(c.X, c.y)

    return {
        "`from_circuit`, then predict": Row(
            lambda: c.load.classifier().predict(c.X), *c.pennylane("forward")
        ),
        "`from_qiskit_ml(VQC)`, then predict": Row(
            lambda: ag.QuantumClassifier.from_qiskit_ml(vqc).predict(c.X),
            "the VQC",
            lambda: by_sample(lambda row: vqc.predict(row[None]), c.X),
        ),
        "`from_qiskit_ml(QSVC)`, then predict": Row(
            lambda: ag.QuantumClassifier.from_qiskit_ml(qsvc).predict(c.X),
            "the QSVC",
            lambda: timed(lambda: qsvc.predict(c.X)),
        ),
        "`from_pennylane`, then gradients": Row(from_pennylane, *c.pennylane("input gradient")),
        "`from_torch`, then gradients": Row(
            lambda: ag.from_torch(hybrid).loss_gradient(c.X, c.y),
            "TorchConnector",
            lambda: by_sample(lambda row: backward(hybrid, row[None]), c.X, 1),
        ),
        "`to_torch`, forward and backward": Row(
            lambda: backward(module, c.X),
            "PennyLane in PyTorch",
            lambda: timed(lambda: backward(lambda X: c.qnode(X, tensor)[0], c.X)),
        ),
    }


def defences(c):
    scaling, epoch = workloads.reuploading(c.n, 2).classifier(), {"epochs": 1, "batch_size": 16}
    robust = partial(c.channel, objective="robust", budget=BUDGET)

    def helstrom():
        states = np.array([c.state(row).data for row in c.X])
        return np.linalg.eigh(states.T * (2 * c.y - 1) @ states.conj())

    return {
        "`train`, one epoch": Row(
            lambda: ag.train(c.clf, c.X, c.y, **epoch, **QUIET), *c.pennylane("epoch")
        ),
        "`train(certified_budget=)`, one epoch": Row(
            lambda: ag.train(scaling, c.X, c.y, certified_budget=BUDGET, **epoch, **QUIET)
        ),
        "`RobustQuantumClassifier`, one epoch": Row(
            lambda: ag.RobustQuantumClassifier(c.clf, **epoch).fit(c.X, c.y)
        ),
        "`AlphaGammaChannel`": Row(c.channel, "Statevector and eigh", lambda: timed(helstrom)),
        "`AlphaGammaChannel(bases=1)`": Row(partial(c.channel, bases=1)),
        '`AlphaGammaChannel(objective="robust")`': Row(robust),
        '`AlphaGammaChannel(objective="robust", bases=4)`': Row(partial(robust, bases=4)),
        "`defend`": Row(lambda: ag.defend(c.clf, c.X, c.y, BUDGET, **QUIET)),
    }


def attacks_and_proofs(c):
    clf, smoothed = c.protected, ag.smooth(c.clf, BUDGET)
    counts = np.random.default_rng(0).multinomial(SHOTS, clf.predict_proba(c.X))
    limits = {"bounds": (0, np.pi / 2), "scale": np.linspace(0, 1, c.n)}

    def infidelity(row):
        low, high = np.sort(c.state(row).evolve(c.ansatz).probabilities([0]))
        return minimize_scalar(lambda mu: high / (1 + mu) + low / (1 - mu), bounds=(0, 1))

    return {
        "`fgsm`": Row(lambda: ag.fgsm(clf, c.X, c.y, BUDGET), *c.pennylane("input gradient")),
        "`pgd`": Row(lambda: ag.pgd(clf, c.X, c.y, BUDGET)),
        '`certify(metric="infidelity")`': Row(
            lambda: ag.certify(c.clf, c.X, c.y, metric="infidelity"),
            "Statevector and SciPy",
            lambda: by_sample(infidelity, c.X),
        ),
        '`certify(metric="linf", work=0)`': Row(
            lambda: ag.certify(clf, c.X, c.y, metric="linf", work=0)
        ),
        '`certify(metric="linf", bounds=, scale=)`, 1/10': Row(
            lambda: ag.certify(clf, *c.tenth, metric="linf", **limits, **QUIET)
        ),
        "`certify(smoothed, draws=1024)`, 1/10": Row(
            lambda: ag.certify(smoothed, *c.tenth, metric="l2", draws=DRAWS, **QUIET),
            *c.pennylane("forward", DRAWS / 10),
        ),
        "`verify`, 1/10": Row(lambda: ag.verify(clf, *c.tenth, BUDGET, **QUIET)),
        "`certify_counts`": Row(
            lambda: ag.certify_counts(counts, metric="trace"),
            "SciPy's binomtest",
            lambda: by_sample(lambda row: binomtest(row[0], SHOTS).proportion_ci(0.999), counts),
        ),
        "`trace_distance_bound`": Row(lambda: ag.trace_distance_bound(c.clf, c.X, BUDGET)),
        "`worst_trace_distance`": Row(lambda: ag.worst_trace_distance(c.clf, BUDGET, **limits)),
    }


def privacy(c):
    noise = random_quantum_channel(2 ** (c.n // 3), seed=0)

    def spectrum():
        half = Operator(c.ansatz).data[::2]
        return np.linalg.eigvalsh(half.conj().T @ half)

    def contraction():
        dim = 2**noise.num_qubits
        floor = cp.Variable((dim, dim), hermitian=True)
        constraint = Choi(noise).data >> cp.kron(np.eye(dim), floor)
        cp.Problem(cp.Maximize(cp.real(cp.trace(floor))), [constraint]).solve("SCS")

    peer = "Operator and eigvalsh", lambda: timed(spectrum)
    return {
        "`characterize`": Row(lambda: ag.characterize(c.clf.with_noise(DAMPING)), *peer),
        "`privacy_loss`": Row(lambda: ag.privacy_loss(c.clf.with_noise(DAMPING), 0.1), *peer),
        "`calibrate_noise`": Row(lambda: ag.calibrate_noise(c.clf, 0.5, 0.1)),
        "`characterize_noise`": Row(
            lambda: ag.characterize_noise(noise, c.clf.readout),
            "SCS, for the upper bound alone",
            lambda: timed(contraction),
        ),
    }


def devices(c):
    backend = GenericBackendV2(c.n, coupling_map=CouplingMap.from_line(c.n), seed=0)
    deployment, X = ag.deploy(c.clf, backend), c.tenth[0]
    result = SamplerV2(seed=0).run(deployment.pubs(X, shots=SHOTS, seed=0)).result()
    (bits,) = result[0].data.values()
    whole = c.encoding.compose(c.ansatz).measure_all(inplace=False)

    def in_aer(simulator, circuit):
        binds = dict(zip(circuit.parameters, X[:FEW].T, strict=True))
        run = partial(simulator.run, circuit, shots=SHOTS, parameter_binds=[binds])
        return timed(lambda: run().result()) * len(X) / FEW

    return {
        "`sample`, 1/10": Row(
            lambda: ag.sample(c.clf, X, shots=SHOTS, seed=0),
            "Aer",
            lambda: in_aer(AerSimulator(), whole),
        ),
        "`to_aer`": Row(lambda: ag.to_aer(c.clf.with_noise(DAMPING), X[0])),
        "`deploy`": Row(
            lambda: ag.deploy(c.clf, backend),
            "one transpile",
            lambda: timed(lambda: transpile(whole, backend, seed_transpiler=0)),
        ),
        "`Deployment.pubs`": Row(lambda: deployment.pubs(c.X, shots=SHOTS)),
        "`Deployment.counts`, 1/10": Row(
            lambda: deployment.counts(result),
            "BitArray.get_counts",
            lambda: by_sample(bits.get_counts, range(bits.shape[0])),
        ),
        "`Deployment.classifier`, predict, 1/10": Row(
            lambda: deployment.classifier.predict(X),
            "Aer with the device's noise",
            lambda: in_aer(AerSimulator.from_backend(backend), deployment.circuit),
        ),
        "`Deployment.shots_needed`, 1/10": Row(lambda: deployment.shots_needed(X)),
    }


def reports(c):
    results, folder = {}, tempfile.TemporaryDirectory()
    makers = {
        "report": lambda: ag.audit(c.clf, c.X, c.y, budget=BUDGET, work=0, **QUIET),
        "table": lambda: ag.sweep(c.clf, c.X, c.y, **QUIET),
    }

    def make(name):
        results[name] = makers[name]()

    def made(name):
        if name not in results:
            make(name)
        return results[name]

    def drawn(plot, name):
        canvas = Figure()
        plot(made(name), ax=canvas.subplots())
        canvas.draw_without_rendering()

    def file(name):
        return Path(folder.name, name)

    ag.save(c.protected, file("saved"))
    plots = ag.plot_accuracy, ag.plot_radii, ag.plot_examples, ag.plot_features
    return {
        "`audit(work=0)`": Row(partial(make, "report")),
        "`AuditReport.to_html`": Row(lambda: made("report").to_html(file("page.html"))),
        **{f"`{plot.__name__}`": Row(partial(drawn, plot, "report")) for plot in plots},
        "`sweep`": Row(partial(make, "table")),
        "`plot_sweep`": Row(partial(drawn, ag.plot_sweep, "table")),
        "`save`": Row(lambda: ag.save(c.protected, file("saved"))),
        "`load`": Row(lambda: ag.load(file("saved"))),
    }


GROUPS = prediction, imports, defences, attacks_and_proofs, privacy, devices, reports


def figure(value):
    return np.format_float_positional(value, 2, fractional=False, trim="-")


def cell(row):
    ours = timed(row.job)
    time = f"{figure(1e3 * ours)} ms" if ours < 1 else f"{figure(ours)} s"
    return f"{time}, {figure(row.peer_time() / ours)}×" if row.peer else time


def main(sizes, groups):
    table = {}
    for size in sizes:
        case = Case(*SIZES[size])
        for group in groups:
            for name, row in group(case).items():
                if size == sizes[0]:
                    # The first call loads libraries and kernels.
                    row.job()
                table.setdefault(name, [name, row.peer or "none"]).append(cell(row))
                print(size, name, table[name][-1], file=sys.stderr)
    columns = ["{}: {} qubits, {} samples".format(size, *SIZES[size]) for size in sizes]
    for line in (["function", "peer", *columns], ["---"] * (2 + len(sizes)), *table.values()):
        print("|", " | ".join(line), "|")
    print("\nEach cell has our time, and the peer's time over ours.")


if __name__ == "__main__":
    by_name = {group.__name__: group for group in GROUPS}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=list(SIZES))
    parser.add_argument("--groups", nargs="+", choices=by_name, default=list(by_name))
    chosen = parser.parse_args()
    main(chosen.sizes, [by_name[name] for name in chosen.groups])
