"""Which items of a history a score owes most to."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from tfbivae.data.ids import lookup, normalise
from tfbivae.errors import InputError
from tfbivae.evaluation.ranking import checked_k, top_k
from tfbivae.models.fold_in import FoldIn, input_weight
from tfbivae.recommender.lists import Candidates


def reasons(
    encoder: FoldIn, history: sparse.csr_array, catalogue: Candidates, items: Any, k: int
) -> pd.DataFrame:
    """For each of `items`, the k entries of a one-row history that contribute most."""
    targets = positions(catalogue.ids, items, "item")
    falls = _contributions(encoder, history, catalogue.vectors.values[targets])
    lists = top_k(falls.astype(np.float32), checked_k(k))
    target, place = np.indices(lists.positions.shape)
    return pd.DataFrame(
        {
            "item": catalogue.ids.take(targets[target.ravel()]),
            "because": catalogue.ids.take(history.indices[lists.positions.ravel()]),
            "rank": place.ravel() + 1,
            "contribution": lists.scores.ravel(),
        }
    )


def positions(known: pd.Index, ids: Any, side: str) -> np.ndarray:
    """The positions of ids that must all be known."""
    ids = normalise(ids)
    found = lookup(known, ids)
    if (found < 0).any():
        raise InputError(
            f"the model does not know the {side} {ids[found < 0][0]!r}, so it has nothing to "
            f"explain. Pass one that it was trained on."
        )
    return found


def _contributions(encoder: FoldIn, history: sparse.csr_array, targets: np.ndarray) -> np.ndarray:
    """How far each target's score falls when one entry leaves the history, [targets, entries].

    `history` is one row, and `targets` holds item vectors. Pooling is a sum, so leaving an entry
    out is a subtraction, and the cost is linear in the length of the history.
    """
    parts = input_weight(history.data, np)[:, None] * encoder.table[history.indices]
    pooled = parts.sum(axis=0, keepdims=True)
    whole, _ = encoder.head(pooled, np.full(1, len(parts), np.float32))
    without, _ = encoder.head(pooled - parts, np.full(len(parts), len(parts) - 1, np.float32))
    return targets @ (whole - without).T
