"""Which qubit is read where a circuit was measured after transpiling."""

import numpy as np
import pytest
from qiskit import qasm3, transpile
from qiskit.providers.fake_provider import GenericBackendV2

import qiskit_alphagamma as ag

ENCODING, X = ag.angle_encoding(2), np.array([[0.3, 2.0], [2.5, 0.4]])
QUBIT_0 = np.sin(X[:, 0] / 2) ** 2


def placed(layout):
    return transpile(ENCODING, GenericBackendV2(8, seed=0), initial_layout=layout)


def ones(circuit, **options):
    clf = ag.QuantumClassifier.from_circuit(circuit, circuit.parameters, [], [], **options)
    return clf.predict_proba(X)[:, 1]


@pytest.mark.parametrize("layout", [[5, 7], [7, 5], [0, 3]])
def test_measuring_all_wires_reads_qubit_0(layout):
    np.testing.assert_allclose(ones(placed(layout).measure_all(inplace=False)), QUBIT_0)


@pytest.mark.parametrize(
    "circuit",
    [placed([3, 0]).measure_all(inplace=False), placed([7, 5]).measure_active(inplace=False)],
)
def test_a_first_bit_that_holds_another_qubit_is_refused(circuit):
    with pytest.raises(ValueError, match="holds qubit 1, and qubit 0 is on wire"):
        ones(circuit)
    np.testing.assert_allclose(ones(circuit, readout=ag.Readout.qubits([0])), QUBIT_0)


@pytest.mark.parametrize("is_measured", [False, True])
def test_an_idle_wire_is_not_read_where_the_layout_is_lost(is_measured):
    circuit = placed([5, 7]).measure_all(inplace=False) if is_measured else placed([5, 7])
    loaded = qasm3.loads(qasm3.dumps(circuit))
    with pytest.raises(ValueError, match=r"wire 0, which no gate touches.*\[5, 7\]"):
        ones(loaded)
    np.testing.assert_allclose(ones(loaded, readout=ag.Readout.qubits([5])), QUBIT_0)
