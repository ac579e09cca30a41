"""Who took what: the user's own ids and a sparse matrix."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from scipy import sparse

from tfbivae.data.options import ReadOptions
from tfbivae.data.summary import Summary
from tfbivae.errors import InputError


@dataclass(frozen=True, eq=False, repr=False)
class Interactions:
    """A users x items matrix with its ids. Methods return new objects."""

    users: pd.Index
    items: pd.Index
    matrix: sparse.csr_array
    """float32 [users, items], with sorted indices and no explicit zeros."""
    times: np.ndarray | None = None
    """When each entry of `matrix.data` first happened, in float64 Unix seconds; NaN if unknown."""
    time_problem: str | None = None
    """Why the source's dates could not be read. It is an error only when time is needed."""
    options: ReadOptions = field(default_factory=ReadOptions)
    summary: Summary = field(default_factory=Summary)

    def __len__(self) -> int:
        return int(self.matrix.nnz)

    def __repr__(self) -> str:
        return f"<{len(self):,} interactions: {len(self.users):,} users, {len(self.items):,} items>"

    def rows(self) -> np.ndarray:
        """The user position of each entry; `matrix.indices` holds the item positions."""
        return np.repeat(np.arange(len(self.users), dtype=np.int32), self.user_degrees())

    def user_degrees(self) -> np.ndarray:
        """How many items each user has."""
        return np.diff(self.matrix.indptr)

    def item_degrees(self) -> np.ndarray:
        """How many users each item has."""
        return np.bincount(self.matrix.indices, minlength=len(self.items))

    def select(self, mask: np.ndarray) -> "Interactions":
        """The entries where a boolean mask over `matrix.data` is true, in the same id spaces."""
        kept = np.flatnonzero(mask)
        starts = np.searchsorted(kept, self.matrix.indptr).astype(self.matrix.indptr.dtype)
        matrix = sparse.csr_array(
            (self.matrix.data[kept], self.matrix.indices[kept], starts), self.matrix.shape
        )
        return replace(self, matrix=matrix, times=None if self.times is None else self.times[kept])

    def compact(self) -> "Interactions":
        """The same entries, without the ids that have none."""
        users, items = self.user_degrees() > 0, self.item_degrees() > 0
        return self.with_ids(self.users[users], self.items[items])

    def with_ids(self, users: pd.Index, items: pd.Index) -> "Interactions":
        """The same entries, with ids that have none added or removed. The rest stay in order."""
        if self.users.equals(users) and self.items.equals(items):
            return self
        degrees = np.append(self.user_degrees(), 0)[self.users.get_indexer(users)]
        starts = np.append(0, np.cumsum(degrees)).astype(self.matrix.indptr.dtype)
        columns = items.get_indexer(self.items).astype(np.int32)[self.matrix.indices]
        matrix = sparse.csr_array((self.matrix.data, columns, starts), (len(users), len(items)))
        return replace(self, users=users, items=items, matrix=matrix)

    def aligned(self, users: pd.Index, items: pd.Index) -> sparse.csr_array:
        """These entries in another id space, without those whose user or item it lacks."""
        if self.users.equals(users) and self.items.equals(items):
            return self.matrix
        rows, columns = self._positions_in(users, items)
        known = (rows >= 0) & (columns >= 0)
        shape = len(users), len(items)
        return merge_entries(rows[known], columns[known], shape, self.matrix.data[known])[0]

    def merged(self, other: "Interactions") -> "Interactions":
        """The union. These ids keep their positions and new ones follow; counts are added up."""
        users = self.users.append(other.users.difference(self.users, sort=False))
        items = self.items.append(other.items.difference(self.items, sort=False))
        rows, columns = other._positions_in(users, items)
        # One file with unreadable dates must not cost the others theirs.
        later = np.full(len(other), np.nan) if other.times is None else other.times
        matrix, times = merge_entries(
            np.concatenate([self.rows(), rows]),
            np.concatenate([self.matrix.indices, columns]),
            (len(users), len(items)),
            np.concatenate([self.matrix.data, other.matrix.data]) if self.options.counts else None,
            None if self.times is None else np.concatenate([self.times, later]),
        )
        return replace(self, users=users, items=items, matrix=matrix, times=times)

    def described_as(self, source: str) -> "Interactions":
        """With a summary of these entries, in place of that of the rows they came from."""
        sizes = len(self), len(self.users), len(self.items)
        summary = Summary(source, self.summary.columns, len(self), {}, 0, *sizes)
        return replace(self, summary=summary)

    def required_times(self) -> np.ndarray:
        """`times`, or the error that says why some entry has none."""
        if self.times is not None and not (missing := np.isnan(self.times).sum()):
            return self.times
        problem = self.time_problem or (
            "no column of times was found. Name one with --time-column."
            if self.times is None
            else f"{missing:,} interactions have no time. Fill them in, or split at random."
        )
        raise InputError(f"{self.summary.source}: {problem}")

    def check_trainable(self) -> None:
        """Refuse data that holds nothing to learn from. Test data need not pass."""
        for side, degrees in (("user", self.user_degrees()), ("item", self.item_degrees())):
            if (count := np.count_nonzero(degrees)) < 2:
                raise InputError(
                    f"{self.summary.source}: there is {'only one' if count else 'no'} {side}, and "
                    f"training needs at least two. Add data, or check --{side}-column."
                )

    def _positions_in(self, users: pd.Index, items: pd.Index) -> tuple[np.ndarray, np.ndarray]:
        rows = np.repeat(users.get_indexer(self.users).astype(np.int32), self.user_degrees())
        return rows, items.get_indexer(self.items).astype(np.int32)[self.matrix.indices]


def merge_entries(
    rows: np.ndarray,
    columns: np.ndarray,
    shape: tuple[int, int],
    values: np.ndarray | None = None,
    times: np.ndarray | None = None,
) -> tuple[sparse.csr_array, np.ndarray | None]:
    """A matrix and its times, from entries in any order.

    A repeated pair gets the sum of its values (1 when there are none) and its earliest time.
    """
    cells = rows * np.int64(shape[1])
    cells += columns
    order = None if values is None and times is None else np.argsort(cells)
    cells.sort()
    is_first = np.ones(len(cells), bool)
    is_first[1:] = cells[1:] != cells[:-1]
    cells = cells[is_first]
    starts = np.searchsorted(cells, np.arange(shape[0] + 1) * shape[1]).astype(np.int32)
    columns = np.remainder(cells, shape[1], out=cells).astype(np.int32)
    del cells

    def per_pair(operation: np.ufunc, array: np.ndarray) -> np.ndarray:
        array = array[order]
        return array if is_first.all() else operation.reduceat(array, np.flatnonzero(is_first))

    data = np.ones(len(columns), np.float32) if values is None else per_pair(np.add, values)
    matrix = sparse.csr_array((data.astype(np.float32, copy=False), columns, starts), shape)
    return matrix, None if times is None else per_pair(np.fmin, times)
