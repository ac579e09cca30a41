"""One side of a trained model, as plain arrays."""

from dataclasses import dataclass

import numpy as np

from tfbivae.errors import InputError


@dataclass(frozen=True)
class Vectors:
    """The posterior of every user, or of every item."""

    values: np.ndarray  # [rows, dimensions]: posterior means, scaled so that products are logits
    bias: np.ndarray  # [rows]
    spread: np.ndarray  # [rows, dimensions or 1]: posterior standard deviations of `values`

    def scores(self, queries: np.ndarray) -> np.ndarray:
        """Every row's score for each vector of the other side, shape [queries, rows]."""
        scores = queries @ self.values.T
        scores += self.bias
        return scores

    def require_inner_product(self, feature: str) -> None:
        """Refuse `feature` if a score is anything more than an inner product and a bias."""


@dataclass(frozen=True)
class Decoded(Vectors):
    """Vectors under a neural decoder, which adds one hidden layer's output to the inner product."""

    hidden: np.ndarray  # [rows, units]: each row's share of the layer's input, with its bias
    query_kernel: np.ndarray  # [dimensions, units]: gives a query's share
    readout: np.ndarray  # [units]

    def scores(self, queries: np.ndarray) -> np.ndarray:
        scores = super().scores(queries)
        active = np.empty_like(self.hidden)
        for row, share in zip(scores, queries @ self.query_kernel, strict=True):
            row += np.maximum(np.add(self.hidden, share, out=active), 0, out=active) @ self.readout
        return scores

    def require_inner_product(self, feature: str) -> None:
        raise InputError(
            f"{feature} needs scores that are inner products, and a neural decoder's are not. "
            "Train with decoder_units=0."
        )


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

    def require_inner_product(self, feature: str) -> None:
        raise InputError(f"{feature} does not apply to a cosine. Leave it out.")


def _inverse_lengths(values: np.ndarray) -> np.ndarray:
    return 1 / np.sqrt(np.maximum(np.einsum("ij,ij->i", values, values), 1e-30))
