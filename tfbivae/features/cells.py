"""The cells of a table as numbers, one row for each of its rows: words, attributes or vectors."""

import re
from collections.abc import Callable

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from tfbivae.data.tables import Table
from tfbivae.data.values import is_text, trimmed
from tfbivae.errors import InputError

Columns = dict[str, pa.ChunkedArray]

# Thai, Lao, Burmese, Khmer, Japanese and Chinese put no spaces between words, and Korean joins
# particles to them.
_UNSPACED = re.compile(
    "([\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]+)"
)
_LEVELS = 10  # a numeric attribute with more values than this is cut into as many ranges
_CODE = re.compile(r"(?i)(id|code|zip|no|number)$")


def words(table: Table, columns: Columns) -> sparse.csr_array:
    """[rows, terms]: nonzero where a row's text has the term. Terms are in sorted order."""
    from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS, CountVectorizer

    def terms(token: str) -> list[str]:
        pieces = _UNSPACED.split(token)
        found = [word for word in pieces[::2] if word and word not in ENGLISH_STOP_WORDS]
        for run in pieces[1::2]:
            found += [run[at : at + 2] for at in range(max(len(run) - 1, 1))]
        return found

    texts = [_as_text(table, name, column) for name, column in columns.items()]
    text = pc.binary_join_element_wise(*texts, pa.scalar(" ", pa.large_string()))
    matrix, tokens = _indicators(pc.split_pattern_regex(text, r"[^\pL\pM\pN]+"))
    # Python sees each distinct token once, not each occurrence.
    listed = tokens.to_pylist()
    if not any(map(terms, listed)):
        raise InputError(f"{table.name}: the text holds no words. Export it again with some.")
    vectorizer = CountVectorizer(analyzer=terms, dtype=np.float32)
    return matrix @ sparse.csr_array(vectorizer.fit_transform(listed))


def attributes(table: Table, columns: Columns) -> sparse.csr_array:
    """[rows, values]: a column for each value of each attribute. Lists are split at a bar."""
    blocks = []
    for name, column in columns.items():
        text = _as_text(table, name, column)
        ranges = None if _CODE.search(name) else _ranges(text, table.decimal_comma)
        if ranges is None:
            text = pc.utf8_trim_whitespace(text)
            ranges, _ = _indicators(pc.split_pattern_regex(text, r"\s*\|\s*"))
        blocks.append(ranges)
    return sparse.hstack(blocks, "csr")


def vectors(table: Table, columns: Columns) -> np.ndarray:
    """float32 [rows, width], from a column for each number or from a column of lists."""
    blocks: list[np.ndarray] = []
    for name, column in columns.items():
        if blocks and is_text(column) and trimmed(column).null_count == len(column):
            continue  # a separator at the end of each line
        place = f"{table.name}, column {name!r}"
        try:
            blocks.append(_numbers(column, table.decimal_comma))
        except (pa.ArrowException, ValueError):
            raise InputError(
                f"{place}: every row must hold a number, or a list of numbers of one length. "
                "Mend or remove the column."
            ) from None
        if not np.isfinite(blocks[-1]).all():
            raise InputError(f"{place}: a number is missing or infinite. Remove that row.")
    return np.hstack(blocks)


READERS: dict[str, Callable[[Table, Columns], sparse.csr_array | np.ndarray]] = {
    "text": words,
    "attributes": attributes,
    "vectors": vectors,
}


def _is_list(column: pa.ChunkedArray) -> bool:
    return isinstance(column.type, pa.ListType | pa.LargeListType | pa.FixedSizeListType)


def _as_text(table: Table, name: str, column: pa.ChunkedArray) -> pa.Array:
    try:
        if _is_list(column):
            column = pc.binary_join(column.cast(pa.list_(pa.string())), "|")
        text = column.cast(pa.large_string()).fill_null("").combine_chunks()
        return pc.utf8_lower(pc.utf8_normalize(text, "NFKC"))
    except pa.ArrowException:
        raise InputError(
            f"{table.name}, column {name!r}: {column.type} is not text. Remove the column."
        ) from None


def _indicators(lists: pa.Array) -> tuple[sparse.csr_array, pa.Array]:
    """Lists of strings as a matrix with a column for each string but "", and those strings."""
    flat = lists.flatten()
    distinct = pc.unique(flat).sort()
    distinct = distinct.filter(pc.not_equal(distinct, ""))
    at = pc.index_in(flat, distinct).fill_null(-1).to_numpy()
    cells = lists.value_parent_indices().to_numpy()[at >= 0], at[at >= 0]
    ones = np.ones(len(cells[0]), np.float32)
    return sparse.csr_array((ones, cells), (len(lists), len(distinct))), distinct


def _ranges(text: pa.Array, decimal_comma: bool) -> sparse.csr_array | None:
    """Quantities such as prices, in overlapping ranges so that near ones are alike; else None."""
    text = pc.replace_substring_regex(trimmed(text), r"[\p{Sc}%\s]", "")
    if decimal_comma and pc.any(pc.match_substring(text, ",")).as_py():
        text = pc.replace_substring(pc.replace_substring(text, ".", ""), ",", ".")
    text = pc.replace_substring_regex(text, r",(\d{3})", r"\1")
    numbers = pd.to_numeric(text.to_pandas(), errors="coerce").to_numpy(float)
    rows = np.flatnonzero(np.isfinite(numbers))
    # A few cells such as "on request" count as blank.
    if len(np.unique(numbers[rows])) <= _LEVELS or len(rows) < 0.9 * pc.count(text).as_py():
        return None
    edges = np.quantile(numbers[rows], np.linspace(0, 1, _LEVELS + 1)[1:-1])
    levels = np.searchsorted(edges, numbers[rows])
    cells = np.tile(rows, 2), np.concatenate([levels, levels + 1])
    return sparse.csr_array((np.ones(2 * len(rows), np.float32), cells), (len(text), _LEVELS + 1))


def _numbers(column: pa.ChunkedArray, decimal_comma: bool) -> np.ndarray:
    rows = len(column)
    if is_text(column):
        column = trimmed(column)
        if str(column[0].as_py()).startswith("["):  # a list, printed
            column = pc.split_pattern_regex(pc.utf8_trim(column, "[] \n"), r"[\s,]+")
    if _is_list(column):
        if len(pc.unique(pc.list_value_length(column))) > 1:
            raise ValueError("the lists differ in length")
        column = pc.list_flatten(column)
    elif decimal_comma:
        column = pc.replace_substring(column, ",", ".")
    return np.asarray(column.cast(pa.float32(), safe=False).to_numpy()).reshape(rows, -1)
