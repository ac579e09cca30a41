"""Fixtures for every area. None of them trains a model or imports TensorFlow."""

import os
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from tfbivae.cli import main
from tfbivae.data.interactions import Interactions
from tfbivae.evaluation import HistoryScorer, Scorer, evaluate
from tfbivae.models.fold_in import FoldIn
from tfbivae.recommender import Recommender, Vectors

# Tiny models spend their time compiling, not running.
os.environ.setdefault("XLA_FLAGS", "--xla_backend_optimization_level=0")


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


def _check_scorer(model):
    assert isinstance(model, Scorer)
    seen = model.seen
    rows = np.arange(len(seen.users))
    scores = model.scores(rows)
    assert (scores.shape, scores.dtype) == (seen.matrix.shape, np.float32)
    assert np.isfinite(scores).all()
    assert np.ptp(scores) > 0
    expected = scores.copy()
    close = partial(np.testing.assert_allclose, rtol=1e-4, atol=1e-4 * np.abs(expected).max())

    scores[:] = -1  # the ranking routine writes into what it is given
    close(model.scores(rows), expected)
    picks = [rows[:1], rows[::-1], rows[[1, 0, 1]], rows[1::2].astype(np.int32)]
    with ThreadPoolExecutor(4) as pool:
        for picked, result in zip(picks, pool.map(model.scores, picks), strict=True):
            close(result, expected[picked])

    missing = _interactions(seen.matrix.toarray() == 0, seen.users, seen.items)
    assert evaluate(model, missing, len(seen.items))[f"ndcg@{len(seen.items)}"] == pytest.approx(1)

    if isinstance(model, HistoryScorer):
        histories = sparse.vstack([seen.matrix[:3], sparse.csr_array((1, len(seen.items)))], "csr")
        folded = model.history_scores(histories.astype(np.float32))
        assert (folded.shape, folded.dtype) == (histories.shape, np.float32)
        assert np.isfinite(folded).all()
        close(model.history_scores(seen.matrix[[2]]), folded[[2]])


@pytest.fixture(scope="session")
def check_scorer():
    """`check_scorer(model)` asserts the contract that every `Scorer` keeps. Use a small model."""
    return _check_scorer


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
