"""Keeping the list for a history of a few items at least as good as the popular one."""

from dataclasses import replace
from functools import cache

import numpy as np
from scipy import sparse

from tfbivae.data.interactions import Interactions
from tfbivae.evaluation import Popularity, ndcg
from tfbivae.evaluation.vectors import Vectors
from tfbivae.models.fold_in import FoldIn

_FEWEST_USERS, _MOST_USERS = 100, 1000


def with_doubt(encoder: FoldIn, items: Vectors, seen: Interactions) -> FoldIn:
    """For the tied encoder, whose list comes close to the popular one as its vector shrinks.

    Where one item says little, its vector is shrunk. That is judged by reading one item of each of
    some users, and ranking their others.
    """
    random, degrees = np.random.default_rng(0), seen.user_degrees()
    users = random.permutation(np.flatnonzero(degrees > 1))[:_MOST_USERS]
    if len(users) < _FEWEST_USERS:
        return encoder
    whole, rows = seen.matrix[users], np.arange(len(users))
    read = whole.indptr[:-1] + random.integers(degrees[users])
    history = sparse.csr_array((whole.data[read], (rows, whole.indices[read])), whole.shape)
    vectors, rest = encoder(history)[0], whole - history

    @cache
    def score(doubt: float) -> float:
        return ndcg(lambda some: items.scores((1 - doubt) * vectors[some]), rest, history, 50, rows)

    if score(0) > 1.05 * ndcg(Popularity(seen).scores, rest, history, 50, rows):
        return encoder
    doubt = np.array(max((0, 0.5, 0.75, 0.9), key=score), np.float32)
    return replace(encoder, weights={**encoder.weights, "doubt": doubt})


def with_popular_shift(encoder: FoldIn, items: Vectors, seen: Interactions) -> FoldIn:
    """For other encoders, which lose to popularity below about ten items.

    The shift moves an empty history onto the vector whose scores best fit log popularity, above
    all for popular items.
    """
    counts = seen.item_degrees()[:, None].astype(np.float64)
    inputs = np.c_[items.values, np.ones_like(counts)]
    target = np.log(np.maximum(counts, 1)) - items.bias[:, None]
    popular = np.linalg.lstsq(inputs * counts, target * counts)[0][:-1, 0]
    empty = encoder(sparse.csr_array((1, len(counts)), dtype=np.float32))[0][0]
    shift = (popular - empty).astype(np.float32)
    return replace(encoder, weights={**encoder.weights, "popular_shift": shift})
