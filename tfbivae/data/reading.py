"""From a table to `Interactions`, with an account of every row."""

from dataclasses import asdict, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from tfbivae.data import columns, ids
from tfbivae.data.interactions import Interactions, merge_entries
from tfbivae.data.joined import open_joined
from tfbivae.data.options import ReadOptions
from tfbivae.data.summary import Summary
from tfbivae.data.tables import Table
from tfbivae.data.times import parse_times
from tfbivae.data.values import parse_values
from tfbivae.errors import InputError, NoRowsError


def read_interactions(source: Any, **options: Any) -> Interactions:
    """Read who took what. `print(result.summary)` says what was found, merged and dropped.

    Args:
        source: A text or Parquet file, a list of them, a folder of Parquet, a pandas or polars
            DataFrame, or a scipy.sparse matrix of users by items. `Interactions` pass through.
        **options: The fields of `ReadOptions`.
    """
    chosen = ReadOptions.from_mapping(options)
    if isinstance(source, Interactions):
        if chosen not in (ReadOptions(), source.options):
            raise InputError("These interactions are read already. Give options when first read.")
        return source
    table = open_joined(source, [name for name in chosen.columns().values() if name])
    return _read(table, chosen, first=True)


def read_like(source: Any, options: ReadOptions, **given: Any) -> Interactions:
    """Read test, validation or newer data the way that training data was read with `options`.

    The threshold applies if there are values, and a column's name if there is such a column.
    Minimum counts never do. `given` options hold whatever `options` say.
    """
    if isinstance(source, Interactions):
        if "value" in source.summary.columns and source.options.threshold != options.threshold:
            raise InputError(
                f"{source.summary.source}: it was read with another threshold than the training "
                f"data. Read it with threshold={options.threshold}."
            )
        return source
    wanted = {role: name for role, name in options.columns().items() if name not in (None, "none")}
    table = open_joined(source, [str(name) for name in wanted.values()])
    # Positions do not carry over to a file that names its columns, as those of `split` do.
    names_itself = {"user", "item"} <= columns.roles_named(table.columns)
    absent = {
        f"{role}_column": None
        for role, name in wanted.items()
        if not columns.named(table.columns, str(name)) or (names_itself and str(name).isdecimal())
    }
    carried = asdict(options) | absent | {"min_user_count": 1, "min_item_count": 1} | given
    return _read(table, ReadOptions.from_mapping(carried), first=False)


def _read(table: Table, options: ReadOptions, first: bool) -> Interactions:
    """`first` is false for data that follows the options of other data, and cannot choose them."""
    roles, cells = _read_roles(table, options)
    if options.threshold is not None and first and "value" not in roles:
        raise InputError(f"{table.name}: --threshold needs values. Pass --value-column.")

    def place(role: str) -> str:
        return f"{table.name}, column {roles[role]!r}"

    times, time_problem = None, None
    if "time" in roles:
        try:
            times = parse_times(cells.pop("time"), options.date_format)
        except InputError as error:
            time_problem = f"in column {roles['time']!r}, {error}"
    elif len(found := columns.candidates(table.columns, "time")) > 1:
        time_problem = columns.undecided("time", found)
    rows, users = ids.encode(cells.pop("user"), place("user"), table.decimal_comma)
    cols, items = ids.encode(cells.pop("item"), place("item"), table.decimal_comma)
    total = len(rows)
    rules = {"with a blank user or item": (rows < 0) | (cols < 0)}
    if table.has_header and roles["item"] in items and roles["user"] in users:
        header = (rows == users.get_loc(roles["user"])) & (cols == items.get_loc(roles["item"]))
        rules["repeating the header"] = header
    for side, codes, known in (("users", rows, users), ("items", cols, items)):
        if unwanted := getattr(options, f"drop_{side}"):
            at = ids.lookup(known, unwanted)
            rules[f"for --drop-{side}"] = np.isin(codes, at[at >= 0])
            if first:
                ids.warn_of_unknown(ids.normalise(unwanted)[at < 0], f"id(s) of {side} to drop")
    values = None
    if "value" in roles:
        exact = options.counts or options.threshold is not None
        values = parse_values(
            cells.pop("value"),
            place("value"),
            roles["value"],
            exact=exact,
            decimal_comma=table.decimal_comma,
        )
        rules["with a value that is zero, negative or missing"] = ~(values > 0) | np.isinf(values)
        if options.threshold is not None:
            rules[f"with a value below {options.threshold:g}"] = values < options.threshold
    pa.default_memory_pool().release_unused()

    keep, dropped = _apply(rules, total)
    if dropped:
        rows, cols = rows[keep], cols[keep]
        values, times = (None if array is None else array[keep] for array in (values, times))
    notes = _notes(table, options, values if first else None)
    if options.counts and values is None:
        values = np.ones(len(rows), np.float32)
    shape = len(users), len(items)
    matrix, times = merge_entries(rows, cols, shape, values if options.counts else None, times)
    merged = len(rows) - matrix.nnz
    data = _core(Interactions(users, items, matrix, times, time_problem, options)).compact()
    if rare := matrix.nnz - len(data):
        dropped["of a user or item below the minimum count"] = rare
    if not len(data):
        reasons = "; ".join(f"{count:,} {reason}" for reason, count in dropped.items())
        raise NoRowsError(
            f"{table.name}: every row was dropped ({reasons}). Check the columns "
            f"({columns.listing(list(roles.values()))}) and the options."
        )
    notes += tuple(
        f"Kept apart {count:,} {side} ids that differ from another only in case or Unicode form."
        for side, known in (("user", data.users), ("item", data.items))
        if (count := ids.look_alikes(known))
    )
    sizes = len(data), len(data.users), len(data.items)
    return replace(data, summary=Summary(table.name, roles, total, dropped, merged, *sizes, notes))


def _read_roles(
    table: Table, options: ReadOptions
) -> tuple[dict[str, str], dict[str, pa.ChunkedArray]]:
    """Each role's column name, and its cells."""
    wanted = options.columns()
    guessed = False
    if not table.has_header and 2 <= len(table.columns) <= 4:
        # The order of MovieLens and most research data: user, item, value, time.
        given = {columns.named(table.columns, name) for name in wanted.values() if name}
        free = [name for name in table.columns if name not in given]
        guessed = wanted["value"] is None and wanted["time"] is None and len(table.columns) == 3
        if wanted["value"] == "none" and len(table.columns) == 4 and table.columns[2] in free:
            free.remove(table.columns[2])
        wanted |= dict(zip((role for role in wanted if wanted[role] is None), free, strict=False))
    roles = columns.choose(table.name, table.columns, wanted)
    read = table.read(list(roles.values()))
    if guessed and _looks_like_time(read[roles["value"]]):
        roles["time"] = roles.pop("value")
    return roles, {role: read[name] for role, name in roles.items()}


def _looks_like_time(column: pa.ChunkedArray) -> bool:
    sample = pd.Series(column[:100].to_pylist()).dropna().astype(str).str.strip()
    sample = sample[sample != ""]
    return bool(len(sample) and sample.str.match(r"\d{8}|\d+[-/. ]\w+[-/. ]\d").all())


def _apply(rules: dict[str, np.ndarray], rows: int) -> tuple[np.ndarray, dict[str, int]]:
    """The rows that break no rule, and how many each rule was the first to drop."""
    keep, dropped = np.ones(rows, bool), {}
    for reason, broken in rules.items():
        if count := int(np.count_nonzero(broken & keep)):
            dropped[reason] = count
            keep &= ~broken
    return keep, dropped


def _notes(table: Table, options: ReadOptions, values: np.ndarray | None) -> tuple[str, ...]:
    notes = []
    if table.titles:
        notes.append(f"Lines skipped above the table: {table.titles}.")
    if not table.has_header:
        notes.append("No header was found, so the first row is data.")
    unused = options.threshold is None and not options.counts
    if unused and values is not None and len(values) and values.min() < values.max():
        notes.append(
            f"Every value from {values.min():g} to {values.max():g} counts as a positive. "
            "Pass --threshold to keep only the higher ones."
        )
    return tuple(notes)


def _core(data: Interactions) -> Interactions:
    """The largest part in which every user and every item has its minimum count."""
    minima = data.options.min_user_count, data.options.min_item_count
    if minima == (1, 1):
        return data
    sides = data.matrix, data.matrix.T.tocsr()
    degrees = [np.diff(side.indptr) for side in sides]
    alive = [degree >= minimum for degree, minimum in zip(degrees, minima, strict=True)]
    # Each round visits only the neighbours of those just dropped, so the whole is linear.
    pending = [(side, np.flatnonzero(~alive[side])) for side in (0, 1)]
    while pending:
        side, gone = pending.pop()
        other = 1 - side
        touched, losses = np.unique(sides[side][gone].indices, return_counts=True)
        degrees[other][touched] -= losses
        gone = touched[alive[other][touched] & (degrees[other][touched] < minima[other])]
        if len(gone):
            alive[other][gone] = False
            pending.append((other, gone))
    return data.select(alive[0][data.rows()] & alive[1][data.matrix.indices])
