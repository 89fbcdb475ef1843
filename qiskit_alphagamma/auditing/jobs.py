"""Independent pieces of work, run through joblib."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from ..arguments import check_integer
from ..progress import progress_bar

Item = TypeVar("Item")
Result = TypeVar("Result")


def check_jobs(n_jobs: Any) -> None:
    """Refuse a bad `n_jobs` before any work is done."""
    if n_jobs is not None and check_integer("n_jobs", n_jobs, -(2**31)) == 0:
        raise ValueError("n_jobs=0 leaves no worker. Pass their number, or -1 for all cores.")


def run_jobs(
    job: Callable[[Item], Result],
    items: Sequence[Item],
    *,
    name: str,
    n_jobs: int | None,
    progress: bool,
) -> list[Result]:
    """`job` of each item, in order, on joblib's current backend."""
    from joblib.parallel import Parallel, delayed, get_active_backend

    # The multiprocessing backend gives all results at once.
    form = "generator" if get_active_backend()[0].supports_return_generator else "list"
    results = Parallel(n_jobs, return_as=form)(delayed(job)(item) for item in items)
    return list(progress_bar(name, len(items), progress, results))
