"""A network's outputs, read as class probabilities that keep a slope however confident it is.

An attack climbs by the gradient and the value of a lead. A softmax in single precision loses both
once the logits are 17 apart, and the network would then look robust.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import torch

from .layers import log_of

# Past this gap to the largest logit, where a probability is below 1e-6, it falls as 1/gap.
_WIDEST_GAP = 14.0


class Outputs(NamedTuple):
    """For each sample, the module's `scores`, and the `logits` of a last softmax or sigmoid."""

    scores: torch.Tensor
    logits: torch.Tensor | None


class _LastSquashing(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
    """Remembers what the last softmax or sigmoid took and gave."""

    taken: Any = None
    given: Any = None

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **kwargs or {})
        if args and getattr(func, "__name__", None) in ("softmax", "sigmoid"):
            # The copy shows whether the result is changed in place later on.
            self.taken, self.given = args[0], result.detach().clone()
        return result


def run(module: torch.nn.Module, samples: torch.Tensor) -> Outputs:
    with _LastSquashing() as last:
        scores, count = module(samples), len(samples)
    if not isinstance(scores, torch.Tensor):
        raise TypeError(f"module must return one tensor of scores, got {type(scores).__name__}.")
    if scores.ndim > 2 or (count > 1 and scores.shape[:1] != (count,)):
        raise ValueError(f"it gives the shape {tuple(scores.shape)} for {count} samples")
    is_squashed = last.given is not None and torch.equal(last.given.flatten(), scores.flatten())
    return Outputs(
        scores.reshape(count, -1), last.taken.reshape(count, -1) if is_squashed else None
    )


def kind_of(trial: Outputs, stated: str | None) -> str:
    """Either "logits", "probabilities", or "squashed" for probabilities whose logits are known."""
    scores = trial.scores
    if stated != "logits" and trial.logits is not None:
        return "squashed"
    if stated or not ((scores >= -1e-6) & (scores <= 1 + 1e-6)).all():
        return stated or "logits"
    if scores.shape[1] == 1:
        raise ValueError(
            "module has one output, and it lies in [0, 1] on trial inputs. Pass "
            'outputs="probabilities" if class 1 begins at 1/2, or outputs="logits" if at 0.'
        )
    return "probabilities" if (abs(scores.sum(dim=1) - 1) < 1e-5).all() else "logits"


def _for_each_class(outputs: Outputs, kind: str) -> torch.Tensor:
    values: Any = outputs.logits if kind == "squashed" else outputs.scores
    if values is None:
        raise ValueError('module ends in a softmax on some inputs only. Pass outputs="logits".')
    if values.shape[1] > 1:
        return values
    return torch.cat([1 - values if kind == "probabilities" else 0 * values, values], dim=1)


def probabilities_of(outputs: Outputs, kind: str) -> torch.Tensor:
    """In double precision."""
    values = _for_each_class(outputs, kind).double()
    if kind == "probabilities":
        return values
    gaps = (values.amax(dim=1, keepdim=True) - values).nan_to_num(torch.nan)
    return (-gaps.clamp_max(_WIDEST_GAP) - (gaps - _WIDEST_GAP).relu().log1p()).softmax(dim=1)


def log_probabilities_of(outputs: Outputs, kind: str) -> torch.Tensor:
    values = _for_each_class(outputs, kind)
    return log_of(values) if kind == "probabilities" else values.log_softmax(dim=1)
