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


_GROUP = 32  # neighbouring items that `shortlisted_top_k` rules out together
_MIN_SHORTLISTED_SCORES = 2**17  # with fewer, its extra steps cost more than they save


class Index(tf.Module):
    """A table of items, searched by TFRS's `BruteForce` layer wherever TFRS can be installed."""

    def __init__(self, table: np.ndarray) -> None:
        super().__init__()
        self.size = len(table)
        if find_spec("tensorflow_recommenders") is None:
            self._weights = [tf.Variable(table)]
            self._top_k = lambda query, k: tf.math.top_k(_by_row(query, self.table), k)
            return
        import tensorflow_recommenders as tfrs

        class MaskedBruteForce(tfrs.layers.factorized_top_k.BruteForce):
            _compute_score = staticmethod(_by_row)

        layer = MaskedBruteForce().index(tf.constant(table))
        # Only the variables are saved, so loading needs neither TFRS nor Keras.
        self._weights = list(layer.weights)
        self._top_k = lambda query, k: layer(query, k=k)

    @property
    def table(self) -> tf.Tensor:
        return self._weights[-1].value()

    def search(self, query: Query, k: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Scores and positions, each [rows, k], best first. Ties go to the earlier position."""
        is_large = tf.shape(query["vectors"])[0] > _MIN_SHORTLISTED_SCORES // self.size
        return tf.cond(
            is_large & (k < self.size // (4 * _GROUP)),
            lambda: shortlisted_top_k(masked_scores(query, self.table), k),
            lambda: tuple(self._top_k(query, k)),
        )


def masked_scores(query: Query, table: tf.Tensor) -> tf.Tensor:
    """Every item's score, shape [items, rows].

    Masking here, rather than asking for k plus the longest history and filtering afterwards, means
    that a row pays only for its own history.
    """
    # With the table on the left, a few rows take a fifth of the time in builds without oneDNN.
    scores = tf.matmul(table, query["vectors"], transpose_b=True)
    if "scale" in query:
        scores = tf.where(query["scaled"], scores * query["scale"][:, None], scores)
    cells = tf.reverse(query["left_out"], [1])
    # It writes in place; `tensor_scatter_nd_update` copies, which takes as long as the product.
    return tf.raw_ops.ScatterNdNonAliasingAdd(
        input=scores, indices=cells, updates=tf.fill(tf.shape(cells)[:1], LEFT_OUT)
    )


def shortlisted_top_k(scores: tf.Tensor, k: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """`top_k` for each column, several times faster when k is small.

    The k best items lie in the k groups with the highest maxima, and a maximum vectorises.
    """
    size, rows = scores.shape[0], tf.shape(scores)[1]
    grouped = size - size % _GROUP
    flat = tf.reshape(scores, [-1])  # a slice of this is a view; one of `scores` is a copy
    maxima = tf.reduce_max(tf.reshape(flat[: grouped * rows], [size // _GROUP, _GROUP, rows]), 1)
    groups = ascending(tf.math.top_k(tf.transpose(maxima), k).indices)
    members = tf.reshape(groups[:, :, None] * _GROUP + tf.range(_GROUP), [rows, k * _GROUP])
    items = tf.concat([members, tf.tile(tf.range(grouped, size)[None], [rows, 1])], axis=1)
    shortlist = tf.gather(flat, items * rows + tf.range(rows)[:, None])
    best, places = tf.math.top_k(shortlist, k)
    return best, tf.gather(items, places, batch_dims=1)


def ascending(positions: tf.Tensor) -> tf.Tensor:
    """Each row sorted, in fewer operations than `tf.sort` takes."""
    return -tf.math.top_k(-positions, tf.shape(positions)[1]).values


def _by_row(query: Query, table: tf.Tensor) -> tf.Tensor:
    return tf.transpose(masked_scores(query, table))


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
