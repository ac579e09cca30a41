"""Ranking metrics with binary relevance, on arrays."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from tfbivae.evaluation.ranking import ScoreFunction, batches, cells, rank

METRICS = ("ndcg", "recall", "precision", "map", "mrr", "hit_rate")


def per_user(hits: np.ndarray, relevant: np.ndarray, k: int) -> dict[str, np.ndarray]:
    """Each of METRICS at k, shape [users].

    `hits` [users, places] marks the held-out items in each list, and `relevant` [users] counts
    each user's held-out items, listed or not.
    """
    users = len(hits)
    user, place = np.nonzero(hits[:, :k])
    found = np.bincount(user, minlength=users)
    earlier = np.arange(len(user)) - (np.cumsum(found) - found)[user]
    possible = np.minimum(relevant, k)
    return {
        "ndcg": np.bincount(user, 1 / np.log2(place + 2), users) / ideal_dcg(relevant, k),
        "recall": found / relevant,
        "precision": found / k,
        "map": np.bincount(user, (earlier + 1) / (place + 1), users) / possible,
        "mrr": np.bincount(user, (earlier == 0) / (place + 1), users),
        "hit_rate": (found > 0).astype(float),
    }


def ideal_dcg(relevant: np.ndarray, k: int) -> np.ndarray:
    """The DCG@k of a perfect list, for each count of held-out items."""
    possible = np.minimum(relevant, k)
    return np.cumsum(1 / np.log2(np.arange(possible.max(initial=0)) + 2))[possible - 1]


def judged_lists(
    score: ScoreFunction,
    held_out: sparse.csr_array,
    excluded: sparse.csr_array | None,
    k: int,
    rows: np.ndarray,
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """For each batch of `rows`: the rows, their lists' positions, and which places are hits."""
    columns = held_out.shape[1]
    for batch in batches(rows, min(k, columns)):
        positions = rank(score, batch, columns, k, excluded).positions
        listed = positions + np.arange(len(batch))[:, None] * columns
        wanted = np.append(np.sort(cells(held_out[batch])), len(batch) * columns)
        yield (
            batch,
            positions,
            (wanted[np.searchsorted(wanted, listed)] == listed) & (positions >= 0),
        )


def ndcg(
    score: ScoreFunction,
    held_out: sparse.csr_array,
    excluded: sparse.csr_array | None,
    k: int,
    rows: np.ndarray | None = None,
) -> float:
    """Mean NDCG@k over those of `rows` (by default all) that have held-out entries; 0 if none has.

    `score(some_rows)` returns a new float32 [some_rows, items] array, and is called from threads.
    """
    relevant = np.diff(held_out.indptr)
    rows = np.flatnonzero(relevant) if rows is None else rows[relevant[rows] > 0]
    total = sum(
        per_user(hits, relevant[batch], k)["ndcg"].sum()
        for batch, _, hits in judged_lists(score, held_out, excluded, k, rows)
    )
    return float(total / max(1, len(rows)))
