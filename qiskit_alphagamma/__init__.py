"""Attacks, robustness certificates, privacy and optimal noise for Qiskit classifiers."""

from importlib import import_module
from typing import TYPE_CHECKING

from . import datasets
from .attacks.evasion import AttackResult, fgsm, pgd
from .certificates.calibration import NoiseCalibration, calibrate_noise
from .certificates.certify import certify
from .certificates.characterize import characterize
from .certificates.counts import certify_counts
from .certificates.privacy import PrivacyLoss, privacy_loss
from .certificates.published import depolarizing_epsilon, epsilon_bound, random_rotation_epsilon
from .certificates.reach import trace_distance_bound
from .certificates.result import Certificate, CountsCertificate
from .channels.alpha_gamma import AlphaGammaChannel
from .channels.standard import DepolarizingChannel, random_rotation_channel
from .classifiers.circuits import amplitude_encoding, angle_encoding, strongly_entangling_layers
from .classifiers.classifier import QuantumClassifier
from .classifiers.readout import Readout
from .operators.characterization import Characterization
from .training.adam import train

if TYPE_CHECKING:
    from .channels.characterization import characterize_noise
    from .channels.running import sample, to_aer
    from .evaluation.auditing import audit
    from .evaluation.estimator import RobustQuantumClassifier
    from .evaluation.measuring import DefenceResult
    from .evaluation.plots import plot_accuracy, plot_radii, plot_sweep
    from .evaluation.report import AuditReport
    from .evaluation.sweeping import sweep
    from .evaluation.verification import Verification, verify
    from .storage.files import load, save
else:
    # These load on first use, so that importing the package costs little more than importing Aer.
    _LAZY = {
        "characterize_noise": ".channels.characterization",
        "sample": ".channels.running",
        "to_aer": ".channels.running",
        "audit": ".evaluation.auditing",
        "RobustQuantumClassifier": ".evaluation.estimator",
        "DefenceResult": ".evaluation.measuring",
        "plot_accuracy": ".evaluation.plots",
        "plot_radii": ".evaluation.plots",
        "plot_sweep": ".evaluation.plots",
        "AuditReport": ".evaluation.report",
        "sweep": ".evaluation.sweeping",
        "Verification": ".evaluation.verification",
        "verify": ".evaluation.verification",
        "load": ".storage.files",
        "save": ".storage.files",
    }

    def __getattr__(name):
        if name not in _LAZY:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(_LAZY[name], __name__), name)

    def __dir__():
        return sorted({*globals(), *__all__})


__all__ = [
    "AlphaGammaChannel",
    "AttackResult",
    "AuditReport",
    "Certificate",
    "Characterization",
    "CountsCertificate",
    "DefenceResult",
    "DepolarizingChannel",
    "NoiseCalibration",
    "PrivacyLoss",
    "QuantumClassifier",
    "Readout",
    "RobustQuantumClassifier",
    "Verification",
    "amplitude_encoding",
    "angle_encoding",
    "audit",
    "calibrate_noise",
    "certify",
    "certify_counts",
    "characterize",
    "characterize_noise",
    "datasets",
    "depolarizing_epsilon",
    "epsilon_bound",
    "fgsm",
    "load",
    "pgd",
    "plot_accuracy",
    "plot_radii",
    "plot_sweep",
    "privacy_loss",
    "random_rotation_channel",
    "random_rotation_epsilon",
    "sample",
    "save",
    "strongly_entangling_layers",
    "sweep",
    "to_aer",
    "trace_distance_bound",
    "train",
    "verify",
]
