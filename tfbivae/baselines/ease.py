"""EASE, a linear item-to-item model with a closed form (Steck 2019).

With P = (X'X + penalty I)^-1, the scores are X - X P / diag(P). Since X P = (XX' + penalty I)^-1 X,
they can be had from the Gram matrix of either side, and the smaller is used. X is binary.
"""

from collections.abc import Callable, Iterator
from functools import cache

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from tfbivae.baselines.climbing import Range
from tfbivae.baselines.searching import Method, Stages, Task
from tfbivae.data.interactions import Interactions
from tfbivae.data.limits import memory_limit
from tfbivae.errors import DivergedError, InputError

_SQUARES = 3  # the Gram matrix, the best inverse so far, and the one being tried
_USABLE_MEMORY = 0.75
_BLOCK_CELLS = 2**22


class Ease:
    """A trained EASE model."""

    def __init__(self, seen: Interactions, gram: np.ndarray, penalty: float) -> None:
        """`gram` is that of the rows of `_smaller_side(seen)`."""
        self.seen, self.inverse = seen, _inverse(gram, penalty)
        self.matrix, self.by_user = seen.matrix.sign(), len(gram) < len(seen.items)
        self.diagonal = self.inverse.diagonal()
        if self.by_user:
            columns = self.matrix.T.tocsr()
            forms = [
                columns[block].multiply(columns[block] @ self.inverse).sum(1)
                for block in _blocks(*columns.shape)
            ]
            self.diagonal = (1 - np.concatenate(forms)) / penalty

    def scores(self, user_rows: np.ndarray) -> np.ndarray:
        rows = self.matrix[user_rows]
        product = self.inverse[user_rows] @ self.matrix if self.by_user else rows @ self.inverse
        return rows.toarray() - product / self.diagonal


def _smaller_side(seen: Interactions) -> sparse.csr_array:
    matrix = seen.matrix.sign()
    return matrix if len(seen.users) < len(seen.items) else matrix.T.tocsr()


def _blocks(rows: int, columns: int) -> Iterator[slice]:
    step = max(1, _BLOCK_CELLS // columns)
    return (slice(start, min(start + step, rows)) for start in range(0, rows, step))


def _gram(rows: sparse.csr_array) -> np.ndarray:
    """In blocks, because the sparse product of the whole can be larger than the dense."""
    gram, columns = np.empty((rows.shape[0],) * 2, np.float32), rows.T.tocsr()
    for block in _blocks(*gram.shape):
        gram[block] = (rows[block] @ columns).toarray()
    return gram


def _inverse(gram: np.ndarray, penalty: float) -> np.ndarray:
    """(gram + penalty I)^-1, with no square array but the result."""
    square = gram.copy()
    square.flat[:: len(square) + 1] += penalty
    # LAPACK works in place on the transpose, and leaves zeros below the diagonal of `square`.
    factor, failed = lapack.spotrf(square.T, lower=True, overwrite_a=True)
    if failed:
        raise DivergedError(f"EASE's penalty {penalty} is too small for this data. Raise it.")
    square = lapack.spotri(factor, lower=True, overwrite_c=True)[0].T
    for block in _blocks(*square.shape):
        square[block, : block.stop] += np.tril(square[: block.stop, block].T, block.start - 1)
    return square


def _prepare(task: Task) -> Callable[..., Stages]:
    size, available = min(task.train.matrix.shape), _USABLE_MEMORY * memory_limit()
    if (needed := _SQUARES * 4 * size**2) > available:
        side = "item" if size == len(task.train.items) else "user"
        raise InputError(
            f"EASE inverts a matrix of {size:,} x {size:,}, which needs {needed / 1e9:.1f} GB, and "
            f"the limit here is {available / 1e9:.1f} GB. Raise --min-{side}-count, or choose "
            "other --models."
        )
    gram = cache(lambda: _gram(_smaller_side(task.train)))

    def train(penalty: float) -> Stages:
        yield 0, Ease(task.train, gram(), penalty)

    return train


EASE = Method(_prepare, {"penalty": Range.geometric(1, 1e6, 200)})
