"""Side information as people have it, read into one form. Nothing here needs TensorFlow."""

from dataclasses import dataclass, fields, replace
from typing import Any, ClassVar

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse

from tfbivae.data import columns, ids
from tfbivae.data.interactions import Interactions
from tfbivae.data.tables import Table, open_table
from tfbivae.data.values import parse_values
from tfbivae.errors import InputError
from tfbivae.features import cells

_OTHER = {"user": "item", "item": "user"}
_UNNAMED = "1", "Unnamed: 0"
_ENDS = ("source", "from"), ("target", "to")


@dataclass(frozen=True, eq=False)
class Source:
    """One table of side information. Each of its rows says something about one id."""

    side: str
    kind: str
    place: str
    ids: pd.Index
    """Distinct ids."""
    owners: np.ndarray
    """For each row, the position in `ids` of the one that it is about."""
    values: sparse.csr_array | np.ndarray
    """[rows, columns]: words, neighbours or attributes; or, dense, ready-made vectors."""
    introduces: np.ndarray
    """Which of `ids` become known if the interactions lack them."""
    partners: pd.Index | None = None
    """For reviews, each row's id on the other side."""

    def usable(self, data: Interactions) -> np.ndarray:
        """A mask over rows. A review counts only if `data` holds its interaction."""
        if self.partners is None:
            return np.ones(len(self.owners), bool)
        own = ids_of(data, self.side).get_indexer(self.ids)[self.owners]
        other = ids_of(data, _OTHER[self.side]).get_indexer(self.partners)
        users, items = (own, other) if self.side == "user" else (other, own)
        usable = (users >= 0) & (items >= 0)
        if usable.any():
            usable[usable] = data.matrix[users[usable], items[usable]] > 0
        return usable


@dataclass(frozen=True, kw_only=True, eq=False)
class SideInformation:
    """What is known of users and items beyond their interactions: paths, or DataFrames."""

    user_text: Any = None
    item_text: Any = None
    user_graph: Any = None
    item_graph: Any = None
    user_attributes: Any = None
    item_attributes: Any = None
    user_vectors: Any = None
    item_vectors: Any = None

    NAMES: ClassVar[tuple[str, ...]]

    def __bool__(self) -> bool:
        return bool(self.given())

    def given(self) -> dict[str, Any]:
        """The sources that there are, as keywords of `fit`."""
        return {name: given for name in self.NAMES if (given := getattr(self, name)) is not None}

    def read(self, data: Interactions) -> "SideInformation":
        """The same, with each table read into a `Source` and checked against `data`."""
        sources = {}
        for name, given in self.given().items():
            side, kind = name.split("_")
            source = given if isinstance(given, Source) else _read(given, side, kind, data)
            _check_overlap(source, data)
            sources[name] = source
        return replace(self, **sources)


SideInformation.NAMES = tuple(field.name for field in fields(SideInformation))


def ids_of(data: Interactions, side: str) -> pd.Index:
    """The ids of the users, or of the items."""
    return data.users if side == "user" else data.items


def _read(given: Any, side: str, kind: str, data: Interactions) -> Source:
    if kind == "graph":
        return _read_graph(open_table(given, [names[0] for names in _ENDS]), side, data)
    trained_on = data.summary.columns
    expected = [side, f"{side}_id", "id", trained_on.get(side, side)]
    table = open_table(_with_id_column(given, side), expected)
    key, partner = _id_columns(table, side, trained_on)
    # pandas writes its row numbers under a blank name, which `open_table` calls "1".
    numbering = table.columns[0] if table.has_header and table.columns[0] in _UNNAMED else None
    content = [name for name in table.columns if name not in (key, partner, numbering)]
    if partner or kind == "text":
        ignored = columns.candidates(content, "time") + columns.candidates(content, "value")
        content = [name for name in content if name not in ignored]
    if not content:
        raise InputError(
            f"{table.name}: there is no column of {kind}, only {columns.listing(table.columns)}. "
            f"Give one column of {side} ids, and at least one of {kind}."
        )
    loaded = table.read([key, *content, *filter(None, [partner])])
    owners, known = _encode(table, key, loaded[key])
    kept = owners >= 0
    if not kept.any():
        raise InputError(f"{table.name}, column {key!r}: every id is blank. Fill in the {side}s.")
    values = cells.READERS[kind](table, {name: loaded[name].filter(kept) for name in content})
    partners = None
    if partner:
        positions, others = _encode(table, partner, loaded[partner])
        partners = others.append(pd.Index([""], dtype=str))[positions[kept]]
    elif not table.has_header and kind == "text" and len(content) > 1 and kept.sum() > len(known):
        raise InputError(
            f"{table.name}: ids repeat and there is no header, so it is not clear whether these "
            "are reviews. Add a header, such as 'user,item,text'."
        )
    introduces = np.full(len(known), not partner)
    return Source(side, kind, table.name, known, owners[kept], values, introduces, partners)


def _with_id_column(given: Any, side: str) -> Any:
    """A Series or a DataFrame whose ids are its unnamed index gets a column of them."""
    frame = given.to_frame("text") if isinstance(given, pd.Series) else given
    if not isinstance(frame, pd.DataFrame) or frame.index.names != [None] or frame.empty:
        return frame
    if columns.id_column(list(map(str, frame.columns)), side):
        return frame
    no_ids = frame.shape[1] == 1 or (frame.iloc[:, 0].dtype.kind == "f" and frame.iloc[0, 0] % 1)
    return frame.rename_axis(side) if no_ids or frame.index.dtype.kind not in "iu" else frame


def _id_columns(table: Table, side: str, trained_on: dict[str, str]) -> tuple[str, str | None]:
    """The column of this side's ids and, in a table of reviews, that of the other side's."""

    def as_in_training(role: str) -> list[str]:
        name = trained_on.get(role, "1")
        return [] if name.isdecimal() else [*filter(None, [columns.named(table.columns, name)])]

    other = _OTHER[side]
    partners = as_in_training(other) + columns.candidates(table.columns, other)
    partner = next((name for name in partners if name.casefold() != "content"), None)
    rest = [name for name in table.columns if name != partner] or table.columns
    # Beside a user and an item, a plain "id" is the review's own.
    keys = as_in_training(side) + (columns.candidates(rest, side) if partner else [])
    return next(iter(keys), None) or columns.id_column(rest, side) or rest[0], partner


def _read_graph(table: Table, side: str, data: Interactions) -> Source:
    """Edges count in both directions, and each id is its own neighbour."""
    if len(table.columns) < 2:
        raise InputError(f"{table.name}: there is one column. Give two: source and target.")
    ends = [
        next((name for name in table.columns if name.casefold() in names), "") for names in _ENDS
    ]
    ends = ends if all(ends) else table.columns[:2]
    weights = columns.candidates([name for name in table.columns if name not in ends], "value")[:1]
    loaded = table.read(ends + weights)
    (sources, first), (targets, second) = (_encode(table, name, loaded[name]) for name in ends)
    kept = (sources >= 0) & (targets >= 0)
    for name in weights:  # distrust is no link
        place = f"{table.name}, column {name!r}"
        kept &= parse_values(loaded[name], place, name, exact=False, decimal_comma=False) > 0
    known = first.append(second.difference(first, sort=False))
    sources, targets = sources[kept], known.get_indexer(second)[targets[kept]]

    edges = sparse.csr_array((np.ones(len(sources), bool), (sources, targets)), (len(known),) * 2)
    links = edges + edges.T
    links += sparse.diags_array(np.diff(links.indptr) > 0, dtype=bool)
    # A graph often points far outside the catalogue, so only an id that starts an edge is new.
    introduces = edges @ (ids_of(data, side).get_indexer(known) >= 0)
    owners = np.arange(len(known))
    return Source(side, "graph", table.name, known, owners, links.astype(np.float32), introduces)


def _encode(table: Table, name: str, column: pa.ChunkedArray) -> tuple[np.ndarray, pd.Index]:
    return ids.encode(column, f"{table.name}, column {name!r}", table.decimal_comma)


def _check_overlap(source: Source, data: Interactions) -> None:
    side, known = source.side, ids_of(data, source.side)
    if (known.get_indexer(source.ids) < 0).all():
        sample = columns.listing(list(source.ids[:3])) if len(source.ids) else "all blank"
        raise InputError(
            f"{source.place}: none of its ids ({sample}) is among the {side}s "
            f"({columns.listing(list(known[:3]))}). Use the ids of the interactions, "
            + (
                "in columns 'source' and 'target'."
                if source.kind == "graph"
                else f"in a column {side!r}."
            )
        )
    if not source.usable(data).any():
        raise InputError(
            f"{source.place}: it has a user and an item column, but no such pair is among the "
            f"interactions. Check the ids, or remove the {_OTHER[side]} column."
        )
