"""The data of an audit, which its tables, plots and page all read."""

from dataclasses import dataclass

from ..operators.arrays import Array
from .measuring import DefenceResult

_UNITS = {"linf": "L∞", "l2": "L2", "trace": "trace distance", "infidelity": "infidelity"}
#: The keys of `DefenceResult.survives`, as they are shown.
MEASURES = {"fgsm": "FGSM", "pgd": "PGD", "certified": "certified"}


@dataclass(frozen=True, eq=False)
class AuditResults:
    """See `AuditReport` for the fields."""

    defences: dict[str, DefenceResult]
    budgets: Array
    metric: str
    labels: Array
    confidence: float
    findings: tuple[str, ...]
    notes: tuple[str, ...]
    settings: dict[str, str]
    versions: dict[str, str]

    @property
    def unit(self) -> str:
        """The metric's name, as on an axis."""
        return _UNITS[self.metric]


def printable(text: object) -> str:
    """Users' text with control characters spelled out, so that it breaks no table or plot."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(text))
