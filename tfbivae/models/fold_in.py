"""A trained encoder as plain arrays, so that a history becomes a vector without TensorFlow."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import sparse

Array = Any  # a NumPy array or a TensorFlow tensor, according to `xp`

ACTIVATIONS = {
    "linear": lambda x, xp: x,
    "tanh": lambda x, xp: xp.tanh(x),
    "relu": lambda x, xp: xp.maximum(x, 0.0),
}


def posterior(
    pooled: Array, degree: Array, weights: Mapping[str, Array], config: Mapping[str, Any], xp: Any
) -> tuple[Array, Array]:
    """Posterior means and standard deviations, each [rows, dimensions]."""
    activation = ACTIVATIONS[config["activation"]]
    hidden = activation(pooled + weights["bias"], xp)
    mean = xp.matmul(hidden, weights["mean_kernel"]) + weights["mean_bias"]
    scale = xp.matmul(hidden, weights["scale_kernel"]) + weights["scale_bias"]
    return mean, 0.5 + 0.5 * xp.tanh(0.5 * scale)


@dataclass(frozen=True)
class FoldIn:
    """Turns histories into the vectors that are scored."""

    table: np.ndarray  # [items, hidden]: a history is pooled as the sum of its rows
    weights: Mapping[str, Array]
    config: Mapping[str, Any]

    def head(self, pooled: Array, degree: Array, xp: Any = np) -> tuple[Array, Array]:
        """Vectors and their spread, from pooled rows [batch, hidden] and float counts [batch].

        `xp` is `numpy`, or `keras.ops` inside a TensorFlow graph.
        """
        return posterior(pooled, degree, self.weights, self.config, xp)

    def __call__(self, histories: sparse.csr_array) -> tuple[np.ndarray, np.ndarray]:
        """Vectors and their spread for the rows of a [batch, items] matrix."""
        degree = np.diff(histories.indptr).astype(np.float32)
        return self.head(histories.astype(np.float32) @ self.table, degree)

    def with_items(self, rows: np.ndarray) -> Self:
        """The same encoder over a subset of the catalogue."""
        return replace(self, table=self.table[rows])
