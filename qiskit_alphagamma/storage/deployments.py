"""A deployment as its transpiled gates, its tables and its device's noise."""

from __future__ import annotations

from typing import Any

from ..classifier import specification_of
from ..execution.deployment.deployment import Deployment, placement_of
from ..execution.deployment.placement import Placement
from ..operators.product import ProductEffects
from ..smoothing.smoothed import base_of
from .archive import Reader, Record, Writer
from .circuits import read_circuit, write_circuit
from .effects import build_effects, describe_effects
from .noise import read_noise, write_noise


def describe_deployment(writer: Writer, deployment: Deployment) -> Record:
    """All but the classifier that was deployed."""
    placement = placement_of(deployment)
    return {
        "backend": deployment.backend_name,
        "body": write_circuit(writer, placement.body, placement.encoding.features),
        "turns": write_circuit(writer, placement.turns, placement.turn_params),
        "wires": placement.wires,
        "num_wires": placement.num_wires,
        "measured": placement.measured,
        "bases": describe_effects(writer, placement.effects),
        "noise_model": write_noise(writer, placement.noise_model),
    }


def build_deployment(reader: Reader, record: Record, source: Any) -> Deployment:
    encoding = specification_of(base_of(source)).encoding.as_gates()
    body, features = read_circuit(reader, record["body"])
    # The angles of a preparation are new parameters in each process.
    renamed = {old: new for old, new in zip(features, encoding.features, strict=True) if old != new}
    bases = build_effects(reader, record["bases"])
    assert isinstance(bases, ProductEffects)
    placement = Placement(
        encoding,
        body.assign_parameters(renamed, strict=False),
        *read_circuit(reader, record["turns"]),
        wires=tuple(record["wires"]),
        num_wires=record["num_wires"],
        measured=tuple(record["measured"]),
        effects=bases,
        noise_model=read_noise(reader, record["noise_model"]),
    )
    return Deployment(source, record["backend"], placement)
