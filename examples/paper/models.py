"""The four models of Table I, and the two ways to fit a channel to them."""

import os
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

import qiskit_alphagamma as ag

#: The paper fits its channel on the samples that it then attacks.
PAPER, HELD_OUT = PROTOCOLS = "fitted on test", "held out"


class Setup(NamedTuple):
    """A row of Table I, with the end of its budgets and the least lead that Fig. 4 counts."""

    encoding: str
    qubits: int
    layers: int
    batch_size: int
    learning_rate: float
    epochs: int
    max_budget: float
    min_lead: float


# The paper's text gives the range of budgets for Iris only.
SETUPS = {
    "Iris amplitude": Setup("amplitude", 2, 2, 30, 0.05, 100, 0.25, 0.05),
    "Iris angle": Setup("angle", 3, 2, 30, 0.01, 100, 0.9, 0.05),
    "BC": Setup("amplitude", 3, 40, 16, 0.0005, 10, 0.25, 0.05),
    "PID": Setup("amplitude", 3, 16, 16, 0.005, 10, 0.1, 0.01),
}


@dataclass(frozen=True)
class Model:
    setup: Setup
    seed: int
    data: ag.datasets.Split
    clf: ag.QuantumClassifier

    @property
    def test(self):
        return self.data.X_test, self.data.y_test

    @property
    def budgets(self):
        return np.linspace(0, self.setup.max_budget, 21)

    def fitting(self, protocol):
        return self.test if protocol == PAPER else (self.data.X_train, self.data.y_train)

    def optimal(self, protocol, alpha=0.7, gamma=0.15, **options):
        """The classifier with the paper's channel."""
        data = self.fitting(protocol)
        channel = ag.AlphaGammaChannel(self.clf, *data, alpha=alpha, gamma=gamma, **options)
        return self.clf.with_noise(channel)


@cache
def _table(file_name):
    """A local copy under ALPHAGAMMA_DATA; or None, for which the loaders fetch from OpenML."""
    folder = os.environ.get("ALPHAGAMMA_DATA")
    return pd.read_csv(Path(folder, "tabular", file_name)) if folder else None


def load(name, seed):
    if name == "BC":
        return ag.datasets.load_breast_cancer(_table("breast_w.csv"), seed=seed)
    if name == "PID":
        return ag.datasets.load_pima(_table("pima_diabetes.csv"), seed=seed)
    return ag.datasets.load_iris(SETUPS[name].encoding, seed=seed)


def train(setup, data, seed, noise=None):
    encode = ag.angle_encoding if setup.encoding == "angle" else ag.amplitude_encoding
    ansatz = ag.strongly_entangling_layers(setup.qubits, setup.layers)
    clf = ag.QuantumClassifier(encode(data.X_train.shape[1]), ansatz)
    return ag.train(
        clf if noise is None else clf.with_noise(noise),
        data.X_train,
        data.y_train,
        epochs=setup.epochs,
        batch_size=setup.batch_size,
        learning_rate=setup.learning_rate,
        seed=seed,
        progress=False,
    )


def trained_model(name, seed):
    """The seed sets the split, the first weights and the order of the batches."""
    data = load(name, seed)
    return Model(SETUPS[name], seed, data, train(SETUPS[name], data, seed))
