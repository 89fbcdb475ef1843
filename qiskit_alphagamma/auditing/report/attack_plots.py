"""Plots of what an audit's attack did: its examples, and the features that it leans on."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from ...arguments import check_integer
from ...defences.candidates import UNCHANGED
from ...operators.arrays import Array
from .plots import VERBATIM, given_or_new, selected, wrapped
from .text import printable

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from .report import AuditReport

_MAX_COLUMNS, _MAX_BARS = 5, 12


def plot_examples(
    report: AuditReport,
    *,
    defence: str = UNCHANGED,
    count: int = 5,
    image_shape: tuple[int, ...] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Show held-out samples that were right, and that the attack broke at the headline budget.

    Images are drawn before and after, over their change. Of other inputs, the features that the
    attack leans on most are listed. The classes take turns.

    Args:
        report: From :func:`audit`.
        defence: The row that was attacked.
        count: The most samples to show.
        image_shape: Draws flat rows of features as images of this shape.
        ax: Where to draw; by default a new figure.

    Returns:
        The axes.

    Raises:
        ValueError: Where the metric is one of states, which has no attack.
    """
    clean, attacked, reliance = _attack_of(report, defence)
    shape, result = _image_shape(report, image_shape), report.defences[defence]
    broken = np.flatnonzero(result.correct & ~result.attacked[report.headline_index])
    turns = [np.sum(report.labels[broken[:i]] == report.labels[b]) for i, b in enumerate(broken)]
    rows = broken[np.argsort(turns, kind="stable")][: check_integer("count", count, 1)]
    ax = given_or_new(ax)
    ax.set_title(f"Samples broken at {report.budget:g}: {printable(defence)}", **VERBATIM)
    if not len(rows):
        ax.set_axis_off()
        ax.text(0.5, 0.5, "The attack broke no sample.", ha="center", transform=ax.transAxes)
        return ax
    assert result.adversarial_labels is not None
    predicted = result.adversarial_labels[rows].tolist()
    names = [
        f"{wrapped(str(old), 12)}\n→ {'no label' if old == new else wrapped(str(new), 12)}"
        for old, new in zip(report.labels[rows].tolist(), predicted, strict=True)
    ]
    if shape:
        _draw_images(ax, clean[rows], attacked[rows], shape, names)
    else:
        columns = np.sort(np.argsort(-reliance, kind="stable")[:_MAX_COLUMNS])
        cells = np.ix_(rows, columns)
        _draw_values(ax, clean[cells], attacked[cells], names, _feature_names(report, columns))
    ax.tick_params(length=0, labelsize="small")
    ax.spines[:].set_visible(False)
    return ax


def plot_features(
    report: AuditReport,
    *,
    defence: str = UNCHANGED,
    image_shape: tuple[int, ...] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Plot each feature's share in the lead that the attack takes, to first order.

    Images get a heat map, and other inputs a bar for each of the twelve largest shares.

    Args:
        report: From :func:`audit`.
        defence: The row that was attacked.
        image_shape: Draws flat rows of features as images of this shape.
        ax: Where to draw; by default a new figure.

    Returns:
        The axes.

    Raises:
        ValueError: Where the metric is one of states, which has no attack.
    """
    shares, label = 100 * _attack_of(report, defence)[2], "share of the attack's effect, in %"
    shape, ax = _image_shape(report, image_shape), given_or_new(ax)
    if shape:
        heat = _channels_last(shares[None], shape)[0].sum(axis=-1)
        ax.figure.colorbar(ax.imshow(heat, cmap="viridis", vmin=0), ax=ax, label=label)
        ax.set(xticks=[], yticks=[])
    else:
        columns = np.argsort(-shares, kind="stable")[:_MAX_BARS]
        ax.barh(range(len(columns)), shares[columns], color="#0072B2")
        ax.set_yticks(range(len(columns)), _feature_names(report, columns), **VERBATIM)
        ax.set(xlabel=label, ylim=(len(columns) - 0.5, -0.5))
    ax.set_title(f"What the attack leans on: {printable(defence)}", **VERBATIM)
    return ax


def _attack_of(report: AuditReport, defence: str) -> tuple[Array, Array, Array]:
    """The clean and the attacked rows, and each feature's share."""
    (result,) = selected(report, [defence])
    if report.inputs is None or result.adversarial is None or result.reliance is None:
        raise ValueError(
            f"The audit's metric is {report.metric!r}, so it attacked no features. Audit with "
            'metric="linf" or "l2".'
        )
    return report.inputs.reshape(result.adversarial.shape), result.adversarial, result.reliance


def _image_shape(report: AuditReport, given: tuple[int, ...] | None) -> tuple[int, ...] | None:
    own = () if report.inputs is None else report.inputs.shape[1:]
    if given is None:
        return own if len(own) in (2, 3) else None
    if np.ndim(given) != 1 or len(given) not in (2, 3) or math.prod(given) != math.prod(own):
        raise ValueError(
            f"image_shape={given!r} must be a height and a width, with any channels, that hold "
            f"the {math.prod(own)} features."
        )
    return tuple(given)


def _feature_names(report: AuditReport, columns: Array) -> list[str]:
    names = report.feature_names
    return [wrapped(names[j], 16) if names else f"feature {j}" for j in columns]


def _channels_last(rows: Array, shape: tuple[int, ...]) -> Array:
    """Images (N, H, W, C). The channels are the shorter of the outer axes."""
    images = rows.reshape(len(rows), *shape)
    if len(shape) == 2:
        return images[..., None]
    return np.moveaxis(images, 1, -1) if shape[0] < shape[-1] else images


def _draw_images(
    ax: Axes, clean: Array, attacked: Array, shape: tuple[int, ...], names: list[str]
) -> None:
    low, spread = min(clean.min(), attacked.min()), np.ptp([clean, attacked]) or 1
    change = attacked - clean
    lines = (clean - low) / spread, (attacked - low) / spread, 0.5 + change / abs(2 * change).max()
    for line, rows in enumerate(lines):
        for column, image in enumerate(_channels_last(rows, shape)):
            ax.imshow(
                image if image.shape[-1] == 3 else image.mean(axis=-1),
                cmap="RdBu_r" if line == 2 else "gray_r",
                vmin=0,
                vmax=1,
                extent=(column - 0.46, column + 0.46, line + 0.46, line - 0.46),
                interpolation="nearest",
            )
    ax.set(xlim=(-0.5, len(names) - 0.5), ylim=(2.5, -0.5))
    ax.set_xticks(range(len(names)), names, **VERBATIM)
    ax.set_yticks(range(3), ["sample", "attacked", "change"])


def _draw_values(
    ax: Axes, clean: Array, attacked: Array, names: list[str], features: list[str]
) -> None:
    change = (attacked - clean).T
    # Twice the largest change keeps the cells light enough for their text.
    limit = 2 * abs(change).max() or 1
    ax.imshow(change, cmap="RdBu_r", vmin=-limit, vmax=limit, aspect="auto")
    for (feature, sample), moved in np.ndenumerate(change):
        text = f"{clean[sample, feature]:.3g}\n{moved:+.2g}"
        ax.text(sample, feature, text, ha="center", va="center", fontsize="small")
    ax.set_xticks(range(len(names)), names, **VERBATIM)
    ax.set_yticks(range(len(features)), features, **VERBATIM)
    ax.set_xlabel("each feature's value, and the attack's change to it")
