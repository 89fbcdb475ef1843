import itertools
import os
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "quick",
    max_examples=25,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.register_profile("thorough", settings.get_profile("quick"), max_examples=400)
settings.load_profile("quick")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def slow_clock(monkeypatch):
    """Progress bars find that a second has passed whenever they look."""
    monkeypatch.setattr("tqdm.std.time", itertools.count(1).__next__)


@pytest.fixture(scope="session")
def public_data():
    """The folder of public data sets, which the repository does not hold."""
    if "ALPHAGAMMA_DATA" not in os.environ:
        pytest.skip("ALPHAGAMMA_DATA does not name a folder of public data")
    return Path(os.environ["ALPHAGAMMA_DATA"])
