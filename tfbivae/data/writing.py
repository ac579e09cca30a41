"""Interactions to files that read back the same."""

import io
import os
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import IO

import pyarrow as pa
from pyarrow import csv, parquet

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
                parquet.write_table(table, draft, store_schema=False)
            else:
                compression = "gzip" if path.suffix.lower() == ".gz" else None
                with pa.output_stream(draft, compression=compression) as file:
                    write_rows(table, file, "\t" if ".tsv" in path.name.lower() else ",")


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


def write_rows(table: pa.Table, file: IO[bytes], separator: str, header: bool = True) -> None:
    """Write delimited text, with no quotes unless some cell needs them."""

    def text(batch: pa.RecordBatch, quoting: str) -> memoryview:
        options = csv.WriteOptions(include_header=False, delimiter=separator, quoting_style=quoting)
        csv.write_csv(batch, written := io.BytesIO(), options)
        return written.getbuffer()

    if header:
        file.write(f"{separator.join(table.column_names)}\n".encode())
    for batch in table.to_batches(_BATCH_ROWS):
        try:
            file.write(text(batch, "none"))
        except pa.ArrowInvalid:  # Arrow quotes every string or none, and here one needs it
            file.write(text(batch, "needed"))
