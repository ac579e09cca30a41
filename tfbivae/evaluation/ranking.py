"""The one top-k routine: exact, with ties broken by position, a block of rows at a time."""

import math
import os
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import sparse
from threadpoolctl import ThreadpoolController

from tfbivae.errors import DivergedError, InputError

ScoreFunction = Callable[[np.ndarray], np.ndarray]

_CACHED_CELLS = 2**21  # a block of this many scores stays in the processor's cache
_PRODUCT_ROWS = 192  # enough rows for a product of long vectors to reach full speed
_BLOCK_CELLS = 2**24  # the most scores that one thread holds: 64 MB
_MAX_THREADS = 16
_LIST_CELLS = 2**20  # the most list entries that a caller of `batches` holds
_ALL_CORES = threading.Lock()  # BLAS's limit is global: overlapping calls would not restore it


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
    row, position, score = _survivors(scores, k)
    counts = np.bincount(row, minlength=rows)
    filled = np.arange(max(k, counts.max())) < counts[:, None]

    # Score and position share one integer, so that a plain sort also breaks the ties. The low half
    # of the padding reads as position -1, and `0 -` makes the two zeros equal.
    keys = np.full(filled.shape, np.iinfo(np.int64).max)
    keys[filled] = _in_order((0 - score).view(np.int32)).astype(np.int64) << 32 | position
    keys.sort(axis=1)
    keys = keys[:, :k]
    best = 0 - _in_order((keys >> 32).astype(np.int32)).view(np.float32)
    best[~filled[:, :k]] = -np.inf
    return Lists(keys.astype(np.int32), best)


def _survivors(scores: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The row, position and score of each row's k best and a few more, in order of row.

    One pass finds the maxima of groups of columns. The k-th largest is a score that the k best all
    reach, so only groups that reach it are read again. A group is every `groups`-th column, which
    vectorises, and separates the good items of a catalogue that is sorted by popularity.
    """
    rows, columns = scores.shape
    groups = min(columns, 3 * math.isqrt(columns * k))  # balances the costs of the two steps
    tail = columns % groups
    maxima = scores[:, : columns - tail].reshape(rows, -1, groups).max(axis=1)
    np.maximum(maxima[:, :tail], scores[:, columns - tail :], out=maxima[:, :tail])
    if np.isnan(maxima.max()):
        raise DivergedError("the model's scores are not numbers. Train at a lower learning rate.")
    threshold = np.partition(maxima, groups - k, axis=1)[:, groups - k, None]
    threshold = np.maximum(threshold, np.finfo(np.float32).min)

    row, group = np.divmod(np.flatnonzero(maxima >= threshold), groups)
    position = group[:, None] + np.arange(0, columns, groups)
    score = scores.take(position + (row * columns)[:, None], mode="clip")
    kept = np.flatnonzero((score >= threshold[row]) & (position < columns))
    return row[kept // position.shape[1]], position.take(kept), score.take(kept)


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
    dimensions: int = _PRODUCT_ROWS,
) -> Lists:
    """The best min(k, columns) for each of `rows`, on every core.

    `score(some_rows)` returns a new [some_rows, columns] array. `excluded[row]` holds the positions
    left out of that row's list, and the mask `barred` [columns] those left out of every list.
    `dimensions`, the length of the vectors behind the scores, only tunes the size of a block.
    """
    shape = (len(rows), min(k, columns))
    lists = Lists(np.empty(shape, np.int32), np.empty(shape, np.float32))
    step = max(_CACHED_CELLS // columns, min(dimensions, _PRODUCT_ROWS))
    step = max(1, min(step, _BLOCK_CELLS // columns))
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
    with _ALL_CORES, _blas().limit(limits=1), ThreadPoolExecutor(threads) as pool:
        list(pool.map(task, starts))


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")
