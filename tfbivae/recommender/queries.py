"""The ways to ask for lists: by id, or by history."""

from collections.abc import Callable, Mapping
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from tfbivae.data.ids import lookup, normalise, warn_of_unknown
from tfbivae.data.interactions import Interactions, merge_entries
from tfbivae.errors import InputError
from tfbivae.evaluation.ranking import rows_or_empty
from tfbivae.evaluation.vectors import Vectors
from tfbivae.models.fold_in import FoldIn
from tfbivae.recommender.lists import Queries


def by_id(
    column: str,
    ids: Any,
    known: pd.Index,
    vectors: Vectors,
    excluded: Callable[[np.ndarray], sparse.csr_array] | None,
) -> Queries:
    """Queries for `ids` (None for all). `excluded(rows)` is what their lists must leave out."""
    if ids is None:
        ids, rows = known, np.arange(len(known))
    else:
        ids = normalise(ids)
        rows = lookup(known, ids)
    return Queries(
        column,
        ids,
        rows >= 0,
        lambda batch: (vectors.values[rows[batch]], vectors.spread[rows[batch]]),
        None if excluded is None else lambda batch: rows_or_empty(excluded, rows[batch]),
    )


def by_history(names: pd.Index, matrix: sparse.csr_array, encoder: FoldIn, hide: bool) -> Queries:
    """Queries for the rows of a [names, items] matrix, whose items the lists may have to hide."""
    return Queries(
        "user",
        names,
        np.diff(matrix.indptr) > 0,
        lambda batch: encoder(matrix[batch]),
        (lambda batch: matrix[batch]) if hide else None,
        source="history",
    )


def histories(given: Any, seen: Interactions) -> tuple[pd.Index, sparse.csr_array]:
    """Names, and a [names, items] matrix over the model's items. A bare list is named ""."""
    if isinstance(given, Interactions):
        unknown = given.items[(given.item_degrees() > 0) & ~given.items.isin(seen.items)]
        names, matrix = given.users, given.aligned(given.users, seen.items)
    else:
        if given is None or isinstance(given, pd.DataFrame):
            raise InputError(
                f"a history is a list of item ids, not {type(given).__name__}. For a table of "
                "many histories, pass read_interactions(table)."
            )
        named = given if isinstance(given, Mapping) else {"": given}
        lists = [normalise(items).tolist() for items in named.values()]
        names, items = normalise(named), normalise(chain.from_iterable(lists))
        rows = np.repeat(np.arange(len(lists)), [len(items) for items in lists])
        columns = lookup(seen.items, items)
        found, unknown = columns >= 0, items[columns < 0]
        shape = len(names), len(seen.items)
        matrix, _ = merge_entries(rows[found], columns[found], shape, np.ones(found.sum()))
    warn_of_unknown(unknown, "item(s) in the history")
    return names, matrix if seen.options.counts else matrix.sign()
