"""Regenerate the paper's tables and figures, and test its claims.

    python examples/paper/reproduce.py [--output paper-results]

The Pima and breast cancer tables come from OpenML, or from tabular/pima_diabetes.csv and
tabular/breast_w.csv in the folder that ALPHAGAMMA_DATA names. Seeds count up from 0.
"""

import argparse
import time

import bounds
import curves
import grids
import numpy as np
import qubits
import table_two
from joblib import Parallel, delayed
from models import PROTOCOLS, SETUPS, trained_model
from output import Output

SEEDS, QUBIT_SEEDS, SPLITS = range(5), range(3), 2000


def run(function, arguments):
    """`function` of each tuple in the mapping `arguments`, under the same keys, on every core."""
    results = Parallel(-1)(delayed(function)(*each) for each in arguments.values())
    return dict(zip(arguments, results, strict=True))


def by_seed(results):
    """Results under (*key, seed) as lists under the key."""
    groups = {}
    for (*key, _), result in results.items():
        groups.setdefault(key[0] if len(key) == 1 else tuple(key), []).append(result)
    return groups


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--output", default="paper-results", help="the folder to write to")
    out, start = Output(parser.parse_args().output), time.perf_counter()

    trained = {(name, seed): trained_model(name, seed) for name in SETUPS for seed in SEEDS}
    models = by_seed(trained)
    first = {name: runs[0] for name, runs in models.items()}
    measured = run(curves.measure, {key: (model,) for key, model in trained.items()})
    curves.report(out, models, by_seed(measured))

    cases = {(name, p): (model, p) for name, model in first.items() for p in PROTOCOLS}
    grids.report(out, run(grids.measure, cases))

    batches = np.array_split(np.arange(SPLITS), 8)
    cases = {i: (first["Iris amplitude"], seeds) for i, seeds in enumerate(batches)}
    table_two.report(out, np.concatenate(list(run(table_two.measure, cases).values())))

    bounds.report(out, run(bounds.measure, {name: (model,) for name, model in first.items()}))

    cases = [(t, w, s) for w in qubits.WIDTHS[::-1] for t in qubits.THREATS for s in QUBIT_SEEDS]
    qubits.report(out, by_seed(run(qubits.measure, {case: case for case in cases})))

    print(f"Done in {time.perf_counter() - start:.0f} s.")


if __name__ == "__main__":
    main()
