"""Parsing a text file of a known layout, in Arrow: no Python object is made for a row."""

import io
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from tfbivae.data.layout import UNIT, Layout, decompressed
from tfbivae.data.limits import check_rows
from tfbivae.errors import InputError

_MAX_ROW_BYTES = 1 << 20
_BLOCK_BYTES = 1 << 24


def read_columns(layout: Layout, positions: Sequence[int]) -> pa.Table:
    """The columns at these positions, as text. Blank lines are skipped; a ragged one is refused."""
    schema = pa.schema((str(position), pa.string()) for position in positions)
    ragged: list[str] = []
    batches, rows = [], 0
    try:
        with _noting_undecodable(ragged):
            for batch in _batches(layout, schema, ragged):
                batches.append(batch.select(schema.names))
                rows += len(batch)
                if rows > 2 * layout.rows:  # the head misled the estimate
                    check_rows(str(layout.path), rows)
    except (pa.ArrowInvalid, UnicodeDecodeError) as error:
        if ragged:
            problem = (
                f"the row {ragged[0].replace(UNIT, '::')[:80]!r} does not have the table's "
                f"{layout.width} columns. Mend or remove it."
            )
        elif "UTF8" in str(error):
            problem = "the text is not UTF-8. Save it again as UTF-8 CSV."
        elif "straddl" in str(error):
            problem = "a row is longer than the limit of 1 MB. Look for a quote that never closes."
        elif "Empty CSV" in str(error):
            return schema.empty_table()
        else:
            raise
        raise InputError(f"{layout.path}: {problem}") from None
    return pa.Table.from_batches(batches, schema)


@contextmanager
def _noting_undecodable(ragged: list[str]) -> Iterator[None]:
    """Arrow cannot hand over a ragged row that is not UTF-8, and would print a traceback."""
    earlier = sys.unraisablehook

    def hook(event: Any) -> None:
        if isinstance(event.exc_value, UnicodeDecodeError):
            ragged.append(event.exc_value.object.decode(errors="replace"))
        else:
            earlier(event)

    sys.unraisablehook = hook
    try:
        yield
    finally:
        sys.unraisablehook = earlier


def _batches(layout: Layout, schema: pa.Schema, ragged: list[str]) -> Iterator[pa.RecordBatch]:
    """Rows with at least the columns of `schema`. The text of one that fails goes in `ragged`."""

    def on_odd_row(row: pyarrow.csv.InvalidRow) -> str:
        if not row.text.replace(layout.separator, "").strip():
            return "skip"
        ragged.append(row.text)
        return "error"

    names = list(map(str, range(layout.width)))
    # Many writers of tabs never quote, so a quote at the start of any cell may be a stray one.
    wary = layout.separator == "\t" and layout.quoted
    # One thread: the handler is Python, which Arrow's workers must not call during shutdown.
    options = (
        pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=_MAX_ROW_BYTES),
        pyarrow.csv.ParseOptions(
            delimiter=layout.separator,
            quote_char='"' if layout.quoted else False,
            newlines_in_values=layout.quoted,
            invalid_row_handler=on_odd_row,
        ),
        pyarrow.csv.ConvertOptions(
            column_types={
                name: pa.string() if name in schema.names else pa.binary() for name in names
            },
            include_columns=names if wary else schema.names,
        ),
    )
    for piece in _pieces(layout):
        for batch in pyarrow.csv.open_csv(piece, *options):
            if wary:
                _check_no_rows_swallowed(layout, batch)
            yield batch


def _check_no_rows_swallowed(layout: Layout, batch: pa.RecordBatch) -> None:
    for column in batch.columns:
        if len(column) and b"\t" in column.buffers()[2].to_pybytes():
            cells = column.filter(pc.match_substring_regex(column, r"\n.*\t")).cast(pa.binary())
            if len(cells):
                start = cells[0].as_py().splitlines()[0][:40].decode(errors="replace")
                raise InputError(
                    f"{layout.path}: the quote before {start!r} runs over the next rows. "
                    "Close it, or remove it."
                )


def _pieces(layout: Layout) -> Iterator[pa.NativeFile]:
    """The data in pieces of whole rows, with one character between cells."""
    separator = layout.separator.encode()
    with pa.OSFile(str(layout.path)) as file:
        stream = decompressed(file)
        stream.read(layout.start)
        if layout.separator != UNIT and not layout.padded:
            yield stream
            return
        lines = io.BufferedReader(stream)
        while block := lines.read(_BLOCK_BYTES) + lines.readline():
            if layout.separator == UNIT:
                block = block.replace(b"::", separator)
            elif layout.separator != " ":
                block = re.sub(re.escape(separator) + b' +"', separator + b'"', block)
            elif re.search(rb" (?=[ \r\n]|\Z)", block) or b"\n " in b"\n" + block:
                block = re.sub(rb"(?m)^ +| +(?=[ \r\n]|\Z)", b"", block)
            yield pa.BufferReader(block + b"\n")
