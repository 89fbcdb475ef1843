"""`deploy`, and the deployment that it returns."""

from __future__ import annotations

import uuid
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from qiskit import QuantumCircuit
from qiskit.primitives import PrimitiveResult, SamplerPubResult

from ...arguments import check_integer, check_seed, check_share
from ...classifier import QuantumClassifier, model_of, specification_of
from ...classifiers.base import as_classifier
from ...counts import JOB_KEY, Origin, checksums_of, with_origin
from ...operators.arrays import Array, one_hot
from ...operators.diagonal import DiagonalEffects
from ...operators.limits import require_memory
from ...smoothing.smoothed import SmoothedClassifier, base_of
from ...statistics import median_shots, top_two
from ..device import Device
from .device_model import device_model
from .independence import shares_random_numbers
from .placement import REGISTER, Placement, place_on, relative_digest
from .schedule import (
    MAX_EXECUTIONS,
    Schedule,
    from_text,
    outcomes_of,
    require_runnable,
    to_text,
    too_many_for_one_input,
)

Pub = tuple[QuantumCircuit, Array, int]

# Streams of one seed, so that the classes drawn from the bits are independent of the bases.
_BASES, _CLASSES = 1401, 1402


def deploy(clf: Any, backend: Any) -> Deployment:
    """Turn a classifier, with its channel, into one circuit that a device can run.

    The circuit is transpiled once, with the features as parameters, so its gates never depend on
    the input. What a channel does after the last gate is done to the measured bits instead.
    Depolarizing noise and a channel fitted with ``bases=`` therefore add no two-qubit gate.

    Args:
        clf: A trained classifier that takes features, with any channels attached, or a smoothed
            one. Leave out a ``NoiseModel``: the device brings its own noise.
        backend: Any ``BackendV2``. It is only read, and nothing is sent to it.

    Raises:
        ValueError: Where the gates of a general channel would leave less than a quarter of its
            lead, for a device that is too small, and for a classifier of states.
    """
    clf = as_classifier(clf)
    base = base_of(clf)
    model_of(base).require_features("deploy")
    if specification_of(base).devices():
        raise ValueError(
            "clf has a NoiseModel attached, which describes a device and is nothing that one can "
            "run. Deploy the classifier without it, to AerSimulator(noise_model=model) if that "
            "is the device."
        )
    device = Device(backend, base.physical_qubits)
    placement = place_on(device, base)
    require_runnable(placement.circuit)
    return Deployment(clf, device.name, placement)


@dataclass(frozen=True, eq=False, repr=False)
class Deployment:
    """A classifier as a circuit for one device. `deploy` builds it, and `save` stores it.

    Attributes:
        source: The classifier that was deployed.
        backend_name: The name of the device.
    """

    source: QuantumClassifier | SmoothedClassifier
    backend_name: str
    _placement: Placement

    @property
    def circuit(self) -> QuantumCircuit:
        """A copy of the measured circuit, in the device's own gates and on its wires."""
        return self._placement.circuit.copy()

    @property
    def two_qubit_gates(self) -> int:
        """The two-qubit gates in one shot, those of routing included."""
        return self._placement.two_qubit_gates

    @property
    def depth(self) -> int:
        """The depth of `circuit`."""
        return int(self._placement.circuit.depth())

    @cached_property
    def classifier(self) -> QuantumClassifier | SmoothedClassifier:
        """The exact model of what runs, under the noise that the backend reported.

        It takes the same inputs, and can be attacked and certified. For a smoothed classifier it
        is the vote of that model, which a device approaches as each draw gets more shots.
        """
        source, model = self.source, device_model(self._placement, base_of(self.source))
        return replace(source, base=model) if isinstance(source, SmoothedClassifier) else model

    def shots_needed(self, X: Any, *, confidence: float = 0.999) -> Array:
        """For each input, the shots whose majority names the class of `classifier`.

        That holds with at least the chance ``confidence``. A tie needs infinitely many.
        """
        check_share("confidence", confidence)
        probabilities = base_of(self.classifier).predict_proba(X)
        return median_shots(top_two(probabilities)[..., None], probabilities.shape[1], confidence)

    def pubs(
        self, X: Any, *, shots: int, seed: int | None = None, draws: int | None = None
    ) -> list[Pub]:
        """What to pass to the ``run`` of any ``SamplerV2``, as one job.

        Args:
            X: The features.
            shots: For each input; for a smoothed classifier, for each draw.
            seed: Seeds the choice of bases, and the draws. By default nobody can predict them.
            draws: Only for a smoothed classifier: the noisy copies of each input, which each cast
                one vote. By default its own ``draws``.

        Raises:
            ValueError: Past the runtime's 10⁷ shots in a job. `jobs` takes any number of inputs.
        """
        inputs, shots, draws = self._check(X, shots, draws)
        jobs = self._jobs(inputs, shots, draws, seed)
        if len(inputs) * draws * shots > MAX_EXECUTIONS or _record(pubs := next(jobs))["jobs"] > 1:
            raise ValueError(
                f"{len(inputs)} inputs with {draws * shots} shots each, and those that round off "
                f"each basis, are past the runtime's limit of {MAX_EXECUTIONS} shots in "
                "a job. Run each item of jobs(X, shots=...) as a job, or pass fewer shots."
            )
        return pubs

    def jobs(
        self, X: Any, *, shots: int, seed: int | None = None, draws: int | None = None
    ) -> list[list[Pub]]:
        """`pubs`, cut into as many jobs as the runtime needs. `counts` takes all their results."""
        return list(self._jobs(*self._check(X, shots, draws), seed))

    def _check(self, X: Any, shots: int, draws: int | None) -> tuple[Array, int, int]:
        inputs = model_of(base_of(self.source)).check_encodable(X)
        shots = check_integer("shots", shots, 1)
        if isinstance(self.source, SmoothedClassifier):
            draws = check_integer("draws", self.source.draws if draws is None else draws, 1)
        elif draws is not None:
            raise ValueError("draws is for a smoothed classifier. Leave it out, or smooth first.")
        if (draws or 1) * shots > MAX_EXECUTIONS:
            raise too_many_for_one_input((draws or 1) * shots)
        return inputs, shots, draws or 1

    def _jobs(self, inputs: Array, shots: int, draws: int, seed: int | None) -> Iterator[list[Pub]]:
        placement, rows = self._placement, inputs
        shares, parameters = placement.effects.shares, placement.circuit.parameters
        size = 8 * len(inputs) * draws * len(shares) * (len(parameters) + 2)
        require_memory(size, "The values of the circuit's parameters", "Pass fewer inputs.")
        if isinstance(self.source, SmoothedClassifier):
            rows = np.concatenate(self.source.noisy_copies(inputs, draws, seed=seed))
        schedule = Schedule.draw(len(rows), shots, shares, _generator(seed, _BASES))
        column = {
            p: i for i, p in enumerate((*placement.encoding.features, *placement.turn_params))
        }
        parts, batch = schedule.jobs(draws), uuid.uuid4().hex
        for number, part in enumerate(parts):
            own = slice(part.start * draws, part.stop * draws)
            wanted, circuit = schedule.wanted[own], self.circuit
            owners, bases, _ = Schedule(wanted, schedule.block).layout()
            features = placement.encoding.circuit_features(rows[own])
            values = np.hstack([features[owners], placement.turn_values[bases]])
            circuit.metadata[JOB_KEY] = {
                "fingerprint": self._fingerprint,
                "batch": batch,
                "job": number,
                "jobs": len(parts),
                "block": schedule.block,
                "shots": to_text(wanted),
                "inputs": to_text(checksums_of(inputs[part])),
            }
            yield [(circuit, values[:, [column[p] for p in parameters]], schedule.block)]

    @cached_property
    def _fingerprint(self) -> str:
        source, fingerprint = self.source, self._placement.fingerprint
        if isinstance(source, SmoothedClassifier):
            fingerprint += relative_digest([source.sigma * source.scale, *source.bounds])
        return fingerprint

    def counts(self, result: Any, *, seed: int | None = None) -> Array:
        """Class counts (N, K) from a sampler's result. A smoothed classifier gets its votes.

        The result carries all else that is needed, so this works in a new process. The array and
        its rows remember the run, for `certify_counts`.

        Args:
            result: The result of `pubs`, or a list of the results of all `jobs`, in order.
            seed: Seeds the channel's randomness, which turns bits into classes. By default nobody
                can predict it. Read a result once: picking among readings voids a certificate.

        Raises:
            ValueError: For a result of other circuits, and for jobs that are missing.
        """
        generator, tables = _generator(seed, _CLASSES), self._placement.effects.tables
        counts, checksums, origin = [], [], self._origin
        for record, outcomes in self._read(result):
            schedule = Schedule(
                from_text(record["shots"]).reshape(-1, len(tables)), record["block"]
            )
            if len(outcomes) != schedule.blocks.sum() or outcomes.shape[1] < schedule.block:
                raise ValueError(
                    f"result has {len(outcomes)} parameter sets of {outcomes.shape[1]} shots, but "
                    f"{schedule.blocks.sum()} of {schedule.block} were asked for. Run the pubs "
                    "as they are."
                )
            checksums.append(from_text(record["inputs"]))
            # Only the sets of one input need to be independent of each other.
            if len(outcomes) > len(checksums[-1]) and shares_random_numbers(outcomes):
                origin = replace(origin, is_independent=False)
            table = schedule.counts(outcomes, tables, generator)
            if isinstance(self.source, SmoothedClassifier):
                # A tie among a draw's shots is broken at random.
                votes = one_hot((table + generator.random(table.shape)).argmax(1), table.shape[1])
                table = votes.reshape(len(checksums[-1]), -1, table.shape[1]).sum(axis=1)
            counts.append(table)
        return with_origin(np.concatenate(counts), origin, np.concatenate(checksums))

    def _read(self, result: Any) -> list[tuple[dict[str, Any], Array]]:
        """Each pub's record and its outcomes (blocks, shots)."""
        found, expected = [], None
        for each in _pub_results(result):
            record = (each.metadata.get("circuit_metadata") or {}).get(JOB_KEY)
            if record is None or record["fingerprint"] != self._fingerprint:
                raise ValueError(
                    "result is from other circuits than this deployment's. Read it with the one "
                    "that made its pubs: save that when you submit, since deploying again may "
                    "choose other qubits once the device has been calibrated anew."
                )
            if (record["batch"], record["job"]) != (expected or (record["batch"], 0)):
                raise ValueError(_INCOMPLETE)
            following = record["job"] + 1
            expected = (record["batch"], following) if following < record["jobs"] else None
            found.append((record, outcomes_of(each.data[REGISTER].array)))
        if expected or not found:
            raise ValueError(_INCOMPLETE)
        return found

    @cached_property
    def _origin(self) -> Origin:
        """Of a real device's noise nothing is known. The tables are applied here."""
        placement = self._placement
        tables = map(DiagonalEffects, placement.effects.tables)
        measurements = tuple(zip(placement.effects.shares.tolist(), tables, strict=True))
        return Origin(
            self.source,
            measurements,
            placement.encoding,
            placement.read_gates(),
            self,
        )

    def __repr__(self) -> str:
        placement = self._placement
        return (
            f"<Deployment on {self.backend_name}: {len(placement.wires)} qubits, "
            f"{self.two_qubit_gates} two-qubit gates, depth {self.depth}, "
            f"bases {len(placement.effects.shares)}>"
        )


def placement_of(deployment: Deployment) -> Placement:
    return deployment._placement


_INCOMPLETE = "result lacks some jobs, or has them out of order. Pass the results of all, in order."


def _record(pubs: list[Pub]) -> Any:
    return pubs[0][0].metadata[JOB_KEY]


def _pub_results(result: Any) -> list[SamplerPubResult]:
    if isinstance(result, SamplerPubResult):
        return [result]
    if isinstance(result, PrimitiveResult | list | tuple):
        return [each for part in result for each in _pub_results(part)]
    raise TypeError(
        f"result must be what a SamplerV2's job.result() returns, got {type(result).__name__}."
    )


def _generator(seed: int | None, stream: int) -> np.random.Generator:
    return np.random.default_rng(np.random.SeedSequence(check_seed(seed), spawn_key=(stream,)))
