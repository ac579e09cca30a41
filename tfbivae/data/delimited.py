"""Parsing a text file of a known layout, in Arrow: no Python object is made for a row."""

import io
import re
from collections.abc import Iterator, Sequence

import pyarrow as pa
import pyarrow.csv

from tfbivae.data.layout import UNIT, Layout, decompressed
from tfbivae.errors import InputError

_MAX_ROW_BYTES = 1 << 20
_BLOCK_BYTES = 1 << 24


def read_columns(layout: Layout, positions: Sequence[int]) -> pa.Table:
    """The columns at these positions, as text. Blank lines are skipped; a ragged one is refused."""
    names, wanted = list(map(str, range(layout.width))), list(map(str, positions))
    ragged = []

    def on_odd_row(row: pyarrow.csv.InvalidRow) -> str:
        if not row.text.replace(layout.separator, "").strip():
            return "skip"
        ragged.append(row)
        return "error"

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
            column_types=dict.fromkeys(wanted, pa.string()), include_columns=wanted
        ),
    )
    parts = [pa.table({name: pa.array([], pa.string()) for name in wanted})]
    try:
        parts += [pyarrow.csv.read_csv(piece, *options) for piece in _pieces(layout)]
    except (pa.ArrowInvalid, UnicodeDecodeError) as error:
        if ragged:
            row = ragged[0]
            problem = (
                f"the row {row.text.replace(UNIT, '::')[:80]!r} has {row.actual_columns} columns "
                f"where the table has {layout.width}. Mend or remove it."
            )
        elif "UTF8" in str(error):
            problem = "the text is not UTF-8. Save it again as UTF-8 CSV."
        elif "Empty CSV" in str(error):
            return parts[0]
        elif "straddl" in str(error):
            problem = "a row is longer than the limit of 1 MB. Look for a quote that never closes."
        else:
            raise
        raise InputError(f"{layout.path}: {problem}") from None
    return pa.concat_tables(parts)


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
