"""A measurement, in the smallest form that holds it."""

from ..operators.dense import DenseEffects
from ..operators.effects import Effects
from ..operators.low_rank import LowRankEffects
from .archive import Reader, Record, Writer


def describe_effects(writer: Writer, effects: Effects) -> Record:
    if low_rank := effects.as_low_rank():
        return {
            "basis": writer.array(low_rank.basis),
            "cores": writer.array(low_rank.cores),
            "outside": writer.array(low_rank.outside),
        }
    return {"matrices": writer.array(effects.matrices)}


def build_effects(reader: Reader, record: Record) -> Effects:
    if "matrices" in record:
        return DenseEffects(reader.array(record["matrices"]))
    return LowRankEffects(*(reader.array(record[name]) for name in ("basis", "cores", "outside")))
