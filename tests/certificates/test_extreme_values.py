"""Certificates where numbers overflow or underflow."""

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter

import qiskit_alphagamma as ag


def test_bounds_that_are_tiny_in_units_of_the_scale_still_hold_another_label():
    circuit = QuantumCircuit(1)
    circuit.ry(Parameter("x"), 0)
    clf, threat = ag.QuantumClassifier(circuit), {"bounds": (0, 2), "scale": 1e170}
    assert clf.predict([[0.5], [2]]).tolist() == [0, 1]
    with np.errstate(over="ignore"):
        assert not ag.verify(clf, [[0.5]], [0], 1e-169, norm="l2", **threat).robust


def test_such_bounds_leave_amplitudes_a_finite_radius():
    clf = ag.QuantumClassifier(ag.amplitude_encoding(2))
    found = ag.certify(clf, [[0.9, 0.1]], metric="l2", bounds=(0, 1), scale=1e170, work=0)
    assert found.radius * 1e170 == pytest.approx([0.8 / np.sqrt(2)])


@pytest.mark.parametrize("norm", ["linf", "l2"])
def test_a_search_stops_short_of_an_angle_that_overflows(norm):
    # The label never changes, so the attack goes ever further out.
    x, circuit = Parameter("x"), QuantumCircuit(2)
    circuit.ry(x.exp(), 1)
    circuit.cry(1.0, 1, 0)
    circuit.cry(2.0, 0, 1)
    clf = ag.QuantumClassifier(circuit)
    found = ag.certify(clf, [[0.3]], metric=norm, work=100)
    assert found.radius > 0
    assert found.upper == np.inf
    with np.errstate(over="ignore"):
        assert not ag.pgd(clf, [[0.3]], [0], 1e4, norm=norm).success
