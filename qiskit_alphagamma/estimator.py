"""A scikit-learn estimator that trains a classifier and then fits its channel."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from qiskit import QuantumCircuit
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from .classifier import QuantumClassifier, specification_of, updated
from .classifiers.labels import check_classes
from .classifiers.library import strongly_entangling_layers
from .classifiers.readout import Readout
from .classifiers.sample_weights import sample_weights
from .defences.alpha_gamma import AlphaGammaChannel
from .defences.channel_choice import choose_channel
from .defences.channel_fitting import check_parameters
from .defences.training import train
from .encodings.amplitude import amplitude_encoding
from .inputs import ColumnNames, check_columns
from .operators.arrays import Array, winners

_CHANNEL_OPTIONS = "alpha", "gamma", "order", "qubits", "trace_radius", "bases", "class_weight"


class RobustQuantumClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Trains a quantum classifier, and then protects it with its optimal (α, γ) channel.

    A channel on the whole register replaces the trained decision by the best measurement for the
    training data. By default it does so only where that is more accurate there. Otherwise the
    channel meets α and γ on the measured qubits, and changes no label of ``trained_``.

    Args:
        classifier: A `QuantumClassifier` over features, which gets them unchanged. By default one
            is built for the data: the features are standardised, joined by a constant and
            amplitude encoded, and strongly entangling layers follow.
        alpha: See `AlphaGammaChannel`.
        gamma: See `AlphaGammaChannel`. At 0, each class keeps the floor that ``alpha`` gives it.
        order: See `AlphaGammaChannel`.
        qubits: See `AlphaGammaChannel`.
        objective: ``"auto"`` makes that choice, among the probability and the margin objective.
            One of `AlphaGammaChannel`'s is fitted whatever its accuracy.
        trace_radius: See `AlphaGammaChannel`.
        budget: The attacker's largest change of ``X``, in its units. With one, ``"auto"`` is the
            robust objective.
        norm: The norm of that change, ``"linf"`` or ``"l2"``.
        bases: See `AlphaGammaChannel`.
        layers: The depth of the default classifier's ansatz.
        epochs: See `train`. With 0, a classifier that has weights keeps them.
        batch_size: See `train`.
        learning_rate: See `train`.
        class_weight: ``"balanced"``, None or a factor for each label, in training and synthesis.
        random_state: Seeds the first weights and the order of samples.

    Attributes:
        classifier_: The trained classifier with its channel. Its inputs are ``encode(X)``.
        trained_: The same without the channel.
        channel_: The `AlphaGammaChannel`.
        scaler_: The default classifier's ``StandardScaler``; None with one of your own.
        classes_: The label of each column of `predict_proba`, in sorted order.
    """

    def __init__(
        self,
        classifier: QuantumClassifier | None = None,
        *,
        alpha: float = 0.9,
        gamma: float = 0.0,
        order: str = "post",
        qubits: Sequence[int] | None = None,
        objective: str = "auto",
        trace_radius: float | None = None,
        budget: float | None = None,
        norm: str = "linf",
        bases: int | None = None,
        layers: int = 2,
        epochs: int = 20,
        batch_size: int = 32,
        learning_rate: float = 0.05,
        class_weight: str | Mapping[Any, float] | None = "balanced",
        random_state: Any = 0,
    ) -> None:
        self.classifier = classifier
        self.alpha = alpha
        self.gamma = gamma
        self.order = order
        self.qubits = qubits
        self.objective = objective
        self.trace_radius = trace_radius
        self.budget = budget
        self.norm = norm
        self.bases = bases
        self.layers = layers
        self.epochs = epochs
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.class_weight = class_weight
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train on ``X`` and ``y``, and fit the channel to the same samples."""
        check_parameters(self.alpha, self.gamma)
        names = self._columns(X)
        X, y = validate_data(self, X, y, dtype=np.float64)
        check_classification_targets(y)
        classes, indices = np.unique(y, return_inverse=True)
        if len(classes) < 2:
            raise ValueError(f"y has only one class, {classes.tolist()}. Pass two or more.")
        shares = sample_weights(indices, classes, None, sample_weight)
        if self.classifier is None:
            scaler = StandardScaler().set_output(transform="default").fit(X, sample_weight=shares)
            clf = _default_classifier(X.shape[1] + 1, classes, self.layers)
        else:
            scaler, clf = None, updated(_labelled(self.classifier, classes), feature_names=names)
        inputs = _encoded(X, scaler)
        if clf.weight_params:
            clf = train(
                clf,
                inputs,
                y,
                epochs=self.epochs,
                batch_size=self.batch_size,
                learning_rate=self.learning_rate,
                seed=check_random_state(self.random_state).randint(2**31 - 1),
                progress=False,
                class_weight=self.class_weight,
                sample_weight=sample_weight,
            )
        options = {name: getattr(self, name) for name in _CHANNEL_OPTIONS}
        options |= {"sample_weight": sample_weight, "progress": False}
        if self.budget is not None:
            # The budget is on X, so it is standardised with X, and the constant cannot be moved.
            scale = None if scaler is None else np.append(1 / scaler.scale_, 0)
            options |= {"budget": self.budget, "norm": self.norm, "scale": scale}
        objective = self.objective
        if objective == "auto" and self.budget is not None:
            objective = "robust"
        if objective == "auto":
            self.channel_ = choose_channel(clf, inputs, y, **options)
        else:
            self.channel_ = AlphaGammaChannel(clf, inputs, y, objective=objective, **options)
        self.classes_, self.scaler_ = classes, scaler
        self.trained_, self.classifier_ = clf, clf.with_noise(self.channel_)
        return self

    def _columns(self, X: Any) -> ColumnNames:
        """The features' names. scikit-learn checks those of `fit`, but not a given classifier's."""
        if not isinstance(self.classifier, QuantumClassifier):
            return None
        fitted = specification_of(self.classifier).feature_names
        return check_columns(X, self.classifier.num_features, fitted)

    def encode(self, X: Any) -> Array:
        """``X`` as ``classifier_`` takes it, for attacks and certificates."""
        check_is_fitted(self, "classifier_")
        self._columns(X)
        return _encoded(validate_data(self, X, dtype=np.float64, reset=False), self.scaler_)

    def to_classifier(self) -> QuantumClassifier:
        """The fitted estimator as a classifier that takes ``X`` itself, with the scaler inside.

        Every function that takes a classifier calls this on an estimator.
        """
        check_is_fitted(self, "classifier_")
        clf = self.classifier_
        if self.scaler_ is not None:
            steps = self.scaler_, FunctionTransformer(_with_constant)
            clf = clf.with_preprocessing(make_pipeline(*steps))
        names = getattr(self, "feature_names_in_", None)
        return clf if names is None else updated(clf, feature_names=tuple(names))

    def predict_proba(self, X: Any) -> Array:
        """The exact class probabilities under the channel, in the order of ``classes_``."""
        inputs = self.encode(X)
        return self.classifier_.predict_proba(inputs)[:, np.argsort(self.classifier_.classes)]

    def predict(self, X: Any) -> Array:
        """The label of each sample's most likely class."""
        indices = winners(self.predict_proba(X))
        return self.classes_[indices]


def _encoded(X: Array, scaler: Any) -> Array:
    return X if scaler is None else _with_constant(scaler.transform(X))


def _with_constant(X: Array) -> Array:
    # Amplitudes lose a vector's length and sign. A constant as long as a typical one keeps both.
    return np.pad(X, ((0, 0), (0, 1)), constant_values=np.sqrt(X.shape[1]))


def _default_classifier(num_inputs: int, classes: Array, layers: int) -> QuantumClassifier:
    loader, measured = amplitude_encoding(num_inputs), (len(classes) - 1).bit_length()
    width = max(loader.num_qubits, measured)
    return QuantumClassifier(
        QuantumCircuit(width).compose(loader, range(loader.num_qubits)),
        strongly_entangling_layers(width, layers),
        readout=Readout.qubits(range(measured), len(classes)),
        classes=classes.tolist(),
    )


def _labelled(clf: Any, classes: Array) -> QuantumClassifier:
    if not isinstance(clf, QuantumClassifier) or clf.num_features is None:
        raise TypeError(f"classifier must be a QuantumClassifier over features, got {clf!r}.")
    if specification_of(clf).classes is not None:
        return clf
    return updated(clf, classes=check_classes(classes.tolist(), clf.num_classes))
