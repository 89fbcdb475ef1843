"""The whole job on Iris: train, fit the optimal channel, run it in Aer, attack and certify."""

import numpy as np

import qiskit_alphagamma as ag

ALPHA, GAMMA, BUDGET, SHOTS = 0.7, 0.15, 0.1, 1000

X_train, X_test, y_train, y_test = ag.datasets.load_iris("amplitude")
clf = ag.QuantumClassifier(ag.amplitude_encoding(3), ag.strongly_entangling_layers(2, layers=2))
clf = ag.train(clf, X_train, y_train, epochs=100, batch_size=30, learning_rate=0.05, seed=0)

channel = ag.AlphaGammaChannel(clf, X_train, y_train, alpha=ALPHA, gamma=GAMMA)
classifiers = {
    "no noise": clf,
    # Depolarizing with probability 1 − α has the same α and γ as the channel.
    "depolarizing": clf.with_noise(ag.DepolarizingChannel(1 - ALPHA, clf.num_qubits)),
    "optimal channel": clf.with_noise(channel),
}

# The attack moves features and the certificates measure states, so convert the budget.
reach = ag.trace_distance_bound(clf, X_test, BUDGET, norm="linf")

print(channel)
print(f"\nAccuracy on {len(y_test)} held-out samples. FGSM moves each feature by up to {BUDGET},")
print(f"which moves a state by a trace distance of at most {reach.max():.3f}.\n")
print(f"{'':<16}{'clean':>7}{'in Aer':>8}{'FGSM':>7}{'certified':>11}{'by Eq. 25':>11}{'ε':>7}")
for name, noisy in classifiers.items():
    counts = ag.sample(noisy, X_test, shots=SHOTS, seed=0)
    in_aer = np.mean(noisy.classes[counts.argmax(axis=1)] == y_test)
    attacked = ag.fgsm(noisy, X_test, y_test, BUDGET).accuracy
    best, paper = (
        np.mean(ag.certify(noisy, X_test, y_test, metric="trace", method=method).radius > reach)
        for method in ("best", "paper")
    )
    epsilon = ag.privacy_loss(noisy, reach.max()).epsilon
    print(
        f"{name:<16}{noisy.score(X_test, y_test):>7.2f}{in_aer:>8.2f}{attacked:>7.2f}"
        f"{best:>11.2f}{paper:>11.2f}{epsilon:>7.2f}"
    )
