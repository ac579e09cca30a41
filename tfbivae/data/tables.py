"""Any table a user has, as Arrow columns: a text or Parquet file, a folder, a frame, a matrix."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse

from tfbivae.data import columns, delimited, ids, layout, limits
from tfbivae.errors import InputError, NoRowsError


@dataclass(frozen=True)
class Table:
    """An opened table, none of whose columns has been read yet."""

    name: str
    columns: list[str]
    """Distinct names; "1", "2", ... in a file with no header."""
    rows: int
    """An estimate, for text files."""
    load: Callable[[list[int]], Iterable[pa.ChunkedArray]]
    has_header: bool = True
    titles: int = 0
    """Lines of text skipped above the table."""
    decimal_comma: bool = False
    """Whether numbers may be written as 1.234,5: spreadsheets then separate cells by semicolons."""

    def cells(self, names: Sequence[str]) -> dict[str, pa.ChunkedArray]:
        """These columns, by name. Those of a text file are strings."""
        limits.check_rows(self.name, self.rows)
        with explained(self.name):
            loaded = self.load([self.columns.index(name) for name in names])
            return {name: _plain(column) for name, column in zip(names, loaded, strict=True)}

    def read(self, names: Sequence[str]) -> dict[str, pa.ChunkedArray]:
        """`cells`, of a table that must have some."""
        found = self.cells(names)
        if not len(found[names[0]]):
            raise NoRowsError(f"{self.name}: there are no rows of data. Export it again with some.")
        return found


def open_table(source: Any, expected: Sequence[str] = ()) -> Table:
    """Open a path, a pandas, polars or Arrow table, or a sparse matrix.

    `expected` are column names that the caller asked for; they help to find a file's header.
    """
    if isinstance(source, str | os.PathLike):
        if source == "":
            raise InputError("The path is empty. Give the path of a file or a folder of Parquet.")
        with explained(str(source)):
            return _open_path(Path(source).expanduser(), expected)
    if isinstance(source, pd.DataFrame):
        return _open_pandas(source)
    if sparse.issparse(source) and source.ndim == 2:
        cells = source.tocoo()
        table = pa.table({"user": cells.row, "item": cells.col, "value": cells.data.astype(float)})
        return _open_arrow("the matrix", table)
    if hasattr(source, "__arrow_c_stream__") and hasattr(source, "columns"):
        with explained("the DataFrame"):
            arrow = source.to_arrow() if hasattr(source, "to_arrow") else pa.table(source)
        return _open_arrow("the DataFrame", arrow)
    raise InputError(
        f"Cannot read a {type(source).__name__}. Pass a path, a pandas or polars DataFrame, "
        "or a two-dimensional scipy.sparse matrix."
    )


def read_titles(source: Any, side: str = "item") -> pd.Series:
    """Each title, by id. The id column is found by name, and is otherwise the first.

    A repeated id gets its most frequent title, since a raw log also holds notes such as "damaged".
    """
    table = open_table(source)
    if side == "user" and columns.candidates(table.columns, "item", ids_only=True):
        raise InputError(
            f"{table.name}: it describes items, and this is a list of users. Leave out the titles, "
            "or give a table of user ids and names."
        )
    key = columns.id_column(table.columns, side) or table.columns[0]
    if not (others := [name for name in table.columns if name != key]):
        raise InputError(f"{table.name}: there is one column. Give two: the {side}, and its title.")
    name = [*columns.candidates(others, "title"), *others][0]
    cells = table.read([key, name])
    codes, known = ids.encode(cells[key], f"{table.name}, column {key!r}", table.decimal_comma)
    titles = cells[name].to_pandas().astype("string").fillna("").str.strip()
    rows = pd.DataFrame({"code": codes, "title": titles})[(codes >= 0) & (titles != "")]
    counts = rows.groupby(["code", "title"], sort=False).size().reset_index(name="rows")
    best = counts.sort_values("rows", ascending=False, kind="stable").drop_duplicates("code")
    return best["title"].astype(str).set_axis(known.take(best["code"]).rename(key))


def _open_path(path: Path, expected: Sequence[str]) -> Table:
    if path.is_dir():
        if text := next(path.glob("[!._]*.[ct]sv"), None):
            raise InputError(
                f"{path}: only Parquet is read from a folder, and this one holds {text.name!r}. "
                f"Name the files, as in {path / '*'}{text.suffix}"
            )
        return _open_parquet(path)
    if not path.is_file():
        cause = "this is not a regular file" if path.exists() else "there is no such file"
        raise InputError(f"{path}: {cause}. Give the path of a file or a folder of Parquet.")
    with path.open("rb") as file:
        if file.read(4) == b"PAR1":
            return _open_parquet(path)
    found = layout.find_layout(path, expected)
    return Table(
        str(path),
        _distinct(found.names),
        found.rows,
        lambda positions: delimited.read_columns(found, positions).columns,
        found.has_header,
        found.titles,
        found.separator == ";",
    )


def _open_parquet(path: Path) -> Table:
    import pyarrow.dataset

    files = pyarrow.dataset.dataset(path, format="parquet", partitioning="hive")
    if not files.files:
        raise InputError(f"{path}: the folder holds no Parquet files. Give a file, or add some.")
    # Arrow would cast every file to the first one's types, turning a later "007" into 7.
    schemas = [files.schema, *(part.physical_schema for part in files.get_fragments())]
    schema = pa.unify_schemas(schemas, promote_options="permissive")
    files = pyarrow.dataset.dataset(path, schema, format="parquet", partitioning="hive")
    return Table(
        str(path),
        _distinct(schema.names),
        files.count_rows(),
        lambda positions: files.to_table([schema.names[at] for at in positions]).columns,
    )


def _open_pandas(frame: pd.DataFrame) -> Table:
    if levels := [name for name in frame.index.names if name is not None and name not in frame]:
        frame = frame.reset_index(levels)

    def load(positions: list[int]) -> Iterator[pa.ChunkedArray]:
        for at in positions:
            column = frame.iloc[:, at]
            if column.dtype == "category" and column.cat.categories.dtype == object:
                column = column.astype(object)
            # Objects may mix numbers and text, and one Arrow column cannot.
            array = pa.array(column.astype("string") if column.dtype == object else column)
            yield array if isinstance(array, pa.ChunkedArray) else pa.chunked_array([array])

    has_header = not np.array_equal(frame.columns, np.arange(frame.shape[1]))
    return Table("the DataFrame", _distinct(frame.columns), len(frame), load, has_header)


def _open_arrow(name: str, table: pa.Table) -> Table:
    names = _distinct(table.column_names)
    return Table(name, names, len(table), lambda positions: table.select(positions).columns)


def _distinct(names: Iterable[object]) -> list[str]:
    """Names with a position put in for a blank one, and marked where they repeat."""
    seen: Counter[str] = Counter()
    distinct = []
    for position, name in enumerate(names, 1):
        name = str(name).strip() or str(position)
        distinct.append(name + "'" * seen[name])
        seen[name] += 1
    return distinct


def _plain(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    if column.type in (pa.binary(), pa.large_binary(), pa.string_view(), pa.null()):
        return column.cast(pa.string())
    return column


@contextmanager
def explained(name: str) -> Iterator[None]:
    """Turns a failure to read the source of this name into one error."""
    try:
        yield
    except MemoryError:
        raise InputError(f"{name}: it does not fit in memory. Keep a shorter period.") from None
    except UnicodeError:
        raise InputError(f"{name}: the text is not UTF-8. Save it again as UTF-8.") from None
    except (OSError, pa.ArrowException) as error:
        cause = " ".join(str(getattr(error, "strerror", None) or error).split())[:300].rstrip(".")
        raise InputError(f"{name}: cannot be read ({cause}). Check it, or save it anew.") from None
