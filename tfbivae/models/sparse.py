"""One batch on the device, and the two sparse products that training needs."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf
from scipy import sparse

from tfbivae.data.batches import Batches, Chunks, make_batches

EntryMap = Callable[[tf.Tensor, tf.Tensor, tf.Tensor], tf.Tensor]
"""New values for entries, from their rows, columns and values. It must keep 0 as 0."""


class Shard(NamedTuple):
    """What one replica holds of a side's batches: its own rows, and every batch's columns."""

    own_rows: tf.Tensor
    by_row: Chunks
    rows: tf.Tensor
    columns: tf.Tensor
    by_column: Chunks

    @classmethod
    def of(cls, batches: Batches, replica: int) -> "Shard":
        """Copy a replica's part to the current device."""
        shard = cls(
            batches.rows[:, replica],
            Chunks(*(part[:, replica] for part in batches.by_row)),
            batches.rows.reshape(len(batches.rows), -1),
            batches.columns,
            batches.by_column,
        )
        # TensorFlow keeps int32 tensors in host memory, and would copy them over at every call.
        return tf.nest.map_structure(
            lambda part: tf.identity(part.view("uint32") if part.dtype == "int32" else part), shard
        )


class Layout:
    """A side's batches, spread over the replicas of the current strategy."""

    def __init__(self, matrix: sparse.csr_array, batch_size: int) -> None:
        strategy = tf.distribute.get_strategy()
        batches = make_batches(matrix, batch_size, strategy.num_replicas_in_sync)
        devices = iter(strategy.extended.worker_devices if tf.distribute.has_strategy() else [None])

        def place(context: tf.distribute.experimental.ValueContext) -> Shard:
            with tf.device(next(devices)):
                return Shard.of(batches, context.replica_id_in_sync_group)

        self.shards = strategy.experimental_distribute_values_from_function(place)
        self.steps, self.touched = batches.columns.shape
        # Padding is -1, so it sorts first; what follows is the place of each row in the batches.
        self.places = tf.constant(np.argsort(batches.rows.ravel())[-matrix.shape[0] :])


class Rows(NamedTuple):
    """One replica's rows of a batch, with their entries."""

    ids: tf.Tensor  # [rows]: padding repeats row 0
    real: tf.Tensor  # [rows]: 0.0 for padding
    entries: Chunks
    echo: tf.Tensor | None = None
    """[width, chunks]: the part of an entry's inner product that its own input put there."""

    @classmethod
    def of(cls, shard: Shard, step: tf.Tensor) -> "Rows":
        """The rows of a step."""
        ids, entries = _at((shard.own_rows, shard.by_row), step)
        return cls(tf.maximum(ids, 0), tf.cast(ids >= 0, tf.float32), entries)

    def mapped(self, change: EntryMap) -> "Rows":
        """The same rows with other values in their entries."""
        owner, index, value = self.entries
        value = change(tf.gather(self.ids, owner), index, value)
        return self._replace(entries=Chunks(owner, index, value))

    def total(self, per_entry: tf.Tensor) -> tf.Tensor:
        """Each row's sum of a [width, chunks] tensor."""
        per_chunk = tf.add_n(tf.unstack(per_entry))
        return tf.math.unsorted_segment_sum(per_chunk, self.entries.owner, self.ids.shape[0])

    def pool(self, table: tf.Tensor) -> tf.Tensor:
        """The product of these rows and a [columns, width] table."""
        return _product(self.entries, table, self.ids.shape[0])

    def products(self, latents: tf.Tensor, others: tf.Tensor) -> tf.Tensor:
        """Each entry's inner product, shape [width, chunks]. No gradient reaches `others`."""
        owner, index, _ = self.entries

        @tf.custom_gradient
        def forward(latents: tf.Tensor) -> tuple[tf.Tensor, Callable[[tf.Tensor], tf.Tensor]]:
            gathered = tf.gather(others, tf.transpose(index))
            result = tf.transpose(tf.einsum("cwk,ck->cw", gathered, tf.gather(latents, owner)))
            return result, lambda up: _product(Chunks(owner, index, up), others, latents.shape[0])

        return forward(latents)


class Columns(NamedTuple):
    """The whole batch, across replicas, grouped by the columns that it touches."""

    ids: tf.Tensor  # [columns]: padding repeats column 0, and has no entries
    real: tf.Tensor  # [columns]: 0.0 for padding
    row_ids: tf.Tensor  # [rows of every replica]
    entries: Chunks

    @classmethod
    def of(cls, shard: Shard, step: tf.Tensor) -> "Columns":
        """The columns of a step."""
        ids, rows, entries = _at((shard.columns, shard.rows, shard.by_column), step)
        return cls(tf.maximum(ids, 0), tf.cast(ids >= 0, tf.float32), tf.maximum(rows, 0), entries)

    def mapped(self, change: EntryMap) -> "Columns":
        """The same columns with other values in their entries."""
        owner, index, value = self.entries
        value = change(tf.gather(self.row_ids, index), tf.gather(self.ids, owner), value)
        return self._replace(entries=Chunks(owner, index, value))

    def pool(self, per_row: tf.Tensor, all_columns: int | None = None) -> tf.Tensor:
        """The transposed batch times `per_row`: a row for each of `ids`, or for every column."""
        if all_columns is None:
            return _product(self.entries, per_row, self.ids.shape[0])
        owner = tf.gather(self.ids, self.entries.owner)
        return _product(self.entries._replace(owner=owner), per_row, all_columns)


def _at(arrays: Any, step: tf.Tensor) -> Any:
    def pick(array: tf.Tensor) -> tf.Tensor:
        part = tf.gather(array, step)
        return tf.bitcast(part, tf.int32) if part.dtype == tf.uint32 else tf.cast(part, tf.float32)

    return tf.nest.map_structure(pick, arrays)


def _product(chunks: Chunks, table: tf.Tensor, owners: int) -> tf.Tensor:
    # Written out term by term, the gathers fuse into one pass with nothing stored in between.
    terms = zip(tf.unstack(chunks.index), tf.unstack(chunks.value[..., None]), strict=True)
    sums = tf.add_n([tf.gather(table, index) * value for index, value in terms])
    return tf.math.unsorted_segment_sum(sums, chunks.owner, owners)
