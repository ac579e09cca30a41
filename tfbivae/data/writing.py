"""Interactions to files that read back the same."""

import os
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet

from tfbivae.data.files import replacing
from tfbivae.data.interactions import Interactions

_BATCH_ROWS = 1 << 18


def write_interactions(data: Interactions, path: str | os.PathLike[str]) -> None:
    """Write `user` and `item`, then `value` for counts and `timestamp` if there are times.

    The name chooses the format: .parquet, .tsv, or else CSV; .gz compresses text.
    """
    write_together({Path(path): data})


def write_together(parts: Mapping[Path, Interactions]) -> None:
    """Write several files; none is replaced until all are written."""
    with ExitStack() as stack:
        for path, data in parts.items():
            draft, table = stack.enter_context(replacing(path)), _as_table(data)
            if path.suffix.lower() == ".parquet":
                pyarrow.parquet.write_table(table, draft, store_schema=False)
            else:
                _write_text(table, draft, "\t" if ".tsv" in path.name.lower() else ",")


def _as_table(data: Interactions) -> pa.Table:
    sides = {"user": (data.rows(), data.users), "item": (data.matrix.indices, data.items)}
    table = {
        name: pa.DictionaryArray.from_arrays(positions, pa.array(known.to_numpy(), pa.string()))
        for name, (positions, known) in sides.items()
    }
    if data.options.counts:
        table["value"] = data.matrix.data
    if data.times is not None:
        times = pa.array(data.times, from_pandas=True)
        with suppress(pa.ArrowInvalid):  # whole seconds are written as whole numbers
            times = times.cast(pa.int64())
        table["timestamp"] = times
    return pa.table(table)


def _write_text(table: pa.Table, path: Path, separator: str) -> None:
    # Arrow's own writer quotes every string or none; other tools want quotes only where needed.
    for at in (0, 1):
        column = table.column(at).combine_chunks()
        known = column.dictionary
        quoted = pc.binary_join_element_wise('"', pc.replace_substring(known, '"', '""'), '"', "")
        known = pc.if_else(pc.match_substring_regex(known, f'[{separator}"\r\n]'), quoted, known)
        column = pa.DictionaryArray.from_arrays(column.indices, known)
        table = table.set_column(at, table.column_names[at], column)
    with pa.output_stream(
        path, compression="gzip" if path.suffix.lower() == ".gz" else None
    ) as out:
        out.write(f"{separator.join(table.column_names)}\n".encode())
        for batch in filter(len, table.to_batches(_BATCH_ROWS)):
            cells = [column.cast(pa.string()).fill_null("") for column in batch.columns]
            lines = pc.binary_join_element_wise(*cells, separator)
            text = pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), "\n")[0]
            out.write(text.as_buffer())
            out.write(b"\n")
