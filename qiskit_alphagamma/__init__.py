"""Attacks, robustness certificates, privacy and optimal noise for Qiskit classifiers."""

from importlib import import_module
from typing import TYPE_CHECKING

from . import datasets
from .attacks.evasion import AttackResult, fgsm, pgd
from .certificates.certify import certify
from .certificates.counts import certify_counts
from .certificates.features.domain_distance import worst_trace_distance
from .certificates.features.provers import trace_distance_bound
from .certificates.result import Certificate, CountsCertificate
from .channels.standard import DepolarizingChannel, random_rotation_channel
from .classifier import QuantumClassifier
from .classifiers.base import Classifier
from .classifiers.library import angle_encoding, strongly_entangling_layers
from .classifiers.readout import Readout
from .defences.alpha_gamma import AlphaGammaChannel
from .defences.training import train
from .encodings.amplitude import amplitude_encoding
from .one_vs_one import OneVsOneClassifier
from .privacy.calibration import NoiseCalibration, calibrate_noise
from .privacy.characterization import Characterization, characterize, characterize_noise
from .privacy.loss import PrivacyLoss, privacy_loss
from .privacy.published import depolarizing_epsilon, epsilon_bound, random_rotation_epsilon
from .smoothing.smoothed import SmoothedClassifier, smooth

if TYPE_CHECKING:
    from .auditing.audit import audit
    from .auditing.measuring import DefenceResult
    from .auditing.report.attack_plots import plot_examples, plot_features
    from .auditing.report.plots import plot_accuracy, plot_radii, plot_sweep
    from .auditing.report.report import AuditReport
    from .auditing.sweep import sweep
    from .defences.defend import Defended, defend
    from .estimator import RobustQuantumClassifier
    from .execution.aer import sample, to_aer
    from .execution.deployment.deployment import Deployment, deploy
    from .pytorch.conversion import from_torch, to_torch
    from .storage.files import load, save
    from .verification import Verification, verify
else:
    # These load on first use, so that importing the package costs little more than importing Aer.
    _LAZY = {
        "Defended": ".defences.defend",
        "defend": ".defences.defend",
        "Deployment": ".execution.deployment.deployment",
        "deploy": ".execution.deployment.deployment",
        "sample": ".execution.aer",
        "to_aer": ".execution.aer",
        "audit": ".auditing.audit",
        "RobustQuantumClassifier": ".estimator",
        "DefenceResult": ".auditing.measuring",
        "plot_accuracy": ".auditing.report.plots",
        "plot_examples": ".auditing.report.attack_plots",
        "plot_features": ".auditing.report.attack_plots",
        "plot_radii": ".auditing.report.plots",
        "plot_sweep": ".auditing.report.plots",
        "AuditReport": ".auditing.report.report",
        "sweep": ".auditing.sweep",
        "Verification": ".verification",
        "verify": ".verification",
        "from_torch": ".pytorch.conversion",
        "to_torch": ".pytorch.conversion",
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
    "Classifier",
    "CountsCertificate",
    "DefenceResult",
    "Defended",
    "Deployment",
    "DepolarizingChannel",
    "NoiseCalibration",
    "OneVsOneClassifier",
    "PrivacyLoss",
    "QuantumClassifier",
    "Readout",
    "RobustQuantumClassifier",
    "SmoothedClassifier",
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
    "defend",
    "deploy",
    "depolarizing_epsilon",
    "epsilon_bound",
    "fgsm",
    "from_torch",
    "load",
    "pgd",
    "plot_accuracy",
    "plot_examples",
    "plot_features",
    "plot_radii",
    "plot_sweep",
    "privacy_loss",
    "random_rotation_channel",
    "random_rotation_epsilon",
    "sample",
    "save",
    "smooth",
    "strongly_entangling_layers",
    "sweep",
    "to_aer",
    "to_torch",
    "trace_distance_bound",
    "train",
    "verify",
    "worst_trace_distance",
]
