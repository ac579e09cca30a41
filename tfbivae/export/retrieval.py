"""Exact top-k over the catalogue inside a graph, in bounded memory."""

from collections.abc import Callable, Mapping
from importlib.util import find_spec
from typing import Any

import numpy as np
import tensorflow as tf

LEFT_OUT = -np.inf

Query = Mapping[str, tf.Tensor]
"""`vectors` [rows, width]; `left_out` [cells, 2], as (row, item); and for a cosine, `scale` [items]
with `scaled` [rows], the rows it applies to."""


def masked_scores(query: Query, table: tf.Tensor) -> tf.Tensor:
    """Every item's score, shape [rows, items].

    Masking here, rather than asking for k plus the longest history and filtering afterwards, means
    that a row pays only for its own history.
    """
    # With the table on the left, a few rows take a fifth of the time in builds without oneDNN.
    scores = tf.transpose(tf.matmul(table, query["vectors"], transpose_b=True))
    if "scale" in query:
        scores = tf.where(query["scaled"][:, None], scores * query["scale"], scores)
    cells = query["left_out"]
    return tf.tensor_scatter_nd_update(scores, cells, tf.fill(tf.shape(cells)[:1], LEFT_OUT))


class Index(tf.Module):
    """A table of items, searched by TFRS's `BruteForce` layer wherever TFRS can be installed."""

    def __init__(self, table: np.ndarray) -> None:
        super().__init__()
        if find_spec("tensorflow_recommenders") is None:
            self._weights = [tf.Variable(table)]
            self.search = lambda query, k: tf.math.top_k(masked_scores(query, self.table), k)
            return
        import tensorflow_recommenders as tfrs

        class MaskedBruteForce(tfrs.layers.factorized_top_k.BruteForce):
            _compute_score = staticmethod(masked_scores)

        layer = MaskedBruteForce().index(tf.constant(table))
        # Only the variables are saved, so loading needs neither TFRS nor Keras.
        self._weights = list(layer.weights)
        self.search = lambda query, k: layer(query, k=k)

    @property
    def table(self) -> tf.Tensor:
        return self._weights[-1].value()


def in_blocks(
    function: Callable[[slice], tuple[tf.Tensor, ...]], total: tf.Tensor, size: int, *dtypes: Any
) -> list[tf.Tensor]:
    """`function` over consecutive slices of `range(total)`, one at a time, with results joined."""
    blocks = tf.maximum((total + size - 1) // size, 1)

    def step(block: tf.Tensor, results: list[tf.TensorArray]) -> tuple[tf.Tensor, list]:
        parts = function(slice(block * size, (block + 1) * size))
        return block + 1, [old.write(block, new) for old, new in zip(results, parts, strict=True)]

    empty = [tf.TensorArray(dtype, blocks, infer_shape=False) for dtype in dtypes]
    _, results = tf.while_loop(
        lambda block, _: block < blocks, step, (0, empty), parallel_iterations=1
    )
    return [result.concat() for result in results]
