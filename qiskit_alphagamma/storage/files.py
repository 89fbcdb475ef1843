"""`save` and `load`."""

from __future__ import annotations

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO
from zipfile import ZipFile

from ..arguments import check_path
from ..classifier import QuantumClassifier
from ..classifiers.base import Classifier, as_classifier, wrong_kind
from ..execution.deployment.deployment import Deployment
from ..one_vs_one import OneVsOneClassifier
from ..smoothing.smoothed import SmoothedClassifier
from .archive import FORMAT, VERSION, Reader, Record, Writer
from .classifiers import build_classifier, build_vote, describe_classifier, describe_vote
from .deployments import build_deployment, describe_deployment
from .migrations import migrate
from .noise import read_noise, write_noise
from .smoothing import build_smoothed, describe_smoothing

_USAGE = "The calls are save(obj, path) and load(path)."


def save(obj: Any, path: str | os.PathLike[str]) -> None:
    """Write a classifier or a channel to one file of data.

    The file appears whole or not at all: if saving fails, an earlier file stays as it was.

    Args:
        obj: A `QuantumClassifier`, trained or not, or a `OneVsOneClassifier`, with all its noise,
            smoothed or not. A `Deployment`. Or noise alone: an `AlphaGammaChannel`, or anything
            else that ``with_noise`` takes.
            A fitted estimator, or a pipeline that ends in one, is saved as its classifier.
        path: The file's name, which is used as it is.

    Raises:
        TypeError: For any other ``obj``.
        OSError: If the file cannot be written.
    """
    with _replacing(check_path(path, _USAGE)) as file, ZipFile(file, "w") as archive:
        writer = Writer(archive)
        writer.finish(_describe(writer, as_classifier(obj)))


def load(path: str | os.PathLike[str]) -> Any:
    """Read what `save` wrote. The file holds no pickle, and no code from it runs.

    Args:
        path: The file's name.

    Returns:
        A classifier or a channel that gives the same probabilities as the one that was saved.

    Raises:
        ValueError: If the file is damaged, is of another kind, or has a newer format version.
        OSError: If the file cannot be opened.
    """
    with check_path(path, _USAGE).open("rb") as file:
        with _reading(path):
            reader = Reader(ZipFile(file))
            manifest = reader.manifest
            if manifest["format"] != FORMAT or manifest["version"] < 1:
                raise ValueError(f"its format is {manifest['format']!r} {manifest['version']}")
        if manifest["version"] > VERSION:
            raise ValueError(
                f"{path} has format version {manifest['version']}, and this release reads up to "
                f"version {VERSION}. Upgrade to a newer qiskit-alphagamma."
            )
        with _reading(path):
            migrate(manifest)
            return _build(reader, manifest)


def _describe(writer: Writer, obj: Any) -> Record:
    if isinstance(obj, QuantumClassifier):
        return {"classifier": describe_classifier(writer, obj)}
    if isinstance(obj, OneVsOneClassifier):
        return {"one_vs_one": describe_vote(writer, obj)}
    if isinstance(obj, SmoothedClassifier):
        return {"smoothed": describe_smoothing(writer, obj) | _describe(writer, obj.base)}
    if isinstance(obj, Deployment):
        return {"deployment": describe_deployment(writer, obj) | _describe(writer, obj.source)}
    if isinstance(obj, Classifier):
        raise wrong_kind(obj)
    return {"channel": write_noise(writer, obj)}


def _build(reader: Reader, record: Record) -> Any:
    if "classifier" in record:
        return build_classifier(reader, record["classifier"])
    if "one_vs_one" in record:
        return build_vote(reader, record["one_vs_one"])
    if "smoothed" in record:
        return build_smoothed(reader, record["smoothed"], _build(reader, record["smoothed"]))
    if "deployment" in record:
        return build_deployment(reader, record["deployment"], _build(reader, record["deployment"]))
    return read_noise(reader, record["channel"])


@contextmanager
def _reading(path: Any) -> Iterator[None]:
    try:
        yield
    except (MemoryError, Warning):
        raise
    # ZIP, JSON, NumPy and Qiskit have a dozen exceptions between them for bytes that are wrong.
    except Exception as error:
        raise ValueError(
            f"{path} is damaged, or was not written by qiskit_alphagamma.save "
            f"({type(error).__name__}: {error}). Restore it from a copy, or save it again."
        ) from error


@contextmanager
def _replacing(path: Path) -> Iterator[BinaryIO]:
    """A new file that takes the place of `path` once it is complete and on disk."""
    target = path.resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"path={str(path)!r} is in no existing folder. Create that first.")
    if target.exists() and not target.is_file():
        raise ValueError(f"path={str(path)!r} is a folder or a device. Pass the name of a file.")
    partial = target.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with partial.open("xb") as file:
            if target.exists():
                shutil.copymode(target, partial)
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)
