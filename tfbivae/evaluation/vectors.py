"""One side of a trained model, as plain arrays."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Vectors:
    """The posterior of every user, or of every item."""

    values: np.ndarray  # [rows, dimensions]: posterior means, scaled so that products are logits
    bias: np.ndarray  # [rows]
    spread: np.ndarray  # [rows, dimensions]: posterior standard deviations, in units of `values`

    def scores(self, queries: np.ndarray) -> np.ndarray:
        """Every row's score for each vector of the other side, shape [queries, rows]."""
        scores = queries @ self.values.T
        scores += self.bias
        return scores


@dataclass(frozen=True)
class Directions(Vectors):
    """The same vectors, scored by cosine. One of no length scores 0."""

    inverse_lengths: np.ndarray  # [rows]; kept apart, so that the table is never copied

    @classmethod
    def of(cls, vectors: Vectors) -> "Directions":
        return cls(vectors.values, vectors.bias, vectors.spread, _inverse_lengths(vectors.values))

    def scores(self, queries: np.ndarray) -> np.ndarray:
        scores = (queries * _inverse_lengths(queries)[:, None]) @ self.values.T
        scores *= self.inverse_lengths
        return scores


def _inverse_lengths(values: np.ndarray) -> np.ndarray:
    return 1 / np.sqrt(np.maximum(np.einsum("ij,ij->i", values, values), 1e-30))
