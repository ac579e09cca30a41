"""A column of ratings or quantities, as numbers."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tfbivae.errors import InputError

_NUMBER = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"
_MISSING = r"(?i)^(|-|nan|na|#?n/a|null|none|\\N|<na>|nat|[-+]?inf(inity)?)$"
_WORDS = {r"(?i)^(true|yes)$": "1", r"(?i)^(false|no)$": "0"}
_CURE = "Mend it, or pass another --value-column, or 'none'."


def is_text(column: pa.ChunkedArray) -> bool:
    """Whether a column holds strings."""
    return bool(pa.types.is_string(column.type) or pa.types.is_large_string(column.type))


def trimmed(text: pa.ChunkedArray) -> pa.ChunkedArray:
    """Text without the spaces around it, and null where it stands for a missing value."""
    text = pc.utf8_trim_whitespace(text)
    return pc.if_else(pc.match_substring_regex(text, _MISSING), None, text)


def parse_values(
    column: pa.ChunkedArray, place: str, header: str, *, exact: bool, decimal_comma: bool
) -> np.ndarray:
    """float32, NaN where missing or where the `header` recurs, as it does in joined files.

    Unless `exact`, only signs matter, so "1,200" is let in though it can be read in two ways.
    """
    if exact and decimal_comma:
        dotted = pc.unique(column.filter(pc.match_substring(column, ".")))
        if pc.all(pc.match_substring_regex(dotted, r"^\s*-?[1-9]\d{0,2}\.\d{3}\s*$")).as_py():
            raise InputError(
                f"{place}: the point in {dotted[0].as_py()!r} may mark thousands or decimals. "
                "Save the column with no mark for thousands, or with a decimal comma."
            )
    try:
        numbers = column.cast(pa.float32(), safe=False)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        if not is_text(column):
            raise InputError(f"{place}: {column.type} is not a number. {_CURE}") from None
        distinct = pc.unique(column)
        if not header.isdecimal():
            distinct = distinct.filter(pc.not_equal(distinct, header))
        numbers = _from_text(distinct, place, exact).take(pc.index_in(column, distinct))
    return np.asarray(numbers.to_numpy(), np.float32)


def _from_text(written: pa.Array, place: str, exact: bool) -> pa.Array:
    text = trimmed(written)
    # A comma is a decimal mark unless three digits follow: then it could also mark thousands.
    rules = _WORDS | {r"^([-+]?\d+),(\d{1,2}|\d{4,})$": r"\1.\2"}
    if not exact:
        rules[r"(\d)[.,\s\x{a0}\x{202f}](\d)"] = r"\1\2"
    for pattern, replacement in rules.items():
        text = pc.replace_substring_regex(text, pattern, replacement)
    if (at := pc.index(pc.match_substring_regex(text, _NUMBER), False).as_py()) >= 0:
        raise InputError(f"{place}: {written[at].as_py()[:40]!r} is not a plain number. {_CURE}")
    return pc.utf8_ltrim(text, "+").cast(pa.float32())
