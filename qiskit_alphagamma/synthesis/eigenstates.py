"""The states that a channel needs to prepare, where measuring and preparing loses nothing.

The symbols are those of "The reduction" in docs/theory-synthesis.md.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..operators.arrays import Array
from ..operators.effects import Effects
from ..operators.limits import require_memory

_MAX_STATES = 1024
_COMMUTING = 1e-10
_REACHED = 1e-11


@dataclass(frozen=True, eq=False)
class Eigenstates:
    """Eigenvectors `states` (J, d) of effects Π_k, and their class probabilities `table` (K, J).

    If the effects commute, every state's class probabilities are a mixture of the table's columns.
    """

    states: Array
    table: Array
    #: The class probabilities of the maximally mixed state.
    mean: Array

    def reachable(self, alpha: float) -> Array:
        """The class probabilities (K, J) of each state after it is depolarized to `alpha`."""
        return (1 - alpha) * self.mean[:, None] + alpha * self.table

    def mixtures(self, alpha: float, targets: Array) -> Array | None:
        """Distributions (J, T) over the states that reach the columns of `targets`, if any do."""
        from scipy.optimize import nnls

        reachable = self.reachable(alpha)
        # Without the common part, a small alpha costs no digits.
        shift, scale = (1 - alpha) * self.mean[:, None], alpha or 1.0
        system = np.vstack([(reachable - shift) / scale, np.ones(len(self.states))])
        wanted = np.vstack([(targets - shift) / scale, np.ones(targets.shape[1])])
        shares = np.column_stack([nnls(system, column)[0] for column in wanted.T])
        shares[shares < 1e-15] = 0
        shares[0, ~shares.any(axis=0)] = 1
        shares /= shares.sum(axis=0)
        return shares if abs(reachable @ shares - targets).max() <= _REACHED else None

    def corners(self) -> Eigenstates:
        """Without the states whose class probabilities a mixture of the others has too."""
        kept = list(range(len(self.states)))
        for index in kept.copy():
            others = [other for other in kept if other != index]
            rest = Eigenstates(self.states[others], self.table[:, others], self.mean)
            if others and rest.mixtures(1, self.table[:, [index]]) is not None:
                kept = others
        return Eigenstates(self.states[kept], self.table[:, kept], self.mean)

    def fairest(self, alpha: float) -> Array:
        """The distribution over the states under which the least likely class is most likely."""
        from scipy.optimize import linprog

        classes, count = self.table.shape
        uniform = self.mixtures(alpha, np.full((classes, 1), 1 / classes))
        if uniform is not None:
            return uniform[:, 0]
        floors = np.column_stack([-self.reachable(alpha), np.ones(classes)])
        total = np.append(np.ones(count), 0)
        found = linprog(total - 1, floors, np.zeros(classes), total[None], [1.0]).x
        shares = np.maximum(found[:-1], 0)
        return shares / shares.sum()


def extreme_eigenstates(effects: Effects) -> Eigenstates:
    """The states on which each class is most likely, and those on which it is least likely."""
    spectra = (effects.spectrum(unit) for unit in np.eye(effects.num_classes))
    ends = [[s.eigenvector(int(end(s.values))) for end in (np.argmax, np.argmin)] for s in spectra]
    states = np.stack([pair[end] for end in (0, 1) for pair in ends])
    table = effects.probabilities(states).T.clip(0, 1)
    return Eigenstates(states, table, effects.mean_eigenvalues())


def joint_eigenstates(effects: Effects) -> Eigenstates | None:
    """The joint eigenstates of `effects`, or None if they do not commute."""
    mean = effects.mean_eigenvalues()
    if effects.num_classes == 2:
        spectrum = effects.spectrum(np.array([1.0, 0.0]))
        ends = [int(spectrum.values.argmax()), int(spectrum.values.argmin())]
        first = spectrum.values[ends].clip(0, 1)
        states = np.stack([spectrum.eigenvector(index) for index in ends])
        return Eigenstates(states, np.stack([first, 1 - first]), mean)

    # If the effects commute, the eigenspaces of a combination in general position are joint ones.
    spectrum = effects.spectrum(np.random.default_rng(0).random(effects.num_classes))
    order = np.argsort(spectrum.values)
    distinct = order[np.diff(spectrum.values[order], prepend=-np.inf) > _COMMUTING]
    if len(distinct) > _MAX_STATES:
        return None
    what = f"Preparing one state for each of the readout's {len(distinct)} outcomes"
    require_memory(64 * len(distinct) * effects.dim, what, "Use fewer classes or qubits.")
    states = np.stack([spectrum.eigenvector(int(index)) for index in distinct])
    table, pull = effects.linearize(states)
    # One more combination is enough to show that each state is an eigenvector of all effects.
    check = np.random.default_rng(1).random(effects.num_classes)
    residuals = pull(np.broadcast_to(check, table.shape)) - (table @ check)[:, None] * states
    if np.linalg.norm(residuals, axis=1).max() > _COMMUTING:
        return None
    likeliest = np.argsort(table.argmax(axis=1), kind="stable")
    return Eigenstates(states[likeliest], table[likeliest].T.clip(0, 1), mean)
