"""Ids are text, exactly as written. This module holds the one exception, and the look-up."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

# A column of whole numbers with one blank becomes floats in pandas, and is saved as "17850.0".
_WHOLE_FLOAT = re.compile(r"(-?\d+)\.0")


def normalise_one(id_: object) -> str:
    """The one spelling of an id: 17850, 17850.0 and " 17850.0" all give "17850"."""
    text = (id_.decode(errors="replace") if isinstance(id_, bytes) else str(id_)).strip()
    if text.endswith(".0") and (whole := _WHOLE_FLOAT.fullmatch(text)):
        return whole[1]
    return text


def normalise(ids: object) -> pd.Index:
    """One id, or any iterable of them, as an index of strings in the same order."""
    if isinstance(ids, str | bytes) or not isinstance(ids, Iterable):
        ids = [ids]
    return pd.Index([normalise_one(id_) for id_ in ids], dtype=str)


def lookup(known: pd.Index, ids: object) -> np.ndarray:
    """The position in `known` of each of a caller's ids, or -1 for one that is not there."""
    return np.asarray(known.get_indexer(normalise(ids)))
