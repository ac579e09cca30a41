"""Features by truncated SVD: the default preset's."""

import numpy as np
from scipy import sparse

Block = sparse.csr_array | np.ndarray
"""One source, [rows, columns]: sparse ones and zeros, or dense vectors."""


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


def project(block: Block, width: int, seed: int) -> np.ndarray:
    """The rows' coordinates along the `width` leading directions; all of them, if there are few."""
    from sklearn.utils.extmath import randomized_svd

    if block.shape[1] <= width:
        return block.toarray() if sparse.issparse(block) else block
    directions = randomized_svd(block, min(width, block.shape[0]), n_iter=3, random_state=seed)[2]
    return np.asarray(block @ directions.T)


def described(block: Block) -> np.ndarray:
    """Which rows are not all zero."""
    return np.asarray((block != 0).sum(1)).ravel() > 0
