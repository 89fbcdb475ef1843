"""Imports are compared with the source model, one input at a time unless a test says otherwise."""

from types import SimpleNamespace
from unittest.mock import Mock

import numpy as np
import pytest
from qiskit import ClassicalRegister, QuantumCircuit, generate_preset_pass_manager
from qiskit.circuit import Parameter, ParameterVector
from qiskit.circuit.library import efficient_su2, zz_feature_map
from qiskit.primitives import BackendEstimatorV2, StatevectorEstimator, StatevectorSampler
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit.quantum_info import Pauli, SparsePauliOp
from qiskit_aer import AerSimulator
from qiskit_aer.noise import NoiseModel, ReadoutError
from qiskit_aer.primitives import EstimatorV2, SamplerV2
from qiskit_machine_learning.algorithms import VQC, NeuralNetworkClassifier, NeuralNetworkRegressor
from qiskit_machine_learning.circuit.library import raw_feature_vector
from qiskit_machine_learning.neural_networks import EstimatorQNN, SamplerQNN
from qiskit_machine_learning.optimizers import COBYLA, OptimizerResult
from qiskit_machine_learning.primitives import QMLSampler

from qiskit_alphagamma import QuantumClassifier
from tests.oracles.circuits import finite_differences

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
imported = QuantumClassifier.from_qiskit_ml


def random_weights(fun, x0, jac=None, bounds=None):
    """An optimizer that takes no time."""
    result = OptimizerResult()
    result.x = np.random.default_rng(1).uniform(-3, 3, len(x0))
    return result


def samples(model, count=8):
    return np.random.default_rng(2).uniform(0.05, 0.95, (count, model.neural_network.num_inputs))


def fitted(model, labels=(0, 1)):
    return model.fit(samples(model, len(labels)), np.array(labels))


def parts(num_qubits=3):
    return zz_feature_map(num_qubits, reps=1), efficient_su2(num_qubits, reps=1)


def vqc(labels=(0, 1), **options):
    circuits = dict(zip(("feature_map", "ansatz"), parts(), strict=True))
    return fitted(VQC(**circuits | {"optimizer": random_weights} | options), labels)


def over(network, circuit=None, labels=(0, 1), one_hot=False, **options):
    """A classifier over `network`. Parameters named x… are the inputs, unless options say."""
    circuit = QuantumCircuit.compose(*parts()) if circuit is None else circuit
    inputs = [p for p in circuit.parameters if p.name[0] == "x"]
    weights = [p for p in circuit.parameters if p.name[0] != "x"]
    qnn = network(circuit=circuit, **{"input_params": inputs, "weight_params": weights} | options)
    return fitted(NeuralNetworkClassifier(qnn, one_hot=one_hot, optimizer=random_weights), labels)


def over_sampler(circuit=None, **options):
    # Each bit matters, and in its own way.
    options = {"interpret": lambda b: int(b % 3 == 1), "output_shape": 2} | options
    return over(SamplerQNN, circuit, **options)


def one_by_one(method, X):
    return np.array([np.squeeze(method(row[None])) for row in X])


def assert_imports(model, to_probabilities=np.asarray):
    clf, X = imported(model), samples(model)
    expected = to_probabilities(one_by_one(model.predict_proba, X))
    np.testing.assert_allclose(clf.predict_proba(X), expected, rtol=0, atol=1e-9)
    assert np.ptp(expected, axis=0).max() > 0.01
    assert clf.predict(X).tolist() == one_by_one(model.predict, X).tolist()
    return clf


def by_sign(norm=1):
    return lambda values: np.column_stack([1 - values / norm, 1 + values / norm]) / 2


def transpiler(layout, width=5):
    backend = GenericBackendV2(width, coupling_map=[[i, i + 1] for i in range(width - 1)], seed=0)
    return generate_preset_pass_manager(1, backend, initial_layout=layout, seed_transpiler=0)


@pytest.mark.parametrize("labels", [(1, 0), (-1, 1), (7, 3), ("sick", "fit"), (True, False)])
def test_a_vqc_keeps_its_labels(labels):
    clf = assert_imports(vqc(labels))
    assert clf.classes.tolist() == sorted(labels)
    assert clf.readout.indices == (0,)


def test_a_vqc_that_was_really_trained_scores_the_same():
    X, y = np.random.default_rng(0).uniform(size=(6, 2)), np.array(["a", "b"] * 3)
    model = VQC(feature_map=zz_feature_map(2), optimizer=COBYLA(maxiter=10)).fit(X, y)
    assert assert_imports(model).score(X, y) == model.score(X, y)


def test_one_hot_targets_become_column_numbers():
    model = vqc(np.eye(2))
    X = samples(model)
    assert imported(model).predict(X).tolist() == model.predict(X).argmax(axis=1).tolist()


@pytest.mark.parametrize(("outputs", "reached"), [(None, 2), (3, 3)])
def test_three_classes_of_a_vqc_are_a_remainder_and_one_may_be_unreachable(outputs, reached):
    model = vqc(("a", "b", "c"), output_shape=outputs)
    assert np.count_nonzero(assert_imports(model).predict_proba(samples(model))[0]) == reached


def test_a_sampler_network_with_string_labels_or_without_interpret():
    assert assert_imports(over_sampler(labels=("b", "a"))).classes.tolist() == ["a", "b"]
    assert assert_imports(over(SamplerQNN)).num_classes == 8
    assert_imports(over_sampler(interpret=lambda b: (b >> 2,)))


def test_parameters_are_bound_as_listed_not_as_sorted():
    x = [Parameter("x[1]"), Parameter("x[10]"), Parameter("x[2]")]
    w, theta = ParameterVector("w", 2), ParameterVector("θ", 11)
    circuit = QuantumCircuit(2)
    for i, parameter in enumerate([*x, *theta, *w]):
        circuit.r(parameter, i, i % 2)
        circuit.cx(i % 2, 1 - i % 2)
    assert_imports(over_sampler(circuit, input_params=x, weight_params=[*theta[::-1], *w]))


def test_amplitude_encoding_imports_and_gains_gradients():
    model = vqc(feature_map=raw_feature_vector(8))
    assert_gradient(assert_imports(model), model)


def assert_gradient(clf, model):
    X = samples(model, 1)
    expected = finite_differences(lambda x: -np.log(model.predict_proba(x)[0, 1]), X)
    np.testing.assert_allclose(clf.loss_gradient(X, [1])[0], expected, atol=1e-5)
    assert abs(expected).max() > 0.01


def test_a_wrapped_circuit_that_reuploads_through_nonlinear_angles():
    x, t = ParameterVector("x", 2), ParameterVector("t", 3)
    inner = QuantumCircuit(2)
    inner.ry(x[0] * t[0] + x[1], 0)
    inner.rx(t[1] * x[1].arccos(), 1)
    inner.cry(t[2], 0, 1)
    inner.rx(x[0], 0)
    circuit = QuantumCircuit(2)
    circuit.append(inner.to_instruction(), [1, 0])
    assert_imports(over_sampler(circuit))


def measured(pairs, *registers):
    circuit = QuantumCircuit.compose(*parts())
    for name, size in registers:
        circuit.add_register(ClassicalRegister(size, name))
    circuit.measure(*zip(*pairs, strict=True))
    return circuit


@pytest.mark.parametrize(
    "circuit",
    [
        measured([(2, 0), (0, 1)], ("meas", 2)),
        measured([(2, 1), (1, 2)], ("meas", 3)),
        measured([(0, 0), (2, 1), (1, 2)], ("other", 1), ("meas", 2)),
    ],
    ids=["partly", "with a gap", "beside another register"],
)
@pytest.mark.parametrize("shots", [None, 2000])
def test_a_partly_measured_circuit(circuit, shots):
    model = over_sampler(circuit, sampler=QMLSampler(shots=shots, seed=0))
    X, tolerance = samples(model, 4), 0.05 if shots else 1e-9
    np.testing.assert_allclose(
        imported(model).predict_proba(X), model.predict_proba(X), rtol=0, atol=tolerance
    )


def test_a_register_not_named_meas_is_right_row_by_row_and_warned_of():
    model = over_sampler(measured([(2, 0), (0, 1), (1, 2)], ("a", 1), ("b", 2)))
    with pytest.warns(UserWarning, match="not named 'meas'") as caught:
        assert_imports(model)
    assert caught.pop(UserWarning).filename == __file__


@pytest.mark.parametrize(("layout", "width"), [([3, 0, 2], 5), ([2, 0, 1], 3)])
def test_a_transpiled_sampler_network_has_its_input_gradients(layout, width):
    model = over_sampler(pass_manager=transpiler(layout, width))
    assert model.neural_network.circuit.global_phase.parameters
    assert_gradient(assert_imports(model), model)


def test_a_device_too_wide_to_simulate_keeps_only_the_wires_in_use():
    exact = over_sampler()
    sampler = SamplerV2(seed=0, options={"backend_options": {"method": "matrix_product_state"}})
    circuit = transpiler([30, 31, 32], 40).run(QuantumCircuit.compose(*parts()))
    clf, X = imported(over_sampler(circuit, sampler=sampler)), samples(exact)
    assert sorted(clf.physical_qubits) == [30, 31, 32]
    np.testing.assert_allclose(clf.predict_proba(X), exact.predict_proba(X), rtol=0, atol=1e-9)


def test_a_vqc_that_applies_its_layout_twice_is_imported_as_trained_or_refused():
    linear = {"feature_map": zz_feature_map(3, reps=1, entanglement="linear")}
    with pytest.warns(UserWarning, match=r"layout \[2, 1, 0\] twice") as caught:
        assert_imports(vqc(pass_manager=transpiler([2, 1, 0]), **linear))
    assert caught.pop(UserWarning).filename == __file__
    assert_imports(vqc(pass_manager=transpiler([0, 1, 2]), **linear))
    with pytest.warns(UserWarning, match="twice"), pytest.raises(ValueError, match="every input"):
        imported(vqc(pass_manager=transpiler([4, 3, 2]), **linear))


@pytest.mark.parametrize(
    "observable",
    [
        None,
        Pauli("XIY"),
        SparsePauliOp(["ZIZ", "IZI", "III"], [2, -1, 0.3]),
        SparsePauliOp(["XIZ", "ZYI"], [0.3, 0.2]),
    ],
)
def test_one_expectation_becomes_two_probabilities_with_its_sign(observable):
    norm = 1 if observable is None else np.linalg.norm(observable.to_matrix(), 2)
    model = over(EstimatorQNN, labels=(1, -1), observables=observable)
    assert assert_imports(model, by_sign(norm)).classes.tolist() == [-1, 1]


@pytest.mark.parametrize("paulis", [["IIZ", "IZI", "ZII"], ["XII", "ZII", "YIZ"]])
def test_several_expectations_keep_their_order(paulis):
    observables = [SparsePauliOp(pauli) for pauli in paulis]
    model = over(EstimatorQNN, labels=("a", "b", "c"), one_hot=True, observables=observables)
    X = 6 * samples(model, 20)
    clf = imported(model)
    assert np.array_equal(clf.predict_proba(X).argsort(), model.predict_proba(X).argsort())
    assert clf.predict(X).tolist() == model.predict(X).tolist()


@pytest.mark.parametrize("pauli", ["IZI", "XIY"])
def test_observables_that_are_a_povm_keep_their_probabilities(pauli):
    effects = [SparsePauliOp(["III", pauli], [0.5 + sign / 10, sign / 4]) for sign in (1, -1)]
    assert_imports(over(EstimatorQNN, observables=effects, one_hot=True))


@pytest.mark.parametrize(("layout", "width"), [([3, 0, 2], 5), ([2, 0, 1], 3)])
def test_a_transpiled_estimator_network_reads_the_wires_of_its_observable(layout, width):
    circuit = transpiler(layout, width).run(QuantumCircuit.compose(*parts()))
    for logical in ("IIZ", "IXI", "YIZ"):
        observable = SparsePauliOp(logical).apply_layout(circuit.layout)
        assert_imports(over(EstimatorQNN, circuit, observables=observable), by_sign())


def test_a_default_observable_that_ignores_the_layout_is_imported_as_trained():
    model = over(EstimatorQNN, pass_manager=transpiler([2, 3, 4]))
    with pytest.warns(UserWarning, match=r"ignores the layout.*ancillas \[0, 1\]"):
        assert_imports(model, by_sign())


@pytest.mark.parametrize(
    "sampler", [StatevectorSampler(seed=0), SamplerV2(default_shots=64, seed=0)]
)
def test_shot_noise_is_allowed_for_and_the_import_is_exact(sampler):
    exact = vqc()
    X = samples(exact)
    np.testing.assert_allclose(
        imported(vqc(sampler=sampler)).predict_proba(X), exact.predict_proba(X), rtol=0, atol=1e-9
    )


@pytest.mark.parametrize(
    "estimator",
    [
        StatevectorEstimator(seed=np.random.default_rng(0)),
        EstimatorV2(options={"run_options": {"seed_simulator": 0}}),
        BackendEstimatorV2(backend=AerSimulator(seed_simulator=0)),
    ],
)
def test_an_estimators_precision_is_allowed_for(estimator):
    options = {"observables": SparsePauliOp(["ZIZ", "IXI"], [20, 10]), "default_precision": 0.05}
    exact, noisy = over(EstimatorQNN, **options), over(EstimatorQNN, estimator=estimator, **options)
    X = samples(exact)
    expected = by_sign(30)(exact.predict_proba(X)[:, 0])
    np.testing.assert_allclose(imported(noisy).predict_proba(X), expected, rtol=0, atol=1e-9)


def test_a_noisy_primitive_is_a_mismatch_whose_remedy_works():
    noise = NoiseModel()
    noise.add_all_qubit_readout_error(ReadoutError([[0.6, 0.4], [0.05, 0.95]]))
    model = vqc(sampler=SamplerV2(seed=0, options={"backend_options": {"noise_model": noise}}))
    with pytest.raises(ValueError, match=r"differs.*takes 1024 shots.*noisy.*\.sampler to.*QMLSa"):
        imported(model)
    model.neural_network.sampler = QMLSampler()
    assert_imports(model)


def test_an_exact_network_that_changes_its_outputs_slightly_is_a_mismatch():
    class Shifted(EstimatorQNN):
        def _forward(self, input_data, weights):
            return super()._forward(input_data, weights) + 1e-6

    with pytest.raises(ValueError, match=r"differs.*is exact.*does more than run the circuit"):
        imported(over(Shifted))


def test_dropped_outcomes_are_explained():
    circuit = measured([(0, 0), (1, 1), (2, 2), (0, 3)], ("meas", 4))
    with pytest.raises(ValueError, match="do not sum to 1"):
        imported(over_sampler(circuit))


def test_no_job_is_sent_to_a_remote_device():
    model = vqc()
    remote = Mock(backend=lambda: SimpleNamespace(service="an account"))
    model.neural_network.sampler = remote
    with pytest.raises(ValueError, match=r"remote device.*QMLSampler"):
        imported(model)
    remote.run.assert_not_called()


def with_angle(angle):
    circuit = QuantumCircuit(1)
    circuit.ry(angle(Parameter("x")), 0)
    circuit.rx(Parameter("w"), 0)
    return circuit


def failing():
    model = vqc()
    model.neural_network.forward = Mock(side_effect=ValueError("too wide"))
    return model


REFUSALS = {
    "has not been fitted": lambda: VQC(feature_map=zz_feature_map(2)),
    "labels -1 and 1": lambda: over(EstimatorQNN, labels=("a", "b")),
    "8 outputs for the 2 labels": lambda: over(SamplerQNN, labels=("a", "b")),
    r"output shape \(1,\)": lambda: over_sampler(output_shape=1),
    r"interpret gives the values \[0, 1, 2\]": lambda: over_sampler(interpret=lambda b: b % 3),
    "undefined on the probe": lambda: over_sampler(with_angle(lambda x: (x - 500).log())),
    "fails on a probe input.*too wide": failing,
}


@pytest.mark.parametrize("cause", REFUSALS)
def test_a_refusal_names_its_cause(cause):
    with pytest.raises(ValueError, match=cause):
        imported(REFUSALS[cause]())


def test_other_objects_are_refused():
    network = vqc().neural_network
    for other in network, NeuralNetworkRegressor(network), None:
        with pytest.raises(TypeError, match=f"must be a VQC.*got {type(other).__name__}"):
            imported(other)
