"""Exact certification against one SDP for each state, and against plain prediction."""

import cvxpy as cp
import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit.library import real_amplitudes, zz_feature_map
from qiskit.quantum_info import Operator, Pauli
from timing import report, seconds

import qiskit_alphagamma as ag


def random_states(rng, count, dim):
    states = rng.normal(size=(count, 2 * dim)).view(complex)
    states /= np.sqrt(np.vecdot(states, states).real)[:, None]
    return states


def random_classifier(rng, encoding, ansatz):
    return ag.QuantumClassifier(encoding, ansatz, rng.uniform(-3, 3, ansatz.num_parameters))


def sdp_radii(states, lead_operator):
    """The SDP at its best: the form for pure states, compiled once and solved by SCS."""
    sigma = cp.Variable(lead_operator.shape, hermitian=True)
    rho, sign = cp.Parameter(lead_operator.shape, hermitian=True), cp.Parameter()
    lead = sign * cp.real(cp.trace(lead_operator @ sigma))
    constraints = [sigma >> 0, cp.real(cp.trace(sigma)) == 1, lead <= 0]
    problem = cp.Problem(cp.Maximize(cp.real(cp.trace(rho @ sigma))), constraints)
    for state in states:
        rho.value = np.outer(state, state.conj())
        sign.value = np.sign(np.vdot(state, lead_operator @ state).real)
        yield 1 - problem.solve(solver="SCS")


def against_sdp(rng, count=100):
    ansatz = ag.strongly_entangling_layers(4, layers=3)
    clf, states = random_classifier(rng, None, ansatz), random_states(rng, count, 16)
    unitary = Operator(ansatz.assign_parameters(clf.weights)).data
    lead_operator = unitary.conj().T @ Pauli("IIIZ").to_matrix() @ unitary
    result = ag.certify(clf, states, metric="infidelity")
    difference = abs(result.radius - list(sdp_radii(states, lead_operator))).max()
    theirs = seconds(lambda: list(sdp_radii(states, lead_operator)))
    ours = seconds(lambda: ag.certify(clf, states, metric="infidelity").counterexamples)
    detail = f"{1e3 * ours:.2f} ms against {theirs:.2f} s; radii agree to {difference:.0e}"
    name = f"4 qubits, {count} states, with counterexamples: SDP / ours"
    report(name, theirs / ours, at_least=200, detail=detail)


def against_prediction(rng, num_qubits=16, count=1000, rank=32):
    states = random_states(rng, count, 2**num_qubits)
    for num_classes in 2, 4:
        readout = ag.Readout.qubits([0, 1], num_classes)
        clf = ag.QuantumClassifier(None, QuantumCircuit(num_qubits), readout=readout)
        labels = np.arange(rank) % num_classes
        noisy = clf.with_noise(
            ag.AlphaGammaChannel(clf, states[:rank], labels, alpha=0.7, gamma=0.1)
        )
        predicting = seconds(lambda noisy=noisy: noisy.predict(states))
        for metric in "infidelity", "trace":
            ours = seconds(lambda noisy=noisy, m=metric: ag.certify(noisy, states, metric=m))
            name = f"{num_qubits} qubits, {num_classes} classes, {metric}: certify / predict"
            report(name, ours / predicting, at_most=3, detail=f"{ours:.2f} s for {count} states")


def against_attack(rng, count=300):
    """The first bound answers every budget at once, and should cost no more than one attack."""
    layers = ag.strongly_entangling_layers
    for name, encoding, ansatz in [
        ("amplitude, 3 qubits", ag.amplitude_encoding(8), layers(3, 40)),
        ("angle, 8 qubits", ag.angle_encoding(8), layers(8, 3)),
        ("ZZ map, 8 qubits", zz_feature_map(8, reps=2), real_amplitudes(8, reps=3)),
    ]:
        clf, X = random_classifier(rng, encoding, ansatz), rng.uniform(0, np.pi, (count, 8))
        y = clf.predict(X)
        budget = np.median(ag.certify(clf, X, metric="linf", work=0).radius)
        attacking = seconds(lambda a=(clf, X, y, budget): ag.pgd(*a))
        ours = seconds(lambda a=(clf, X, y): ag.certify(*a, metric="linf", work=0))
        detail = f"{1e3 * ours:.1f} ms for {count} samples"
        report(f"{name}, linf: certify / pgd", ours / attacking, at_most=1, detail=detail)


def main():
    rng = np.random.default_rng(0)
    against_sdp(rng)
    against_prediction(rng)
    against_attack(rng)


if __name__ == "__main__":
    main()
