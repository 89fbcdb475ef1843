"""Every use of a private name of a model of qiskit-machine-learning, or of an SVC.

test_qiskit_ml.py and test_kernels.py read each.
"""

from typing import Any


def target_labels(model: Any) -> list[Any] | None:
    """The labels that a qiskit-machine-learning classifier encoded, or None if it encoded none."""
    encoder = model._target_encoder
    labels = getattr(encoder, "categories_", [getattr(encoder, "classes_", None)])[0]
    return None if labels is None else list(labels.tolist())


def svc_training_inputs(model: Any) -> Any:
    """What an SVC was fitted on. With a callable kernel, its `support_vectors_` are empty."""
    return model._BaseLibSVM__Xfit


def pegasos_solution(model: Any) -> tuple[list[Any], list[int], float, list[Any]]:
    """Support vectors, their coefficients, the offset, and the labels of a decision ≤ 0 and > 0."""
    coefficients = [n * model._label_map[model._y_train[i]] for i, n in model._alphas.items()]
    vectors = [model._x_train[i] for i in model._alphas]
    offset = model._kernel_offset * sum(coefficients)
    return vectors, coefficients, offset, [model._label_neg, model._label_pos]


def kernel_shots(kernel: Any) -> tuple[Any, int | None]:
    """The sampler of a fidelity kernel, if it has one, and the shots that it asks for, if any."""
    fidelity: Any = getattr(kernel, "fidelity", None)
    if not hasattr(fidelity, "_sampler"):
        return None, getattr(kernel, "_shots", None)
    return fidelity._sampler, fidelity._default_options.get("shots")
