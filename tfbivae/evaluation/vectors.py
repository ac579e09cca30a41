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
