import numpy as np
import pytest

from tfbivae import random_split
from tfbivae.baselines.searching import Task


@pytest.fixture(scope="session")
def split(make_interactions):
    """Four groups of users, each of which mostly takes from its own quarter of the items."""
    same = np.arange(120)[:, None] % 4 == np.arange(80) % 4
    taken = np.random.default_rng(0).random(same.shape) < np.where(same, 0.6, 0.02)
    return random_split(make_interactions(taken))


@pytest.fixture(scope="session")
def task(split):
    return Task(split.train, split.validation, k=10)
