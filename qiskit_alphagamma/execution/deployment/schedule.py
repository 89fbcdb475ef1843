"""Which basis each shot is measured in, and how the shots are cut into jobs.

All parameter sets of a job get the same number of shots, and each shot must pick its basis on its
own. So an input's shots are shared among the bases at random, and each share is run in blocks of
one size. What a last block has left over is not used.
"""

from __future__ import annotations

import base64
import zlib
from collections import Counter
from dataclasses import dataclass

import numpy as np
from qiskit import QuantumCircuit

from ...operators.arrays import Array, chunks
from ...simulation.flattening import operations

#: The limits of IBM Quantum's page "Job limits": shots in all, over a job's parameter sets, …
MAX_EXECUTIONS = 10**7
#: … control instructions on one qubit, and two-qubit gates in one circuit.
MAX_INSTRUCTIONS, MAX_TWO_QUBIT_GATES = 26_800_000, 5 * 10**6
# The control instructions that each instruction counts for there, and that a qubit starts with.
_INSTRUCTIONS = {"rz": 1, "delay": 1, "sx": 2, "x": 2, "measure": 10, "reset": 17}
_OTHER_INSTRUCTIONS, _INITIAL_INSTRUCTIONS = 5, 50
# What one more parameter set is taken to cost, in shots.
_BLOCK_OVERHEAD = 100


def require_runnable(circuit: QuantumCircuit) -> None:
    """Refuse a circuit that the runtime would reject."""
    loads: Counter[int] = Counter()
    for operation, wires in operations(circuit):
        loads.update(dict.fromkeys(wires, _INSTRUCTIONS.get(operation.name, _OTHER_INSTRUCTIONS)))
    for what, count, limit in (
        ("two-qubit gates", circuit.num_nonlocal_gates(), MAX_TWO_QUBIT_GATES),
        ("instructions on a qubit", max(loads.values()) + _INITIAL_INSTRUCTIONS, MAX_INSTRUCTIONS),
    ):
        if count > limit:
            raise ValueError(
                f"The circuit has {count} {what}, and the runtime takes {limit}. Make it shallower."
            )


@dataclass(frozen=True, eq=False)
class Schedule:
    """`wanted[r, b]` shots of row r in basis b, run in blocks of `block` shots."""

    wanted: Array
    block: int

    @classmethod
    def draw(cls, rows: int, shots: int, shares: Array, generator: np.random.Generator) -> Schedule:
        wanted = generator.multinomial(shots, shares / shares.sum(), rows)
        sizes = np.unique(-(-wanted.max() // np.arange(1, 4 * len(shares) + 1))).tolist()
        return min(
            (cls(wanted, size) for size in sizes),
            key=lambda schedule: schedule.blocks.sum() * (schedule.block + _BLOCK_OVERHEAD),
        )

    @property
    def blocks(self) -> Array:
        """How many blocks (R, B) each row has in each basis."""
        return -(-self.wanted // self.block)

    def layout(self) -> tuple[Array, Array, Array]:
        """For each block: its row, its basis, and how many of its shots are used."""
        blocks = self.blocks.ravel()
        owners = np.arange(len(blocks)).repeat(blocks)
        earlier = np.arange(len(owners)) - (blocks.cumsum() - blocks)[owners]
        used = np.minimum(self.wanted.ravel()[owners] - earlier * self.block, self.block)
        return *np.divmod(owners, self.wanted.shape[1]), used

    def jobs(self, rows_per_input: int) -> list[slice]:
        """Runs of whole inputs that each stay within `MAX_EXECUTIONS`."""
        inputs = len(self.wanted) // rows_per_input
        totals = np.r_[0, self.block * self.blocks.reshape(inputs, -1).sum(axis=1).cumsum()]
        starts = [0]
        while starts[-1] < inputs:
            stop = int(np.searchsorted(totals, totals[starts[-1]] + MAX_EXECUTIONS, "right")) - 1
            if stop == starts[-1]:
                raise too_many_for_one_input(totals[stop + 1] - totals[stop])
            starts.append(stop)
        return [*map(slice, starts, starts[1:])]

    def counts(self, outcomes: Array, tables: Array, generator: np.random.Generator) -> Array:
        """Class counts (R, K) from the measured integers (blocks, shots)."""
        rows, bases, used = self.layout()
        thresholds = tables.cumsum(axis=1)[:, :-1].swapaxes(1, 2)
        counts = np.zeros((len(self.wanted), tables.shape[1]), int)
        for part in chunks(len(rows), self.block * tables.shape[1]):
            blocks, shots = np.nonzero(np.arange(self.block) < used[part, None])
            chances = thresholds[bases[part][blocks], outcomes[part][blocks, shots]]
            classes = (generator.random((len(chances), 1)) >= chances).sum(axis=1)
            np.add.at(counts, (rows[part][blocks], classes), 1)
        return counts


def outcomes_of(packed: Array) -> Array:
    """A ``BitArray``'s bytes (…, shots, bytes), highest first, as integers (blocks, shots)."""
    values = 256 ** np.arange(packed.shape[-1], dtype=np.uint32)[::-1]
    return (packed @ values).reshape(-1, packed.shape[-2])


def too_many_for_one_input(executions: int) -> ValueError:
    return ValueError(
        f"One input would take {executions} shots in all; the limit is {MAX_EXECUTIONS} "
        "in a job. Pass fewer shots."
    )


def to_text(numbers: Array) -> str:
    """Whole numbers below 2³² as text, which any sampler returns unchanged in its metadata."""
    return base64.b64encode(zlib.compress(numbers.astype("<u4").tobytes())).decode()


def from_text(text: str) -> Array:
    return np.frombuffer(zlib.decompress(base64.b64decode(text)), "<u4").astype(int)
