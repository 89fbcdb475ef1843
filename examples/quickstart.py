"""The whole job on handwritten digits: train, attack, defend, prove, and run the defence in Aer."""

import numpy as np
from qiskit import transpile
from qiskit.circuit.library import real_amplitudes
from qiskit_aer import AerSimulator
from qiskit_aer.noise import NoiseModel
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

import qiskit_alphagamma as ag

ALPHA, GAMMA, SHOTS = 0.8, 0.1, 4000
THREAT = {"budget": 4, "bounds": (0, 16)}

# The middle 8 × 4 pixels of each 3 and 5 are the amplitudes of 5 qubits.
digits = load_digits()
rows = np.isin(digits.target, [3, 5])
X, X_test, y, y_test = train_test_split(
    digits.images[rows, :, 2:6], digits.target[rows], stratify=digits.target[rows], random_state=0
)
clf = ag.train(ag.QuantumClassifier(ag.amplitude_encoding(32), real_amplitudes(5)), X, y)

paper = ag.AlphaGammaChannel(clf, X, y, alpha=ALPHA, gamma=GAMMA)
channel = ag.AlphaGammaChannel(clf, X, y, alpha=ALPHA, gamma=GAMMA, objective="robust", **THREAT)
defended = clf.with_noise(channel)
classifiers = {
    "undefended": clf,
    # Depolarizing with probability 1 − α has the same α and γ as the channels.
    "depolarizing noise": clf.with_noise(ag.DepolarizingChannel(1 - ALPHA, clf.num_qubits)),
    "the paper's channel": clf.with_noise(paper),
    "the robust channel": defended,
}

print(f"Accuracy on {len(y_test)} held-out images of 3 and 5.")
print(f"The attacker may change every pixel by {THREAT['budget']} of its 16 grey levels.\n")
print(f"{'':<20}{'clean':>6}{'attacked':>10}{'proved':>8}")
for name, model in classifiers.items():
    attacked = ag.pgd(model, X_test, y_test, **THREAT).accuracy
    proved = ag.verify(model, X_test, y_test, **THREAT).robust.mean()
    print(f"{name:<20}{model.score(X_test, y_test):>6.0%}{attacked:>10.0%}{proved:>8.0%}")
print("\nNo attack within that budget can push an accuracy below the proved one.")

# The channel is a QuantumError, which Aer applies wherever its marker stands.
noise_model = NoiseModel()
noise_model.add_all_qubit_quantum_error(channel, channel.label)
circuit = clf.encoding.assign_parameters(X_test[0].ravel())
circuit.compose(clf.ansatz.assign_parameters(clf.weights), inplace=True)
circuit.append(channel.marker(), circuit.qubits)
circuit.measure_all()
simulator = AerSimulator(noise_model=noise_model, seed_simulator=0)
counts = simulator.run(transpile(circuit, simulator), shots=SHOTS).result().get_counts()

# The class is read from qubit 0, the last bit: 0 for a 3, and 1 for a 5.
fives = sum(count for bits, count in counts.items() if bits[-1] == "1")
print(f"\nOne image of a {y_test[0]}, through the robust channel in Aer's NoiseModel:")
print(f"{fives / SHOTS:.0%} of {SHOTS} shots say 5, for an exact probability of", end=" ")
print(f"{defended.predict_proba(X_test)[0, 1]:.0%}.")
