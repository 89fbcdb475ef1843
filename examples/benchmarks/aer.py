"""A synthesized channel in Aer, beside the same channel as `QuantumError(Kraus(choi))`."""

import resource
import subprocess
import sys

import numpy as np
from qiskit import QuantumCircuit
from qiskit.quantum_info import Choi, Kraus
from qiskit_aer import AerSimulator
from qiskit_aer.noise import QuantumError
from timing import report, seconds

import qiskit_alphagamma as ag

SHOTS = 1000


def workload(num_qubits, num_samples):
    """A classifier, a channel fitted to it, and one of the fitting inputs."""
    rng = np.random.default_rng(0)
    ansatz = ag.strongly_entangling_layers(num_qubits, layers=2)
    weights = rng.uniform(0, 2 * np.pi, ansatz.num_parameters)
    clf = ag.QuantumClassifier(ag.angle_encoding(num_qubits), ansatz, weights)
    X, y = rng.uniform(0, np.pi, (num_samples, num_qubits)), np.arange(num_samples) % 2
    return clf, ag.AlphaGammaChannel(clf, X, y, alpha=0.7, gamma=0.15), X[0]


def checked(zeros, noisy, x):
    """Stop the benchmark if a count of class 0 is five standard errors off."""
    expected = noisy.predict_proba(x)[0, 0]
    if abs(zeros / SHOTS - expected) > 5 * np.sqrt(expected * (1 - expected) / SHOTS):
        raise RuntimeError(f"{zeros} of {SHOTS} shots, where the probability is {expected}")


def run_sample(noisy, x):
    checked(ag.sample(noisy, x, shots=SHOTS, seed=0)[0, 0], noisy, x)


def run_circuit(circuit, noise_model, noisy, x):
    job = AerSimulator(noise_model=noise_model).run(circuit, shots=SHOTS, seed_simulator=0)
    checked(job.result().get_counts()["0"], noisy, x)


def five_qubits():
    clf, channel, x = workload(5, 64)
    noisy, choi = clf.with_noise(channel), Choi(channel)

    def run_error(error):
        circuit = QuantumCircuit(5, 1)
        circuit.compose(clf.encoding.assign_parameters(x), inplace=True)
        circuit.compose(clf.ansatz.assign_parameters(clf.weights), inplace=True)
        circuit.append(error, circuit.qubits)
        circuit.measure(0, 0)
        run_circuit(circuit, None, noisy, x)

    kraus = seconds(lambda: run_error(QuantumError(Kraus(choi))))
    jobs = {
        "sample": lambda: run_sample(noisy, x),
        "to_aer and run": lambda: run_circuit(*ag.to_aer(noisy, x), noisy, x),
    }
    for name, job in jobs.items():
        ours = seconds(job)
        detail = f"{ours:.3f} s against {kraus:.1f} s"
        report(f"Aer, 5 qubits: Kraus error / {name}", kraus / ours, at_least=50, detail=detail)
    direct = seconds(lambda: run_error(channel))
    detail = f"{direct:.1f} s against {kraus:.1f} s"
    report("Aer, 5 qubits: Kraus error / circuit.append", kraus / direct, at_least=2, detail=detail)


def twelve_qubits():
    """Aer allocates outside Python, so the figure is this whole process's peak."""
    clf, channel, x = workload(12, 16)
    noisy = clf.with_noise(channel)
    time = seconds(lambda: run_circuit(*ag.to_aer(noisy, x), noisy, x), min_runs=1)
    unit = 1 if sys.platform == "darwin" else 1024
    peak = unit * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    report("Aer, 12 qubits, 16 samples: peak GB", peak / 1e9, at_most=1, detail=f"{time:.1f} s")


def main():
    subprocess.run([sys.executable, __file__, "twelve"], check=True)
    five_qubits()


if __name__ == "__main__":
    if sys.argv[1:] == ["twelve"]:
        twelve_qubits()
    else:
        main()
