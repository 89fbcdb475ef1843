"""The progress bar of all long work."""

from collections.abc import Iterable
from typing import Any

_SECONDS_BEFORE_PROGRESS = 2.0


def progress_bar(
    name: str, total: float | None, shown: bool, items: Iterable[Any] | None = None
) -> Any:
    """A tqdm bar of `total` steps, or over `items`, that appears once the work is slow."""
    from tqdm import tqdm

    return tqdm(items, name, total, delay=_SECONDS_BEFORE_PROGRESS, disable=not shown)
