"""The public face of a classifier."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter
from qiskit_aer.noise import NoiseModel

from .classifiers.base import Classifier, wrong_kind
from .classifiers.labels import check_classes
from .classifiers.model import Model
from .classifiers.noise import AttachedNoise, attach
from .classifiers.readout import Readout
from .classifiers.specification import Specification, check_weights
from .encodings.encoding import Encoding
from .importers.circuits import join_circuits, split_circuit
from .operators.arrays import Array, Qubits, frozen

if TYPE_CHECKING:
    from .one_vs_one import OneVsOneClassifier


@dataclass(frozen=True, eq=False, init=False, repr=False)
class QuantumClassifier(Classifier):
    """An encoding, an ansatz and a readout, with any noise attached. It is immutable.

    Class k has the probability ``Tr[Π_k U ρ(x) U†]``, computed exactly.

    Args:
        encoding: A circuit whose ``parameters`` are the features, in that order. None where the
            inputs are states: arrays (N, d) or (N, d, d), or lists of ``Statevector`` or
            ``DensityMatrix``.
        ansatz: A circuit whose ``parameters`` are the weights, in that order.
        weights: Their values. Without them the classifier can only be trained.
        readout: How a measurement becomes a class; qubit 0 by default.
        classes: The label of each class; by default the labels trained on, or 0, 1, ….
        evolution: ``"exact"`` or ``"synthesized"``. It is needed for a ``PauliEvolutionGate``
            that ``Statevector`` applies exactly, and transpiling turns into other Trotter steps.
    """

    _specification: Specification
    _model: Model

    def __init__(
        self,
        encoding: QuantumCircuit | Encoding | None,
        ansatz: QuantumCircuit | None = None,
        weights: Any = None,
        *,
        readout: Readout | None = None,
        classes: Sequence[Any] | None = None,
        evolution: str | None = None,
    ) -> None:
        self._set(join_circuits(encoding, ansatz, weights, readout, evolution), classes)

    def _set(
        self, specification: Specification, classes: Any = None, model: Model | None = None
    ) -> None:
        if classes is not None:
            labels = check_classes(classes, specification.readout.num_classes)
            specification = replace(specification, classes=labels)
        compiled = specification.compile() if model is None else specification.update(model)
        self.__dict__.update(_specification=specification, _model=compiled)

    @classmethod
    def from_circuit(
        cls,
        circuit: QuantumCircuit,
        input_params: Sequence[Parameter | str],
        weight_params: Sequence[Parameter | str],
        weights: Any,
        *,
        readout: Readout | None = None,
        classes: Sequence[Any] | None = None,
        evolution: str | None = None,
    ) -> QuantumClassifier:
        """A classifier from one circuit, which may re-upload its features.

        Args:
            circuit: It may be transpiled, and may hold errors, resets, measurements, and gates
                that depend on those.
            input_params: The parameters, or their names, in the order of the features. With none,
                the inputs are states.
            weight_params: The other parameters, in the order of ``weights``.
            weights: Their values, or None to train them.
            readout: Its qubits are numbered as before transpiling. By default it reads the qubit
                that is measured into the first classical bit that no condition reads, or else
                qubit 0.
            classes: The label of each class.
            evolution: As for the constructor.

        Raises:
            ValueError: For an instruction that cannot be simulated exactly, named in the message.
        """
        specification = split_circuit(
            circuit, input_params, weight_params, weights, readout, evolution
        )
        return from_specification(specification, classes)

    @classmethod
    def from_qiskit_ml(cls, model: Any) -> QuantumClassifier | OneVsOneClassifier:
        """A classifier that equals a trained model of qiskit-machine-learning, labels included.

        Args:
            model: A ``VQC``, or a ``NeuralNetworkClassifier`` over a sampler or estimator network.
                Or a ``QSVC``, ``PegasosQSVC`` or scikit-learn ``SVC`` over a fidelity kernel, which
                with more than two classes gives a `OneVsOneClassifier`. Or a ``Pipeline`` that ends
                in one of these, whose other steps go to `with_preprocessing`.

        Raises:
            ValueError: Where the result differs from ``model`` on probe inputs, with the cause.
        """
        from .importers.kernels import import_kernel_model, is_kernel_model
        from .importers.qiskit_ml import import_model
        from .one_vs_one import OneVsOneClassifier

        if hasattr(model, "named_steps"):
            last = cls.from_qiskit_ml(model[-1])
            return last.with_preprocessing(model[:-1]) if len(model) > 1 else last
        if not is_kernel_model(model):
            return from_specification(import_model(model))
        specification, classes, scales = import_kernel_model(model)
        clf = from_specification(specification)
        if len(classes) == 2:
            return clf
        return OneVsOneClassifier(clf, classes, scales, model.decision_function_shape)

    @classmethod
    def from_pennylane(
        cls,
        qnode: Any,
        num_features: int,
        *,
        weights: Mapping[str, Any],
        inputs: str = "inputs",
        head: Any = None,
        bias: Any = None,
        classes: Sequence[Any] | None = None,
    ) -> QuantumClassifier:
        """A classifier that equals a trained PennyLane QNode, with its wire i as qubit i.

        One expectation gives class 1 where it is positive. Of several, or of probabilities, the
        largest wins.

        Args:
            qnode: It returns one ``qml.probs``, or one or more ``qml.expval``.
            num_features: The length of a sample.
            weights: The value of each other argument, by name. Floats stay trainable, flattened in
                this order, unless the QNode needs them as numbers, as in a matrix.
            inputs: The name of the argument that takes a sample, or a batch of them.
            head: A matrix (classes, outputs) that follows the QNode, as in `Readout.linear`.
            bias: What is then added to each score.
            classes: The label of each class.

        Raises:
            ValueError: For a step that cannot be followed, or where the result differs from
                ``qnode`` on probe inputs, with the cause.
        """
        from .importers.pennylane.qnode import import_qnode

        specification = import_qnode(qnode, num_features, weights, inputs, head, bias)
        return from_specification(specification, classes)

    @property
    def encoding(self) -> QuantumCircuit | None:
        """A copy of the encoding. With re-uploading, it runs to the last gate with a feature."""
        encoding, sums = self._specification.encoding, self._specification.sums
        if encoding.circuit is None:
            return None
        circuit = encoding.circuit.copy()
        return circuit if sums is None else sums.written_into(circuit, encoding.features)

    @property
    def ansatz(self) -> QuantumCircuit:
        """A copy of the gates that follow the encoding."""
        return self._specification.ansatz.copy()

    @property
    def input_params(self) -> tuple[Parameter, ...]:
        """The parameter of each feature."""
        return (self._specification.sums or self._specification.encoding).features

    @property
    def weight_params(self) -> tuple[Parameter, ...]:
        """The parameter of each weight."""
        return self._specification.weight_params

    @property
    def weights(self) -> Array | None:
        """The weights, read-only; None before training."""
        weights = self._specification.weights
        return None if weights is None else frozen(weights)

    @property
    def readout(self) -> Readout:
        """The measurement, without noise."""
        return self._specification.readout

    @property
    def classes(self) -> Array:
        """The label of each column of `predict_proba`."""
        classes = self._specification.classes
        return frozen(np.arange(self.num_classes) if classes is None else classes)

    @property
    def noise(self) -> tuple[AttachedNoise, ...]:
        """What `with_noise` attached, oldest first."""
        return self._specification.noise

    @property
    def physical_qubits(self) -> Qubits:
        """The wire of each qubit in the circuit that it was imported from."""
        return self._specification.physical_qubits

    @property
    def num_qubits(self) -> int:
        """The width of the simulated register."""
        return self._model.num_qubits

    @property
    def num_classes(self) -> int:
        """The number of the readout's classes."""
        return self._model.num_classes

    @property
    def num_features(self) -> int | None:
        """The width of X, before any preprocessing; None where the inputs are states."""
        return self._model.num_features

    @property
    def _scorer(self) -> Model:
        return model_of(self)

    def decision_function(self, X: Any) -> Array:
        """The scores of the readout, in the units of its observables or of the imported model.

        Of two classes, it is the second's score less the first's, shape (N,). Of more, it is each
        score less their mean, shape (N, K).
        """
        return self.readout.scores_of(self.predict_proba(X))

    def with_noise(
        self,
        noise: Any,
        *,
        order: str | None = None,
        qubits: Sequence[int] | None = None,
        ideal_gates: Sequence[str] = (),
    ) -> QuantumClassifier:
        """This classifier with more noise. At the same place, it acts after earlier noise.

        Args:
            noise: An `AlphaGammaChannel`, which knows its order and qubits; a ``QuantumError`` or
                Qiskit channel; a ``ReadoutError``; or a ``NoiseModel``, whose errors follow the
                gates as they stand, those of the encoding too.
            order: ``"post"``, the default, is after the ansatz. ``"pre"`` is before it.
            qubits: Where the noise acts: all qubits by default, or all measured ones for a
                ``ReadoutError``. One-qubit noise acts on each of them.
            ideal_gates: For a ``NoiseModel``, the names or labels of gates that run without error
                although translating them to its basis would add some.

        Raises:
            ValueError: For noise that does not fit or would have no effect, and for such gates
                unless they are in ``ideal_gates``.
        """
        attached = attach(noise, order, qubits, self.num_qubits, self.readout, ideal_gates)
        if attached.order == "pre":
            self._model.require_input_state('Noise with order="pre"')
        own, names = self._specification.feature_names, getattr(noise, "feature_names", None)
        if own and names and own != names:
            raise ValueError(
                f"noise was fitted on the columns {list(names)}, but the classifier takes "
                f"{list(own)}. Fit a channel to this classifier."
            )
        specification = replace(
            self._specification, noise=(*self.noise, attached), feature_names=own or names
        )
        if not isinstance(noise, NoiseModel):
            return from_specification(specification, model=self._model)
        specification.require_coverage()
        return from_specification(specification)

    def without_noise(self) -> QuantumClassifier:
        """This classifier with no noise attached."""
        specification = replace(self._specification, noise=())
        return from_specification(
            specification, model=None if self._specification.devices() else self._model
        )

    def with_preprocessing(self, transformer: Any) -> QuantumClassifier:
        """This classifier behind ``transformer``, so that it takes raw inputs, images too.

        Budgets, bounds and radii are then in the raw features. The transformer is copied as
        numbers, and training leaves it as it is. `encoding` and `input_params` stay the circuit's.

        Args:
            transformer: A fitted scikit-learn transformer or pipeline that is affine (scalers, PCA,
                selection, ``ColumnTransformer``), clips, or normalises just before amplitudes.

        Raises:
            ValueError: For a step that cannot be followed, named in the message.
        """
        from .importers.transformers import with_transformer

        self._model.require_features("with_preprocessing")
        specification = with_transformer(self._specification, transformer)
        model = replace(self._model, encoding=specification.encoding)
        return from_specification(specification, model=None if specification.devices() else model)

    def with_weights(self, weights: Any) -> QuantumClassifier:
        """This classifier with other weights."""
        return updated(self, weights=check_weights(weights, len(self.weight_params)))

    def __repr__(self) -> str:
        inputs = "states" if self.num_features is None else f"{self.num_features} features"
        state = "untrained " * (self.weights is None)
        return (
            f"<{state}QuantumClassifier: {inputs}, {self.num_qubits} qubits, "
            f"{len(self.weight_params)} weights, classes {self.classes.tolist()}, "
            f"noise {[type(each.noise).__name__ for each in self.noise]}>"
        )


def from_specification(
    specification: Specification, classes: Any = None, model: Model | None = None
) -> QuantumClassifier:
    """A classifier, which reuses the compiled circuits of `model` if given."""
    clf = object.__new__(QuantumClassifier)
    clf._set(specification, classes, model)
    return clf


def specification_of(clf: Any) -> Specification:
    if not isinstance(clf, QuantumClassifier):
        raise wrong_kind(clf)
    return clf._specification


def updated(clf: QuantumClassifier, **changes: Any) -> QuantumClassifier:
    """`clf` with other weights, classes or feature names."""
    return from_specification(replace(specification_of(clf), **changes), model=clf._model)


def model_of(clf: Any) -> Model:
    """The numerical side of a classifier that has weights."""
    specification = specification_of(clf)
    if specification.weights is None:
        raise ValueError(
            f"The classifier's {len(specification.weight_params)} weight parameters are unbound. "
            "Train it with train, or pass weights."
        )
    model: Model = clf._model
    return model
