import tracemalloc

import numpy as np
import pytest
from scipy import sparse

from tfbivae.errors import DivergedError
from tfbivae.evaluation import ranking


def assert_sorted_naively(lists, scores, k):
    assert lists.positions.shape == (len(scores), min(k, scores.shape[1]))
    for row, positions, best in zip(scores, *lists, strict=True):
        expected = [at for at in np.argsort(-row, kind="stable")[:k] if row[at] > -np.inf]
        padding = len(positions) - len(expected)
        assert positions.tolist() == expected + [-1] * padding
        assert best.tolist() == row[expected].tolist() + [-np.inf] * padding


@pytest.mark.parametrize("kind", ["distinct", "ties", "extremes", "sorted", "mostly barred"])
def test_top_k_equals_a_stable_sort(kind):
    random = np.random.default_rng(0)
    for _ in range(120):
        shape = random.integers(0, 6), int(np.exp(random.uniform(0, 8)))
        scores = random.standard_normal(shape)
        if kind == "ties":
            scores = scores.round()
        elif kind == "extremes":
            scores = random.choice([0.0, -0.0, 1e-44, -1e-44, 3e38, -3e38, np.inf, -np.inf], shape)
        elif kind == "sorted":
            scores.sort()
        elif kind == "mostly barred":
            scores[random.random(shape) < 0.97] = -np.inf
        scores = scores.astype(np.float32)
        k = int(np.exp(random.uniform(-0.2, 6)))
        assert_sorted_naively(ranking.top_k(scores, k), scores, k)


@pytest.mark.parametrize("column", [0, 500, 1008])
def test_a_score_that_is_not_a_number_is_an_error(column):
    scores = np.ones((2, 1009), np.float32)
    scores[1, column] = np.nan
    with pytest.raises(DivergedError):
        ranking.top_k(scores, 3)


@pytest.mark.parametrize("layout", ["C", "F"])
def test_blocks_and_threads_do_not_change_the_lists(monkeypatch, layout):
    monkeypatch.setattr(ranking, "_BLOCK_CELLS", 700)
    random = np.random.default_rng(1)
    scores = random.integers(20, size=(90, 100)).astype(np.float32)
    excluded, barred = random.random(scores.shape) < 0.3, random.random(100) < 0.2
    excluded[5] = True
    rows = np.append(random.permutation(90)[:60], 5)

    def score(rows):
        return np.array(scores[rows], order=layout)

    lists = ranking.rank(score, rows, 100, 12, sparse.csr_array(excluded), barred)
    assert_sorted_naively(lists, np.where(excluded | barred, -np.inf, scores)[rows], 12)


def test_memory_is_bounded_by_a_block(monkeypatch):
    monkeypatch.setattr(ranking, "_BLOCK_CELLS", 2**16)
    monkeypatch.setattr(ranking, "_MAX_THREADS", 2)
    users = items = 3000
    scores = np.random.default_rng(0).random(items, np.float32)
    tracemalloc.start()
    ranking.rank(lambda rows: np.tile(scores, (len(rows), 1)), np.arange(users), items, 5)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < users * items * 4 / 10
