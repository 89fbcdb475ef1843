"""Manifests of older format versions, rewritten as today's."""

from .archive import Record


def _from_version_1(manifest: Record) -> None:
    if classifier := manifest.get("classifier"):
        matrices = classifier["readout"].pop("matrices")
        classifier["readout"]["joint"] = matrices and {"matrices": matrices}
        classifier["readout"]["score_scale"] = 1.0
        classifier["preprocessing"] = []
    for noise in manifest.get("noise", ()):
        if noise["kind"] == "alpha_gamma":
            noise["feature_names"] = None


_STEPS = (_from_version_1,)


def migrate(manifest: Record) -> None:
    """Bring `manifest` to the current version, in place."""
    for step in _STEPS[manifest["version"] - 1 :]:
        step(manifest)
