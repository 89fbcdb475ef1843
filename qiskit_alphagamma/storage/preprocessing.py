"""Preprocessing as the matrix, the offset and the clipping range of each step."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import sparse

from ..encodings.encoding import Encoding
from ..encodings.preprocessed import PreprocessedEncoding
from ..encodings.preprocessing import Preprocessing, Step
from .archive import Reader, Record, Writer

_VECTORS, _SPARSE_PARTS = ("offset", "low", "high"), ("data", "indices", "indptr")


def describe_preprocessing(writer: Writer, encoding: Encoding) -> list[Record]:
    """The steps in front of `encoding`, if any."""
    steps = encoding.preprocessing.steps if isinstance(encoding, PreprocessedEncoding) else ()
    return [
        {"matrix": _describe_matrix(writer, step.matrix)}
        | {name: writer.array(getattr(step, name)) for name in _VECTORS}
        for step in steps
    ]


def build_preprocessed(reader: Reader, records: list[Record], inner: Encoding) -> Encoding:
    """`inner`, behind the steps that `records` describe."""
    steps, width = [], inner.num_features
    for record in reversed(records):
        matrix = _build_matrix(reader, record["matrix"])
        step = Step(matrix, *(reader.array(record[name]) for name in _VECTORS))
        shapes = {matrix.shape[:-1], step.offset.shape, step.low.shape, step.high.shape}
        if shapes != {(width,)} or not np.all(step.low <= step.high):
            raise ValueError(f"a step of the preprocessing does not give {width} features")
        steps.append(step)
        width = matrix.shape[1]
    return PreprocessedEncoding(Preprocessing(tuple(steps[::-1])), inner) if steps else inner


def _describe_matrix(writer: Writer, matrix: Any) -> Record:
    if not sparse.issparse(matrix):
        return {"dense": writer.array(matrix)}
    parts = {name: writer.array(getattr(matrix, name)) for name in _SPARSE_PARTS}
    return {"shape": matrix.shape, **parts}


def _build_matrix(reader: Reader, record: Record) -> Any:
    if "dense" in record:
        return reader.array(record["dense"])
    parts = tuple(reader.array(record[name]) for name in _SPARSE_PARTS)
    matrix = sparse.csr_array(parts, shape=tuple(record["shape"]), copy=True)
    # SciPy's products do not check their indices.
    matrix.check_format()
    return matrix
