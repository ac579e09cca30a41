"""Features by truncated SVD: the default preset's."""

from typing import TypeAlias

import numpy as np
from scipy import sparse

Block: TypeAlias = sparse.csr_array | np.ndarray
"""One source, [rows, columns]: sparse ones and zeros, or dense vectors."""

_MOST_COLUMNS, _LEADING, _SHUFFLES = 20_000, 64, 20  # what `relevance` looks at


def features(blocks: list[Block], width: int, seed: int) -> np.ndarray:
    """[rows, at most `width`], in which each source weighs the same. Rows with nothing stay 0."""
    from sklearn.feature_extraction.text import TfidfTransformer
    from sklearn.preprocessing import normalize

    weighted = [
        TfidfTransformer().fit_transform(block) if sparse.issparse(block) else normalize(block)
        for block in blocks
    ]
    if any(map(sparse.issparse, weighted)):
        joined = sparse.hstack([sparse.csr_array(block) for block in weighted], "csr")
    else:
        joined = np.hstack(weighted)
    reduced = project(normalize(joined), width, seed)
    # The floor keeps a row that the leading directions miss from becoming magnified rounding.
    reduced /= np.maximum(np.linalg.norm(reduced, axis=1, keepdims=True), 0.01)
    rows = described(joined)
    reduced[rows] -= reduced[rows].mean(0)
    return reduced


def relevance(features: np.ndarray, matrix: sparse.csr_array, seed: int) -> float:
    """A weight from 0.05 to 1: full if rows that share a column are clearly more alike than chance.

    `matrix` is [columns, rows]. Chance is the same measure with the features dealt out at random.
    """
    random = np.random.default_rng(seed)
    sizes = np.diff(matrix.indptr)
    shared = random.permutation(np.flatnonzero(sizes > 1))[:_MOST_COLUMNS]
    matrix, pairs = (matrix[shared] > 0).astype(np.float32), sizes[shared] * (sizes[shared] - 1.0)

    def likeness(table: np.ndarray) -> float:
        """The sum over columns of the mean inner product of two different rows."""
        own = matrix @ np.square(table).sum(1)
        return float(np.sum((np.square(matrix @ table).sum(1) - own) / pairs))

    leading = np.ascontiguousarray(features[:, :_LEADING])
    chance = [likeness(random.permutation(leading)) for _ in range(_SHUFFLES)]
    deviations = (likeness(leading) - np.mean(chance)) / (np.std(chance) + 1e-9)
    return float(np.clip((deviations - 3) / 3, 0.05, 1))


def project(block: Block, width: int, seed: int) -> np.ndarray:
    """The rows' coordinates along the `width` leading directions; all of them, if there are few."""
    from sklearn.utils.extmath import randomized_svd

    if block.shape[1] <= width:
        return block if isinstance(block, np.ndarray) else block.toarray()
    directions = randomized_svd(block, min(width, block.shape[0]), n_iter=3, random_state=seed)[2]
    return np.asarray(block @ directions.T)


def described(block: Block) -> np.ndarray:
    """Which rows are not all zero."""
    return np.asarray((block != 0).sum(1)).ravel() > 0
