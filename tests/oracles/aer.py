"""Exact and sampled results from Aer."""

import numpy as np
from qiskit_aer import AerSimulator
from scipy.stats import binom


def final_state(circuit, noise_model=None, qubits=None, **options):
    """The density matrix of `qubits` at the end of an unmeasured circuit."""
    circuit = circuit.copy()
    circuit.save_density_matrix(qubits)
    simulator = AerSimulator(method="density_matrix", noise_model=noise_model, **options)
    return simulator.run(circuit, shots=1).result().data()["density_matrix"].data


def exact_outcomes(circuit, noise_model=None):
    """The distribution of a circuit's classical bits, without any readout error."""
    unmeasured, measured = circuit.copy_empty_like(), {}
    for item in circuit.data:
        if item.name == "measure":
            measured[circuit.find_bit(item.clbits[0]).index] = item.qubits[0]
        else:
            unmeasured.append(item)
    unmeasured.save_probabilities([measured[bit] for bit in sorted(measured)])
    simulator = AerSimulator(method="density_matrix", noise_model=noise_model)
    return simulator.run(unmeasured, shots=1).result().data()["probabilities"]


def count_array(counts, size):
    """Counts by bit string, as an array by outcome."""
    array = np.zeros(size, int)
    for bits, count in counts.items():
        array[int(bits, 2)] = count
    return array


def assert_drawn_from(counts, probabilities):
    """Each count lies inside all but 1e-6 of its binomial distribution."""
    counts = np.asarray(counts)
    shots = counts.sum(axis=-1, keepdims=True)
    low, high = binom.interval(1 - 1e-6, shots, np.clip(probabilities, 0, 1))
    assert np.all((low <= counts) & (counts <= high)), (counts / shots, probabilities)
