"""Lists as files, written a table at a time."""

import io
import os
from collections.abc import Callable, Iterable
from functools import partial
from itertools import chain
from pathlib import Path
from typing import IO

import pandas as pd
import pyarrow as pa
from pyarrow import csv, parquet

from tfbivae.data.files import replacing
from tfbivae.errors import InputError


def write_lists(tables: pd.DataFrame | Iterable[pd.DataFrame], path: str | os.PathLike[str]) -> int:
    """Write lists to a .csv, .tsv or .parquet file, whole or not at all. Returns the rows."""
    writer = _WRITERS.get(Path(path).suffix.lower())
    if writer is None:
        raise InputError(f"{path}: cannot tell the format. End the name in {', '.join(_WRITERS)}.")
    with replacing(Path(path)) as temporary, temporary.open("wb") as file:
        return writer([tables] if isinstance(tables, pd.DataFrame) else tables, file)


def write_csv(tables: Iterable[pd.DataFrame], file: IO[bytes], separator: str = ",") -> int:
    """Ids are exact. A title that a spreadsheet would run as a formula gets a leading quote."""
    rows = 0
    for number, table in enumerate(tables):
        if number == 0:
            file.write(f"{separator.join(table.columns)}\n".encode())
        if "title" in table:
            titles = table["title"].astype(str)
            table = table.assign(title=titles.mask(titles.str.match(r"\s*[=+\-@]"), "'" + titles))
        arrow = pa.Table.from_pandas(table, preserve_index=False)
        try:
            file.write(_as_text(arrow, separator, "none"))
        except pa.ArrowInvalid:  # Arrow quotes every string or none, and here one needs it
            file.write(_as_text(arrow, separator, "needed"))
        rows += len(table)
    return rows


def _as_text(table: pa.Table, separator: str, quoting: str) -> memoryview:
    options = csv.WriteOptions(include_header=False, delimiter=separator, quoting_style=quoting)
    csv.write_csv(table, text := io.BytesIO(), options)
    return text.getbuffer()


def _write_parquet(tables: Iterable[pd.DataFrame], file: IO[bytes]) -> int:
    parts = (pa.Table.from_pandas(table, preserve_index=False) for table in tables)
    first, rows = next(parts), 0
    # Under pandas 2, a text column of an empty table has no type.
    schema = pa.schema(
        field.with_type(pa.string()) if pa.types.is_null(field.type) else field
        for field in first.schema
    )
    with parquet.ParquetWriter(file, schema) as writer:
        for part in chain([first], parts):
            writer.write_table(part.cast(schema))
            rows += len(part)
    return rows


_WRITERS: dict[str, Callable[[Iterable[pd.DataFrame], IO[bytes]], int]] = {
    ".csv": write_csv,
    ".tsv": partial(write_csv, separator="\t"),
    ".parquet": _write_parquet,
}
