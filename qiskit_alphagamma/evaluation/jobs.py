"""Independent pieces of work, run through joblib."""

from collections.abc import Callable, Sequence
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_SECONDS_BEFORE_PROGRESS = 2.0


def run_jobs(
    job: Callable[[Item], Result],
    items: Sequence[Item],
    *,
    name: str,
    n_jobs: int | None,
    progress: bool,
) -> list[Result]:
    """`job` of each item, in order, on joblib's current backend."""
    from joblib import Parallel, delayed
    from tqdm import tqdm

    results = Parallel(n_jobs, return_as="generator")(delayed(job)(item) for item in items)
    return list(
        tqdm(results, name, len(items), delay=_SECONDS_BEFORE_PROGRESS, disable=not progress)
    )
