"""Manifests of older format versions, rewritten as today's."""

from .archive import Record


def _from_version_1(manifest: Record) -> None:
    if classifier := manifest.get("classifier"):
        matrices = classifier["readout"].pop("matrices")
        classifier["readout"]["joint"] = matrices and {"matrices": matrices}
        classifier["readout"]["score_scale"] = 1.0
        classifier["preprocessing"], classifier["slots"] = [], None
    for noise in manifest.get("noise", ()):
        if noise["kind"] == "alpha_gamma":
            noise["feature_names"] = None
            noise |= dict.fromkeys(("budget", "norm", "ridge", "temperature", "bases"))
    for circuit in manifest.get("circuits", ()):
        circuit["symbols"] = {"parameters": [], "formulas": circuit["symbols"]}
    if classifier := manifest.get("classifier"):
        classifier["sums"] = None
        for attached in classifier["noise"]:
            attached["ideal_gates"] = []
        if any(noise["kind"] == "model" for noise in manifest.get("noise", ())):
            for circuit in manifest["circuits"]:
                _keep_noise_keys(circuit)


def _keep_noise_keys(circuit: Record) -> None:
    """Version 1 looked up `pauli` and `reset` by their labels, and else opened a `pauli`."""
    for gate in circuit["gates"]:
        width = len(gate["qubits"])
        if gate["name"] == "block":
            _keep_noise_keys(gate["definition"])
        elif gate["name"] == "reset" and "label" in gate:
            gate.update(_wrapped("composite", [{"name": "reset", "qubits": [0]}], 1))
        elif gate["name"] == "pauli":
            factors = enumerate(reversed(gate["paulis"].lower()))
            gates: list[Record] = [{"name": p, "qubits": [q]} for q, p in factors if p != "i"]
            if width <= 2:
                whole = {"label": "unitary", "qubits": [*range(width)]}
                gates = [_wrapped("composite", gates, width) | whole]
            gate.update(_wrapped("block", gates, width), label=gate.get("label", "pauli"))


def _wrapped(name: str, gates: list[Record], width: int) -> Record:
    definition = {"num_qubits": width, "phase": 0, "gates": gates}
    return {"name": name, "is_gate": False, "definition": definition}


_STEPS = (_from_version_1,)


def migrate(manifest: Record) -> None:
    """Bring `manifest` to the current version, in place."""
    for step in _STEPS[manifest["version"] - 1 :]:
        step(manifest)
