"""The one top-k routine: exact, with ties broken by position, a block of rows at a time."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import sparse
from threadpoolctl import ThreadpoolController

from tfbivae.errors import DivergedError, InputError

ScoreFunction = Callable[[np.ndarray], np.ndarray]

_BLOCK_ROWS = 192  # enough for a matrix product to reach full speed
_BLOCK_CELLS = 2**24  # the most scores that one thread holds: 64 MB
_MAX_THREADS = 16
_LIST_CELLS = 2**20  # the most list entries that a caller of `batches` holds


class Lists(NamedTuple):
    """Ranked lists, best first. A short list ends in position -1 and score -inf."""

    positions: np.ndarray  # int32 [rows, k]
    scores: np.ndarray  # float32 [rows, k]


def top_k(scores: np.ndarray, k: int) -> Lists:
    """The best min(k, columns) of each row of a float32 block. A score of -inf is never listed."""
    rows, columns = scores.shape
    k = min(k, columns)
    if rows == 0 or k == 0:
        return Lists(np.empty((rows, k), np.int32), np.empty((rows, k), np.float32))
    survivors = np.flatnonzero(scores >= _threshold(scores, k))
    counts = np.diff(np.searchsorted(survivors, np.arange(rows + 1) * columns))
    filled = np.arange(max(k, counts.max())) < counts[:, None]

    # Score and position share one integer, so that a plain sort also breaks the ties.
    bits = (0 - scores.ravel()[survivors]).view(np.int32)
    keys = np.full(filled.shape, np.iinfo(np.int64).max)
    starts = np.repeat(np.arange(rows) * columns, counts)
    keys[filled] = _in_order(bits).astype(np.int64) << 32 | survivors - starts
    keys.sort(axis=1)
    keys = keys[:, :k]
    best = 0 - _in_order((keys >> 32).astype(np.int32)).view(np.float32)
    best[~filled[:, :k]] = -np.inf
    return Lists(keys.astype(np.int32), best)


def _threshold(scores: np.ndarray, k: int) -> np.ndarray:
    """A score that each row's k best reach and few others do, shape [rows, 1].

    It is the k-th largest of the maxima of groups of columns. A group is every `groups`-th column,
    which vectorises, and separates the good items of a catalogue that is sorted by popularity.
    """
    rows, columns = scores.shape
    groups = min(columns, max(256, 8 * k))
    tail = columns % groups
    maxima = scores[:, : columns - tail].reshape(rows, -1, groups).max(axis=1)
    np.maximum(maxima[:, :tail], scores[:, columns - tail :], out=maxima[:, :tail])
    if np.isnan(maxima.max()):
        raise DivergedError("the model's scores are not numbers. Train at a lower learning rate.")
    maxima.partition(groups - k, axis=1)
    return np.maximum(maxima[:, groups - k, None], np.finfo(np.float32).min)


def _in_order(bits: np.ndarray) -> np.ndarray:
    """Maps the bits of floats to integers of the same order. It is its own inverse."""
    return bits ^ (bits >> 31 & 0x7FFFFFFF)


def rank(
    score: ScoreFunction,
    rows: np.ndarray,
    columns: int,
    k: int,
    excluded: sparse.csr_array | None = None,
    barred: np.ndarray | None = None,
) -> Lists:
    """The best min(k, columns) for each of `rows`, on every core.

    `score(some_rows)` returns a new [some_rows, columns] array. `excluded[row]` holds the positions
    left out of that row's list, and the mask `barred` [columns] those left out of every list.
    """
    shape = (len(rows), min(k, columns))
    lists = Lists(np.empty(shape, np.int32), np.empty(shape, np.float32))
    step = min(_BLOCK_ROWS, max(1, _BLOCK_CELLS // max(1, columns)))
    ceiling = None if barred is None else np.where(barred, -np.inf, np.inf).astype(np.float32)

    def fill(start: int) -> None:
        block = slice(start, start + step)
        scores = np.require(score(rows[block]), np.float32, ["C", "W"])
        if excluded is not None:
            scores.ravel()[cells(excluded[rows[block]])] = -np.inf
        if ceiling is not None:
            np.minimum(scores, ceiling, out=scores)
        lists.positions[block], lists.scores[block] = top_k(scores, k)

    _run(fill, range(0, len(rows), step))
    return lists


def cells(matrix: sparse.csr_array) -> np.ndarray:
    """Where the matrix's entries would lie in its flattened dense form."""
    rows, columns = matrix.shape
    return np.repeat(np.arange(rows) * columns, np.diff(matrix.indptr)) + matrix.indices


def rows_or_empty(
    select: Callable[[np.ndarray], sparse.csr_array], rows: np.ndarray
) -> sparse.csr_array:
    """`select(rows)`, with an empty row for each -1."""
    found = select(rows[rows >= 0])
    starts = found.indptr[np.append(0, np.cumsum(rows >= 0))]
    return sparse.csr_array((found.data, found.indices, starts), (len(rows), found.shape[1]))


def checked_k(k: object, least: int = 0) -> int:
    """A caller's list length, or the error that says why it is not one."""
    if isinstance(k, bool) or not isinstance(k, int | np.integer) or k < least:
        raise InputError(f"k must be a whole number, {least} or more, not {k!r}.")
    return min(int(k), np.iinfo(np.int32).max)


def batches(rows: np.ndarray, k: int) -> list[np.ndarray]:
    """`rows` in one or more parts, each with lists that take little memory."""
    step = max(1, _LIST_CELLS // max(1, k))
    return [rows[start : start + step] for start in range(0, max(1, len(rows)), step)]


def _run(task: Callable[[int], None], starts: range) -> None:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    threads = min(cores or 1, _MAX_THREADS, len(starts))
    if threads <= 1:
        for start in starts:
            task(start)
        return
    # With a block to each thread, selection runs in parallel too; BLAS's own threads would compete.
    with _blas().limit(limits=1), ThreadPoolExecutor(threads) as pool:
        list(pool.map(task, starts))


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")
