"""Ids are text, exactly as written. This module holds the one exception, and the look-up."""

import math
import re
import warnings
from collections.abc import Iterable

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tfbivae.data.limits import MAX_ID_LENGTH
from tfbivae.data.values import is_text
from tfbivae.errors import InputError

# A column of whole numbers with one blank becomes floats in pandas, and is saved as "17850.0".
_WHOLE_FLOAT = re.compile(r"(-?\d+)\.0")
_ROUNDED = r"^-?\d(\.\d+)?[eE]\+\d\d$"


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
    listed = [ids] if hasattr(ids, "columns") else list(ids)  # a table would give its column names
    for kind in set(map(type, listed)):
        if issubclass(kind, Iterable) and not issubclass(kind, str | bytes):
            raise InputError(f"a {kind.__name__} is not an id. Pass one id, or a flat list of ids.")
    return pd.Index([normalise_one(id_) for id_ in listed], dtype=str)


def lookup(known: pd.Index, ids: object) -> np.ndarray:
    """The position in `known` of each of a caller's ids, or -1 for one that is not there."""
    return np.asarray(known.get_indexer(normalise(ids)))


def warn_of_unknown(ids: pd.Index, what: str) -> None:
    """Report ids that were ignored, if there are any."""
    if len(ids := ids.unique()):
        shown = ", ".join(map(repr, ids[:5])) + (", ..." if len(ids) > 5 else "")
        warnings.warn(f"Ignored {len(ids):,} unknown {what}: {shown}", stacklevel=2)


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
    names = _normalised(encoded.chunks[-1].dictionary, decimal_comma)  # all chunks share it
    distinct = pc.if_else(pc.equal(names, ""), None, names).dictionary_encode()
    known = distinct.dictionary
    _check(known, place)
    keys = pa.table({"length": pc.utf8_length(known), "text": known})
    order = pc.sort_indices(keys, [(name, "ascending") for name in keys.column_names]).to_numpy()
    # Each look-up ends in an extra -1, which is where a -1 leads.
    ranks = np.full(len(known) + 1, -1, np.int32)
    ranks[order] = np.arange(len(known))
    positions = np.append(ranks[distinct.indices.fill_null(-1).to_numpy()], ranks[-1])
    codes = [positions[chunk.indices.fill_null(-1).to_numpy()] for chunk in encoded.chunks]
    return np.concatenate(codes), pd.Index(known.take(order).to_pandas(), dtype=str)


def look_alikes(known: pd.Index) -> int:
    """How many ids differ from another only in letter case or Unicode form."""
    text = pa.array(known, pa.string())
    folded = pc.utf8_lower(pc.utf8_normalize(text, "NFKC"))
    return 0 if folded.equals(text) else len(known) - int(pc.count_distinct(folded).as_py())


def _normalised(written: pa.Array, decimal_comma: bool) -> pa.Array:
    """`normalise` for a million ids: Python sees only those that might change."""
    kind = written.type
    if pa.types.is_floating(kind):
        exact_below = 2 ** (np.finfo(kind.to_pandas_dtype()).nmant + 1)
        ids = [
            "" if math.isnan(id_) else f"{id_:.3e}" if abs(id_) >= exact_below else str(id_)
            for id_ in written.to_pylist()
        ]
        text = pa.array(ids, pa.string())
    elif pa.types.is_integer(kind) or is_text(written):
        text = written.cast(pa.string())
    else:
        text = pa.array(map(str, written.to_pylist()), pa.string())
    if decimal_comma and pc.all(pc.match_substring_regex(text, r"^\s*(-?\d+,0)?\s*$")).as_py():
        text = pc.replace_substring(text, ",", ".")
    odd = pc.match_substring_regex(text, r"^\W|\W$|\.0$")
    changed = pa.array(map(normalise_one, text.filter(odd).to_pylist()), pa.string())
    return pc.replace_with_mask(text, odd, changed)


def _check(known: pa.Array, place: str) -> None:
    runaway = pc.or_(
        pc.greater(pc.utf8_length(known), MAX_ID_LENGTH), pc.match_substring(known, "\n")
    )
    if len(found := known.filter(runaway)):
        raise InputError(
            f"{place}: the id {found[0].as_py()[:40]!r} is not one line of at most "
            f"{MAX_ID_LENGTH:,} characters. Check the choice of column, and look for a quote that "
            "never closes."
        )
    if len(found := known.filter(pc.match_substring_regex(known, _ROUNDED))):
        raise InputError(
            f"{place}: the id {found[0]} is in scientific notation, which can round different ids "
            "into one. Export the column again, as text."
        )
