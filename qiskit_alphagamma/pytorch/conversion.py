"""`to_torch` and `from_torch`, which load PyTorch when they are called."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from ..classifiers.base import Classifier, as_classifier

if TYPE_CHECKING:
    import torch

    from .network import TorchClassifier


def to_torch(clf: Classifier) -> torch.nn.Module:
    """A PyTorch module that gives the log-probabilities of ``clf``, in the order of its classes.

    It has first derivatives in its inputs. The weights of a `QuantumClassifier` are its parameter
    ``weight``, and its attribute ``classifier`` is ``clf`` with their current values. It computes
    in double precision on the CPU, and answers in the precision and on the device of its inputs.

    Args:
        clf: Any classifier that takes features, with any noise. An untrained one gets random
            weights from PyTorch's generator.
    """
    from .layers import ClassifierModule
    from .network import NetworkModule, TorchClassifier

    clf = as_classifier(clf)
    module = NetworkModule(clf) if isinstance(clf, TorchClassifier) else ClassifierModule(clf)
    return module.eval()


def from_torch(
    module: torch.nn.Module,
    *,
    input_shape: Sequence[int] | None = None,
    outputs: str | None = None,
    classes: Sequence[Any] | None = None,
) -> TorchClassifier:
    """A PyTorch network as a classifier to attack, smooth, defend and audit.

    It holds a copy in evaluation mode, whose ``TorchConnector`` layers run on this package's
    simulator. Each is compared with its source on probe inputs.

    Args:
        module: It takes a batch, and returns a row of scores for each sample. The largest wins.
        input_shape: The shape of one sample. By default, that of the first inputs.
        outputs: ``"logits"``, which log-probabilities also are, or ``"probabilities"``. By default
            they are probabilities if they are a distribution on trial inputs. A single logit gives
            class 1 where it is positive, and a single probability where it is above 1/2.
        classes: The label of each class; 0, 1, … by default.

    Raises:
        ValueError: Where a layer differs from its circuit, or the outputs are ambiguous.
    """
    import torch

    from .network import Network, TorchClassifier

    if not isinstance(module, torch.nn.Module):
        raise TypeError(f"module must be a torch.nn.Module, got {type(module).__name__}.")
    return TorchClassifier(Network(module, input_shape, outputs), classes)
