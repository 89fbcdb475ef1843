"""Timing and memory measurement that every benchmark shares."""

import time
import tracemalloc


def seconds(job, budget=0.5, min_runs=3):
    """The best time of `job()`: `min_runs` runs or `budget` seconds of them, one if it is slow."""
    times = []
    while sum(times) < budget or (len(times) < min_runs and sum(times) < 10 * budget):
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
    return min(times)


def peak_bytes(job):
    """The most memory that Python and NumPy hold during `job()`, beyond what they held before."""
    tracemalloc.start()
    try:
        job()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def report(name, measured, *, at_least=None, at_most=None, detail=""):
    """Print one ratio beside its target."""
    met = measured >= at_least if at_most is None else measured <= at_most
    target = f">= {at_least:g}" if at_most is None else f"<= {at_most:g}"
    verdict = "met" if met else "MISSED"
    print(f"{name:<58} {measured:>9.2f}  target {target:<8} {verdict:<7} {detail}", flush=True)
