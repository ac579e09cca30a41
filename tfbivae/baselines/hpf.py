"""Hierarchical Poisson factorisation, by coordinate ascent (Gopalan et al. 2015)."""

from functools import partial

import numpy as np
from scipy import sparse, special

from tfbivae.baselines.climbing import Range
from tfbivae.baselines.searching import Factors, Method, Stages, Task

_ITERATIONS, _STAGE = 300, 10
_CHUNK = 8192  # entries whose gathered vectors stay in the processor's cache


class GammaSide:
    """The Gamma posteriors of each row's factors, and the mean of its activity.

    A factor's prior is Gamma(prior, activity), and an activity's is Gamma(prior, prior).
    """

    def __init__(
        self, matrix: sparse.csr_array, dimensions: int, prior: float, random: np.random.Generator
    ) -> None:
        self.matrix, self.prior = matrix, prior
        self.rows = np.repeat(np.arange(matrix.shape[0], dtype=np.int32), np.diff(matrix.indptr))
        self.activity = np.ones((matrix.shape[0], 1), np.float32)
        self._set(*prior + random.random((2, matrix.shape[0], dimensions), np.float32) / 10)

    def update(self, other: "GammaSide") -> None:
        """The best posteriors given the other side's."""
        # Each entry is shared among the factors in proportion to the product of both sides'
        # `geometric`. Summed over a row, that is one sparse product, with no [entries, K] array.
        ratios = self.matrix.copy()
        for start in range(0, ratios.nnz, _CHUNK):
            part = slice(start, start + _CHUNK)
            ours = self.geometric.take(self.rows[part], 0)
            theirs = other.geometric.take(ratios.indices[part], 0)
            ratios.data[part] /= np.einsum("ij,ij->i", ours, theirs) + 1e-30
        shape = self.prior + self.geometric * (ratios @ other.geometric)
        self._set(shape, self.activity + other.means.sum(0))
        total = self.means.sum(1, keepdims=True)
        self.activity = self.prior * (1 + shape.shape[1]) / (self.prior + total)

    def _set(self, shape: np.ndarray, rate: np.ndarray) -> None:
        self.means, self.geometric = shape / rate, np.exp(special.digamma(shape)) / rate


def _train(task: Task, dimensions: int, prior: float) -> Stages:
    random, matrix = np.random.default_rng(task.seed), task.train.matrix
    users, items = (GammaSide(m, dimensions, prior, random) for m in (matrix, matrix.T.tocsr()))
    for iteration in range(1, _ITERATIONS + 1):
        users.update(items)
        items.update(users)
        if iteration % _STAGE == 0:
            yield iteration, Factors(task.train, users.means, items.means)


HPF = Method(
    lambda task: partial(_train, task),
    {"dimensions": Range((5, 10, 20, 40, 80, 160), 20), "prior": Range((0.1, 0.3, 1.0), 0.3)},
)
