"""The cost of a 20 × 20 sweep, against one synthesis with its certification."""

import numpy as np
from timing import report, seconds

import qiskit_alphagamma as ag


def problem(encoding, num_samples, num_classes=2):
    """A classifier with random weights, and noisy clusters to fit on and to test on."""
    rng, width = np.random.default_rng(0), encoding.num_qubits
    ansatz = ag.strongly_entangling_layers(width, 2)
    readout = ag.Readout.qubits(range((num_classes - 1).bit_length()), num_classes)
    weights = rng.uniform(0, 2 * np.pi, ansatz.num_parameters)
    y = np.arange(2 * num_samples) % num_classes
    X = rng.normal(size=(num_classes, encoding.num_parameters))[y]
    X += rng.normal(scale=0.7, size=X.shape)
    clf = ag.QuantumClassifier(encoding, ansatz, weights, readout=readout)
    return clf, (X[:num_samples], y[:num_samples]), (X[num_samples:], y[num_samples:])


def compare(name, clf, fitting, held_out, **options):
    def one_cell():
        channel = ag.AlphaGammaChannel(clf, *fitting, alpha=0.8, gamma=0.05, **options)
        ag.certify(clf.with_noise(channel), *held_out, metric="trace")

    def grid():
        ag.sweep(clf, *fitting, held_out=held_out, progress=False, **options)

    one_cell(), grid()
    one, whole = seconds(one_cell), seconds(grid)
    detail = f"{1e3 * whole:.1f} ms against {1e3 * one:.1f} ms"
    report(f"sweep / one cell: {name}", whole / one, at_most=5, detail=detail)


def main():
    compare("2 qubits, 50 samples", *problem(ag.amplitude_encoding(3), 50))
    compare("3 qubits, 400 samples", *problem(ag.amplitude_encoding(8), 400))
    compare("3 qubits, 50,000 samples", *problem(ag.amplitude_encoding(8), 50_000))
    compare("3 qubits, margin", *problem(ag.amplitude_encoding(8), 400), objective="margin")
    compare("6 qubits, 10 classes", *problem(ag.amplitude_encoding(64), 900, 10))
    compare("14 qubits, 100 samples", *problem(ag.angle_encoding(14), 100))


if __name__ == "__main__":
    main()
