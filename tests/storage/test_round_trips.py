import json
import subprocess
import sys
import tracemalloc
import zipfile
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from qiskit import QuantumCircuit, qpy
from qiskit.quantum_info import Choi, Kraus, Statevector, SuperOp
from qiskit_aer import noise as aer
from qiskit_machine_learning.circuit.library import raw_feature_vector

import qiskit_alphagamma as ag
from tests.oracles.aer import exact_outcomes, final_state
from tests.oracles.circuits import random_reuploading
from tests.storage import cases
from tests.storage.cases import inputs


@pytest.fixture(scope="module")
def again(tmp_path_factory):
    path = tmp_path_factory.mktemp("files") / "model.ag"

    def saved_and_loaded(obj):
        ag.save(obj, path)
        return ag.load(path)

    return saved_and_loaded


def assert_identical(loaded, clf):
    X = inputs(clf)
    assert loaded.predict_proba(X).tobytes() == clf.predict_proba(X).tobytes()
    assert loaded.predict(X).tolist() == clf.predict(X).tolist()


def test_a_new_process_gives_the_same_bits(tmp_path):
    for name, clf in cases.classifiers().items():
        ag.save(clf, tmp_path / f"{name}.ag")
        np.save(tmp_path / f"{name}.npy", inputs(clf))
    code = (
        "import pathlib, numpy as np, qiskit_alphagamma as ag\n"
        "for path in pathlib.Path().glob('*.ag'):\n"
        "    np.save(f'{path.stem}.out', ag.load(path).predict_proba(np.load(f'{path.stem}.npy')))"
    )
    subprocess.run(
        [sys.executable, "-W", "error::UserWarning", "-c", code], cwd=tmp_path, check=True
    )
    for name, clf in cases.classifiers().items():
        found = np.load(tmp_path / f"{name}.out.npy")
        np.testing.assert_array_equal(found, clf.predict_proba(inputs(clf)), name)


def test_all_that_describes_a_classifier_comes_back(again):
    def described(clf):
        noise = [(type(each.noise), each.order, each.qubits) for each in clf.noise]
        readout = clf.readout.indices, clf.readout.basis, clf.readout.width
        return repr(clf), clf.input_params, clf.weight_params, clf.physical_qubits, readout, noise

    for clf in cases.classifiers().values():
        loaded = again(clf)
        assert described(loaded) == described(clf)
        assert_identical(again(loaded), clf)


@pytest.mark.parametrize("name", ["odd_gates", "by_hand", "on_device", "post", "choi", "stacked"])
def test_aer_gives_the_same_probabilities(again, name):
    clf = cases.classifiers()[name]
    X = inputs(clf, 1)
    before, after = (exact_outcomes(*ag.to_aer(each, X[0])) for each in (clf, again(clf)))
    np.testing.assert_allclose(after, before, rtol=0, atol=1e-12)
    counts = [ag.sample(each, X, shots=200, seed=0) for each in (clf, again(clf))]
    np.testing.assert_array_equal(*counts)


@settings(max_examples=10)
@given(st.integers(0, 2**32))
def test_random_circuits(again, seed):
    rng = np.random.default_rng(seed)
    clf = ag.QuantumClassifier.from_circuit(
        *random_reuploading(rng, 3), rng.normal(size=4), evolution="exact"
    )
    assert_identical(again(clf), clf)


def test_an_untrained_classifier_trains_as_before_and_keeps_its_columns(again):
    clf = ag.QuantumClassifier(raw_feature_vector(4), ag.strongly_entangling_layers(2, 2))
    loaded = again(clf)
    assert loaded.weights is None
    X = pd.DataFrame(inputs(clf), columns=list("abcd"))
    trained = [ag.train(each, X, cases.LABELS, epochs=1) for each in (loaded, clf)]
    assert_identical(*trained)
    with pytest.raises(ValueError, match="was trained on"):
        again(trained[0]).predict(X[list("dcba")])


def test_loaded_circuits_work_in_qiskit_and_keep_the_order_of_parameters(again):
    clf = cases.plain()
    loaded = again(clf)
    parts = loaded.encoding, loaded.ansatz, loaded.weights
    assert_identical(ag.QuantumClassifier(*parts, classes=loaded.classes), clf)
    assert Statevector(loaded.encoding.assign_parameters([3, 0, 4])).equiv([0.6, 0, 0.8, 0])
    odd = cases.classifiers()["odd_gates"]
    bound = [c.encoding.assign_parameters([0.2, 0.5]) for c in (odd, again(odd))]
    assert Statevector(bound[0]).equiv(Statevector(bound[1]))


@pytest.mark.parametrize("key", ["turn", "matrix_only", "cry"])
def test_a_noise_model_still_finds_gates_by_label_or_name(again, key):
    clf, model = cases.classifiers()["odd_gates"], aer.NoiseModel()
    model.add_all_qubit_quantum_error(aer.depolarizing_error(0.3, 2), key)
    assert_identical(again(clf).with_noise(model), clf.with_noise(model))


def test_a_devices_delays_still_relax(again):
    model = cases.classifiers()["on_device"].noise[0].noise
    loaded = again(model)
    assert loaded == model
    circuit = QuantumCircuit(3)
    circuit.x(2)
    circuit.delay(100, 2, unit="us")
    before, after = (final_state(circuit, each, [2]) for each in (model, loaded))
    assert before[0, 0].real > 0.1
    np.testing.assert_allclose(after, before, rtol=0, atol=1e-12)


def test_a_custom_noise_pass_is_refused_not_dropped(again):
    model = aer.NoiseModel()
    model._custom_noise_passes.append(aer.LocalNoisePass(lambda operation, qubits: None))
    with pytest.raises(ValueError, match="custom noise pass"):
        again(model)


@pytest.mark.parametrize("name", ["post", "pre", "margin", "on_part", "choi", "stacked"])
def test_a_channel_alone_fires_at_the_markers_of_the_original(again, name):
    channel = cases.classifiers()[name].noise[0].noise
    loaded = again(channel)
    public = [{k: v for k, v in vars(c).items() if k[0] != "_"} for c in (loaded, channel)]
    assert (type(loaded), public[0], loaded) == (type(channel), public[1], channel)
    np.testing.assert_array_equal(Choi(loaded).data, Choi(channel).data)
    circuit, model = QuantumCircuit(channel.num_qubits), aer.NoiseModel()
    circuit.ry(0.7, 0)
    state = Statevector(circuit).to_operator().data
    circuit.append(channel.marker(), circuit.qubits)
    model.add_all_qubit_quantum_error(loaded, loaded.label)
    expected = SuperOp(Choi(channel)).data @ state.ravel("F")
    np.testing.assert_allclose(final_state(circuit, model).ravel("F"), expected, atol=1e-9)


def test_errors_of_unusual_form_keep_their_action(again):
    two_sided = Kraus(([np.eye(2) * 2], [np.eye(2) / 2]))
    for error in cases.odd_error(), two_sided:
        np.testing.assert_allclose(SuperOp(again(error)).data, SuperOp(error).data, atol=1e-14)


def test_a_formula_that_qpy_would_not_read_back_is_refused_on_saving(tmp_path, monkeypatch):
    monkeypatch.setattr(qpy, "load", Mock(side_effect=qpy.QpyError("malformed expression")))
    with pytest.raises(ValueError, match="QPY cannot read back"):
        ag.save(cases.odd_gates(), tmp_path / "model.ag")


def peak_memory(call):
    tracemalloc.start()
    try:
        return call(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_a_large_basis_is_stored_once_and_not_copied(tmp_path, rng):
    clf, path = ag.QuantumClassifier(None, QuantumCircuit(16)), tmp_path / "wide.ag"
    X = rng.normal(size=(128, 2**16))
    X /= np.linalg.norm(X, axis=1, keepdims=True)
    channel = ag.AlphaGammaChannel(clf, X, np.arange(128) % 2, alpha=0.9, gamma=0.05)
    robust = clf.with_noise(channel).with_noise(channel)
    assert peak_memory(lambda: ag.save(robust, path))[1] < 0.6 * X.nbytes
    assert X.nbytes < path.stat().st_size < 1.1 * X.nbytes
    loaded, peak = peak_memory(lambda: ag.load(path))
    assert peak < 1.2 * X.nbytes
    assert loaded.noise[0].noise is loaded.noise[1].noise
    with zipfile.ZipFile(path) as archive:
        assert "basis" in json.loads(archive.read("manifest.json"))["noise"][0]["measurement"]
