"""Several files as one table."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import pyarrow as pa

from tfbivae.data.tables import Table, open_table
from tfbivae.errors import InputError


def open_joined(source: Any, expected: Sequence[str] = ()) -> Table:
    """`open_table`; or, for a list of paths, their rows as one table, matched by column name."""
    paths = source if isinstance(source, list | tuple) else ()
    if not paths or not all(isinstance(path, str | os.PathLike) for path in paths):
        return open_table(source, expected)
    first, *others = parts = [open_table(path, expected) for path in paths]
    if not others:
        return first

    def load(positions: list[int]) -> list[pa.ChunkedArray]:
        names = [first.columns[at] for at in positions]
        for part in others:
            if missing := [name for name in names if name not in part.columns]:
                raise InputError(
                    f"{part.name}: there is no column {missing[0]!r}, which {first.name} has. "
                    "Give the files the same column names."
                )
        tables = [pa.table(part.cells(names)) for part in parts]
        return pa.concat_tables(tables, promote_options="permissive").columns

    return replace(
        first,
        name=f"{first.name} and {len(others):,} more",
        rows=sum(part.rows for part in parts),
        load=load,
        decimal_comma=any(part.decimal_comma for part in parts),
    )
