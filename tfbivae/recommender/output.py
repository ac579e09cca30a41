"""Lists as files, written a table at a time."""

import os
from collections.abc import Callable, Iterable
from functools import partial
from itertools import chain
from pathlib import Path
from typing import IO

import pandas as pd
import pyarrow as pa
from pyarrow import parquet

from tfbivae.data.files import replacing
from tfbivae.data.writing import write_rows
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
        for name in table.filter(regex="(^|_)title$"):
            titles = table[name].astype(str)
            safe = titles.mask(titles.str.match(r"\s*[=+\-@]"), "'" + titles)
            table = table.assign(**{name: safe})
        write_rows(pa.Table.from_pandas(table, preserve_index=False), file, separator, number == 0)
        rows += len(table)
    return rows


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
