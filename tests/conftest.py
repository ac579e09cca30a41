"""Fixtures for every area. None of them trains a model or imports TensorFlow."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from tfbivae.cli import main
from tfbivae.data.interactions import Interactions
from tfbivae.models.fold_in import FoldIn
from tfbivae.recommender import Recommender, Vectors


def _interactions(dense, users=None, items=None):
    dense = np.asarray(dense, np.float32)
    users = [f"u{row}" for row in range(dense.shape[0])] if users is None else users
    items = [f"i{column}" for column in range(dense.shape[1])] if items is None else items
    return Interactions(
        pd.Index(users, dtype=str), pd.Index(items, dtype=str), sparse.csr_array(dense)
    )


def _recommender(users=40, items=60, dimensions=8, seed=0, seen=None, **fields):
    random = np.random.default_rng(seed)

    def normal(*shape):
        return random.standard_normal(shape, np.float32)

    def vectors(rows):
        spread = random.uniform(0.1, 0.5, (rows, dimensions)).astype(np.float32)
        return Vectors(normal(rows, dimensions), normal(rows), spread)

    if seen is None:
        seen = _interactions(random.random((users, items)) < random.uniform(0.02, 0.4, items))
    users, items = seen.matrix.shape
    hidden = dimensions + 4
    weights = {
        "bias": normal(hidden),
        "heads_kernel": normal(hidden, 2 * dimensions),
        "heads_bias": normal(2 * dimensions),
    }
    fields.setdefault("fold_in", FoldIn(normal(items, hidden) / 4, weights, {"activation": "tanh"}))
    return Recommender(seen, vectors(users), vectors(items), **fields)


@pytest.fixture(scope="session")
def make_interactions():
    """`(dense, users=None, items=None)`. The ids default to u0, u1, ... and i0, i1, ..."""
    return _interactions


@pytest.fixture(scope="session")
def make_recommender():
    """`(users=40, items=60, dimensions=8, seed=0, seen=None, **fields)`, from random arrays."""
    return _recommender


@pytest.fixture
def recommender():
    return _recommender()


@pytest.fixture
def saved_model(recommender, tmp_path):
    """The folder that holds `recommender`."""
    recommender.save(tmp_path / "model")
    return tmp_path / "model"


@pytest.fixture
def cli(capsys):
    """Runs a command in this process: `cli("recommend", folder, "--all")` -> status, out, err."""

    def run(*words):
        capsys.readouterr()
        status = main(words)
        out, err = capsys.readouterr()
        return SimpleNamespace(status=status, out=out, err=err)

    return run
