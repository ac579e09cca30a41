"""A sparse matrix cut into batches of one fixed shape, which a compiled loop can index."""

import heapq
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

Array = Any  # NumPy here; the model holds the same structures as tensors


class Chunks(NamedTuple):
    """Entries grouped by owner (a row or a column) and cut into chunks of one width.

    Adding up a chunk is a short fixed sum of gathered rows, which compiles to one vectorised
    pass. A segment sum over single entries is about nine times slower on a CPU.
    """

    owner: Array  # [chunks]: the owner's position within its batch
    index: Array  # [width, chunks]: the other end of each entry
    value: Array  # [width, chunks]: 0 for padding


class Batches(NamedTuple):
    """Every batch of one side. Each array has a leading axis of steps, besides those named."""

    rows: Array  # [shards, rows]: which rows of the matrix; -1 for padding
    by_row: Chunks  # [shards, ...]: `index` is a column of the matrix
    columns: Array  # [columns]: the distinct columns that the batch touches; -1 for padding
    by_column: Chunks  # `index` is a position in the flattened `rows`


def signed(matrix: sparse.csr_array, held_out: np.ndarray | None) -> sparse.csr_array:
    """The matrix as batches store it: held-out entries negated, and ones in a single byte."""
    values = matrix.data.astype(np.int8 if (matrix.data == 1).all() else np.float32)
    if held_out is not None:
        values[held_out] *= -1
    return sparse.csr_array((values, matrix.indices, matrix.indptr), matrix.shape)


def deal(degrees: np.ndarray, batch_size: int) -> list[np.ndarray]:
    """Rows in batches of nearly equal numbers of entries, each batch in falling order of degree."""
    # All batches are padded to the fullest, which holds at least the longest row. Fewer and larger
    # batches keep that padding below the size of the data.
    most = max(1, 2 * int(degrees.sum()) // max(1, int(degrees.max())))
    steps = min(-(-len(degrees) // batch_size), most)
    capacity = -(-len(degrees) // steps)
    order = np.argsort(-degrees, kind="stable")
    batches: list[list[int]] = [[] for _ in range(steps)]
    loads = [(0, step) for step in range(steps)]
    for row, degree in zip(order.tolist(), degrees[order].tolist(), strict=True):
        load, step = heapq.heappop(loads)
        batches[step].append(row)
        if len(batches[step]) < capacity:
            heapq.heappush(loads, (load + degree + 1, step))
    return [np.array(batch, np.int32) for batch in batches if batch]


def make_batches(matrix: sparse.csr_array, batch_size: int, shards: int = 1) -> Batches:
    """Deal the rows of `matrix`. A batch holds the same rows whatever the number of shards."""
    dealt = deal(np.diff(matrix.indptr), batch_size)
    size = -(-max(map(len, dealt)) // shards)
    rows = np.full((len(dealt), shards, size), -1, np.int32)
    by_row, by_column, touched = [], [], []
    row_width = _width(matrix.nnz / matrix.shape[0] / 3, 16)
    column_width = 0
    for step, batch in enumerate(dealt):
        places, columns, values = [], [], []
        for shard in range(shards):
            mine = batch[shard::shards]
            rows[step, shard, : len(mine)] = mine
            part = matrix[mine]
            counts = np.diff(part.indptr)
            by_row.append(_cut(counts, part.indices, part.data, row_width))
            places.append(np.repeat(np.arange(len(mine), dtype=np.int32) + shard * size, counts))
            columns.append(part.indices)
            values.append(part.data)
        place, column, value = map(np.concatenate, (places, columns, values))
        order = np.argsort(column)
        distinct, counts = np.unique(column[order], return_counts=True)
        column_width = column_width or _width(len(column) / max(1, len(distinct)), 8)
        touched.append(distinct.astype(np.int32))
        by_column.append(_cut(counts, place[order], value[order], column_width))
    sharded = (part.reshape(len(dealt), shards, *part.shape[1:]) for part in _stack_chunks(by_row))
    return Batches(rows, Chunks(*sharded), _stack(touched, -1), _stack_chunks(by_column))


def strata(degrees: np.ndarray, count: int) -> np.ndarray:
    """The bounds of `count` groups of columns, given in falling order of degree.

    One column drawn from each group and weighted by the group's size is an unbiased estimate of a
    sum over all columns. Popular columns add most to that sum, so their groups are the smallest.
    """
    mass = np.cumsum(np.sqrt(degrees + 1.0))
    bounds = [0]
    for left in range(count, 0, -1):
        used = mass[bounds[-1] - 1] if bounds[-1] else 0.0
        end = int(np.searchsorted(mass, used + (mass[-1] - used) / left - 1e-6)) + 1
        bounds.append(min(end, len(degrees) - left + 1))
    return np.array(bounds, np.int32)


def _width(typical: float, most: int) -> int:
    """The power of two at or below `typical`, from 1 to `most`."""
    return min(most, 1 << int(np.log2(max(1, typical))))


def _cut(counts: np.ndarray, index: np.ndarray, value: np.ndarray, width: int) -> Chunks:
    """Chunks from entries sorted by owner, of which each owner has `counts`."""
    chunks = -(-counts // width)
    padding = chunks * width - counts
    slots = np.arange(len(index)) + np.repeat(np.cumsum(padding) - padding, counts)

    def spread(array: np.ndarray, dtype: Any) -> np.ndarray:
        padded = np.zeros(chunks.sum() * width, dtype)
        padded[slots] = array
        return padded.reshape(-1, width).T

    owner = np.repeat(np.arange(len(counts), dtype=np.int32), chunks)
    return Chunks(owner, spread(index, np.int32), spread(value, value.dtype))


def _stack(arrays: Sequence[np.ndarray], fill: int = 0) -> np.ndarray:
    length = max(1, *(array.shape[-1] for array in arrays))
    stacked = np.full((len(arrays), *arrays[0].shape[:-1], length), fill, arrays[0].dtype)
    for target, array in zip(stacked, arrays, strict=True):
        target[..., : array.shape[-1]] = array
    return stacked


def _stack_chunks(chunks: Sequence[Chunks]) -> Chunks:
    return Chunks(*(_stack(parts) for parts in zip(*chunks, strict=True)))
