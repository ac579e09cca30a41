"""Ids are text, exactly as written. This module holds the one exception, and the look-up."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tfbivae.data.limits import MAX_ID_LENGTH
from tfbivae.errors import InputError

# A column of whole numbers with one blank becomes floats in pandas, and is saved as "17850.0".
_WHOLE_FLOAT = re.compile(r"(-?\d+)\.0")
_ROUNDED = re.compile(r"\d(\.\d+)?[eE]\+\d\d")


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


def encode(
    column: pa.ChunkedArray, place: str, decimal_comma: bool = False
) -> tuple[np.ndarray, pd.Index]:
    """A column of ids as each row's position (-1 if blank) and the distinct ids.

    Ids are sorted, shorter ones first, so numbers are in order and the order of rows is immaterial.
    """
    try:
        encoded = column.dictionary_encode()
    except pa.ArrowNotImplementedError:
        raise InputError(f"{place}: {column.type} cannot be an id. Use text or numbers.") from None
    written = encoded.chunks[-1].dictionary.to_pylist()  # all chunks share one dictionary
    if pa.types.is_floating(column.type):
        exact_below = 2 ** (np.finfo(column.type.to_pandas_dtype()).nmant + 1)
        written = [
            "" if np.isnan(id_) else f"{id_:.3e}" if abs(id_) >= exact_below else id_
            for id_ in written
        ]
    if decimal_comma and all(re.fullmatch(r"\s*(-?\d+,0)?\s*", id_) for id_ in written):
        written = [id_.replace(",", ".") for id_ in written]
    names = [normalise_one(id_) for id_ in written]
    known = sorted(sorted(set(names) - {""}), key=len)
    _check(known, place)
    index = pd.Index(known, dtype=str)
    positions = np.append(index.get_indexer(names), -1).astype(np.int32)
    codes = [positions[chunk.indices.fill_null(-1).to_numpy()] for chunk in encoded.chunks]
    return np.concatenate(codes), index


def look_alikes(known: pd.Index) -> int:
    """How many ids differ from another only in letter case or Unicode form."""
    folded = pc.utf8_lower(pc.utf8_normalize(pa.array(known, pa.string()), "NFKC"))
    return len(known) - int(pc.count_distinct(folded).as_py())


def _check(known: list[str], place: str) -> None:
    for id_ in known:
        if len(id_) > MAX_ID_LENGTH or "\n" in id_:
            raise InputError(
                f"{place}: the id {id_[:40]!r} is not one line of at most {MAX_ID_LENGTH:,} "
                "characters. Check the choice of column, and look for a quote that never closes."
            )
        if "+" in id_ and _ROUNDED.fullmatch(id_):
            raise InputError(
                f"{place}: the id {id_} is in scientific notation, which can round different ids "
                "into one. Export the column again, as text."
            )
