"""A measurement, in the smallest form that holds it."""

from ..operators.dense import DenseEffects
from ..operators.effects import Effects
from ..operators.kernel_effects import KernelEffects
from ..operators.low_rank import LowRankEffects
from ..operators.product import ProductEffects
from ..operators.product_observable import ProductObservable
from .archive import Reader, Record, Writer

_KERNEL = "states", "coefficients", "offsets"
_PRODUCT = "angles", "shares", "tables"
_PRODUCT_OBSERVABLE = "factors", "slopes", "offsets"


def describe_effects(writer: Writer, effects: Effects) -> Record:
    if isinstance(effects, KernelEffects):
        return {name: writer.array(getattr(effects, name)) for name in _KERNEL}
    if isinstance(effects, ProductEffects):
        return {name: writer.array(getattr(effects, name)) for name in _PRODUCT}
    if product := effects.as_product_observable():
        return {name: writer.array(getattr(product, name)) for name in _PRODUCT_OBSERVABLE}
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
    if "states" in record:
        return KernelEffects(*(reader.array(record[name]) for name in _KERNEL))
    if "angles" in record:
        return ProductEffects(*(reader.array(record[name]) for name in _PRODUCT))
    if "factors" in record:
        return ProductObservable(*(reader.array(record[name]) for name in _PRODUCT_OBSERVABLE))
    return LowRankEffects(*(reader.array(record[name]) for name in ("basis", "cores", "outside")))
