"""A smoothed classifier as its noise, around the record of its base."""

from __future__ import annotations

from ..classifiers.base import Classifier
from ..smoothing.smoothed import SmoothedClassifier, smooth
from .archive import Reader, Record, Writer


def describe_smoothing(writer: Writer, smoothed: SmoothedClassifier) -> Record:
    return {
        "sigma": smoothed.sigma,
        "scale": writer.array(smoothed.scale),
        "bounds": [writer.array(side) for side in smoothed.bounds],
        "draws": smoothed.draws,
        "seed": smoothed.seed,
    }


def build_smoothed(reader: Reader, record: Record, base: Classifier) -> SmoothedClassifier:
    return smooth(
        base,
        record["sigma"],
        scale=reader.array(record["scale"]),
        bounds=[reader.array(side) for side in record["bounds"]],
        draws=record["draws"],
        seed=record["seed"],
    )
