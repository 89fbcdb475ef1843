"""CPU seconds of `sample` on a fake device, against running the circuit of `to_aer` in Aer.

Usage: python examples/benchmarks/device.py
"""

import gc
import time

import numpy as np
from qiskit.circuit.library import real_amplitudes, zz_feature_map
from qiskit_aer import AerSimulator
from qiskit_ibm_runtime.fake_provider import FakeGuadalupeV2

import qiskit_alphagamma as ag

BACKEND = FakeGuadalupeV2()
#: Qubits, the place of a fitted channel, inputs and shots.
CASES = [
    (4, "post", 5, 1000),
    (8, "post", 1, 1000),
    (8, "pre", 1, 1000),
    (12, None, 1, 200),
    (12, None, 1, 1000),
    (12, "post", 1, 50),
    (12, "pre", 1, 50),
]


def workload(num_qubits, order):
    rng, ansatz = np.random.default_rng(0), real_amplitudes(num_qubits, reps=3)
    encoding = zz_feature_map(num_qubits, reps=2, entanglement="linear")
    clf = ag.QuantumClassifier(encoding, ansatz, rng.normal(size=ansatz.num_parameters))
    X, y = rng.uniform(size=(20, num_qubits)), np.arange(20) % 2
    if order:
        clf = clf.with_noise(ag.AlphaGammaChannel(clf, X, y, alpha=0.8, gamma=0.1, order=order))
    return clf, X


def with_sample(clf, X, shots):
    ag.sample(clf, X, shots=shots, seed=0, backend=BACKEND)


def with_aer(clf, X, shots):
    for x in X:
        circuit, noise_model = ag.to_aer(clf, x, backend=BACKEND)
        AerSimulator(noise_model=noise_model).run(circuit, shots=shots).result()


def seconds(run, *arguments):
    gc.collect()
    start = time.process_time()
    run(*arguments)
    return time.process_time() - start


def main():
    with_sample(*workload(8, None), 10)
    print("| qubits | channel | inputs | shots | `sample` | Aer | ratio |")
    print("|---|---|---|---|---|---|---|")
    for num_qubits, order, count, shots in CASES:
        clf, X = workload(num_qubits, order)
        ours, aer = (seconds(run, clf, X[:count], shots) for run in (with_sample, with_aer))
        times = f"{ours:.2f} s | {aer:.1f} s | {aer / ours:.0f}×"
        print(f"| {num_qubits} | {order or 'none'} | {count} | {shots} | {times} |", flush=True)


if __name__ == "__main__":
    main()
