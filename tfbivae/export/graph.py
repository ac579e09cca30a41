"""Whole requests answered in TensorFlow operations: ids in, ids and scores out.

Inside, a list of items is a row of positions, with -1 for an empty place.
Variables are read with `.value()`: after one sparse read, every dense read copies the variable.
"""

import keras
import numpy as np
import tensorflow as tf

from tfbivae.export.head import traced_head
from tfbivae.export.retrieval import LEFT_OUT, Index, ascending, in_blocks
from tfbivae.export.tables import Tables
from tfbivae.models.fold_in import input_weight

Outputs = dict[str, tf.Tensor]

_BLOCK_FLOATS = 2**22  # how many numbers a request works on at once
_MIN_BLOCK_ROWS = 32  # with fewer, a large table is read from memory too often
_NO_SCORE = np.finfo(np.float32).min  # JSON, and so the REST API, has no infinity
_SPACES = r"[\t-\r\x1c-\x1f\x85\pZ]+"  # what `str.strip` removes


class Ids(tf.Module):
    """Looks up positions as `tfbivae.data.ids.lookup` does."""

    def __init__(self, ids: list[str]) -> None:
        super().__init__()
        # A mutable table is saved with the variables; a static one would count against the
        # graph's limit of 2 GiB.
        self.table = tf.lookup.experimental.MutableHashTable(tf.string, tf.int32, -1)
        self.table.insert(np.array(ids, object), tf.range(len(ids)))

    def __call__(self, ids: tf.Tensor) -> tf.Tensor:
        ids = tf.strings.regex_replace(ids, f"^{_SPACES}|{_SPACES}$", "")
        ids = tf.strings.regex_replace(ids, r"^(-?\d+)\.0$", r"\1")
        return tf.ensure_shape(self.table.lookup(ids), ids.shape)


class ServedModel(tf.Module):
    """An item's row is its vector, bias and popularity, so one product also serves strangers."""

    def __init__(self, tables: Tables) -> None:
        super().__init__()
        self.size, self.dimensions = tables.item_vectors.shape
        self.repeats, self.counts = tables.repeats, tables.counts
        self.users, self.items = Ids(tables.user_ids), Ids(tables.item_ids)
        self.item_ids = tf.Variable(np.array(tables.item_ids, object))
        self.user_vectors = _floats(tables.user_vectors)
        columns = tables.item_vectors, tables.item_bias[:, None], tables.popularity[:, None]
        self.index = Index(np.concatenate(columns, axis=1, dtype=np.float32))
        lengths = np.sqrt(np.einsum("ij,ij->i", tables.item_vectors, tables.item_vectors))
        self.inverse_lengths = _floats(1 / np.where(lengths > 0, lengths, 1))
        # The extra start in front gives position -1 an empty history.
        self.seen_starts = tf.Variable(np.append(0, tables.seen_starts).astype(np.int64))
        self.seen_items = tf.Variable(tables.seen_items.astype(np.int32))
        self.has_encoder = tables.fold_in is not None
        if tables.fold_in is not None:
            self.encoder_table = _floats(tables.fold_in.table)
            saved = tables.saved_head
            self.head = tf.saved_model.load(saved) if saved else traced_head(tables.fold_in)

    def item_lists(self, ids: tf.Tensor, lengths: tf.Tensor) -> tf.Tensor:
        """The known items among the first `lengths` of each row of ids."""
        return tf.where(tf.range(tf.shape(ids)[1]) < lengths[:, None], self.items(ids), -1)

    def user_vector(self, users: tf.Tensor) -> tf.Tensor:
        return _rows(self.user_vectors.value(), users)

    def item_vector(self, items: tf.Tensor) -> tf.Tensor:
        """With the bias as its last element."""
        return _rows(self.index.table, items)[:, :-1]

    def history_vector(self, histories: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """The encoder's vectors, and whether each history holds a known item."""
        batch = tf.shape(histories)[0]
        rows, items = tf.unstack(tf.cast(_cells(histories), tf.int64), axis=1)
        cells, _, times = tf.unique_with_counts(rows * self.size + items)
        rows, items = cells // self.size, cells % self.size
        ones = tf.ones_like(times, tf.float32)
        inputs = tf.SparseTensor(
            tf.stack([rows, items], axis=1),
            input_weight(tf.cast(times, tf.float32) if self.counts else ones, keras.ops),
            tf.cast([batch, self.size], tf.int64),
        )
        pooled = tf.sparse.sparse_dense_matmul(inputs, self.encoder_table.value())
        degree = tf.math.unsorted_segment_sum(ones, rows, batch)
        vectors = self.head.vectors(pooled, degree)
        return tf.where(degree[:, None] > 0, vectors, 0), degree > 0

    def recommend(self, user_id: tf.Tensor, k: tf.Tensor, excluded: list[tf.Tensor]) -> Outputs:
        users = self.users(user_id)
        queries = _queries(self.user_vector(users), users >= 0)
        owners = None if self.repeats else users
        return self._retrieve(queries, users >= 0, k, excluded, owners=owners)

    def from_history(
        self, item_ids: tf.Tensor, lengths: tf.Tensor, k: tf.Tensor, excluded: list[tf.Tensor]
    ) -> Outputs:
        histories = self.item_lists(item_ids, lengths)
        vectors, known = self.history_vector(histories)
        left_out = excluded if self.repeats else [*excluded, histories]
        ignored = lengths - _count(histories >= 0)
        return self._retrieve(_queries(vectors, known), known, k, left_out) | {"ignored": ignored}

    def similar_items(self, item_id: tf.Tensor, k: tf.Tensor, excluded: list[tf.Tensor]) -> Outputs:
        items = self.items(item_id)
        directions = self.item_vector(items)[:, :-1]
        directions *= _rows(self.inverse_lengths.value()[:, None], items)
        queries = _queries(directions, items >= 0, bias=0)
        return self._retrieve(queries, items >= 0, k, [*excluded, items[:, None]], cosine=True)

    def rank(
        self, user_id: tf.Tensor, item_ids: tf.Tensor, lengths: tf.Tensor, excluded: list[tf.Tensor]
    ) -> Outputs:
        users = self.users(user_id)
        queries = _queries(self.user_vector(users), users >= 0)
        candidates = _distinct(self.item_lists(item_ids, lengths))
        wanted = candidates >= 0
        for lists in excluded:
            wanted &= ~_among(candidates, lists)
        places = tf.where(wanted)
        rows, items = places[:, 0], tf.gather_nd(candidates, places)

        def products(part: slice) -> tuple[tf.Tensor]:
            pairs = tf.gather(queries, rows[part]) * tf.gather(self.index.table, items[part])
            return (tf.reduce_sum(pairs, axis=1),)

        step = max(1, _BLOCK_FLOATS // self.dimensions)
        [values] = in_blocks(products, tf.shape(rows)[0], step, tf.float32)
        scores = tf.fill(tf.shape(candidates), LEFT_OUT)
        scores = tf.tensor_scatter_nd_update(scores, places, values)
        scores, order = tf.math.top_k(scores, tf.shape(scores)[1])
        best = tf.gather(candidates, order, batch_dims=1)
        return self._outputs(best, scores, scores > LEFT_OUT, users >= 0)

    def width(self, k: tf.Tensor) -> tf.Tensor:
        """How many places the longest list has."""
        return tf.clip_by_value(tf.reduce_max(k), 0, self.size)

    def _retrieve(
        self,
        queries: tf.Tensor,
        known: tf.Tensor,
        k: tf.Tensor,
        left_out: list[tf.Tensor],
        *,
        owners: tf.Tensor | None = None,
        cosine: bool = False,
    ) -> Outputs:
        """Each query's best k, without the items in `left_out` or those its owner has seen."""
        rows, width = tf.shape(queries)[0], self.width(k)

        def search(part: slice) -> tuple[tf.Tensor, tf.Tensor]:
            cells = [tf.zeros([0, 2], tf.int32), *(_cells(lists[part]) for lists in left_out)]
            if owners is not None:
                cells.append(self._seen_cells(owners[part]))
            query = {"vectors": queries[part], "left_out": tf.concat(cells, axis=0)}
            if cosine:
                query |= {"scale": self.inverse_lengths.value(), "scaled": known[part]}
            scores, best = self.index.search(query, width)
            return tf.reshape(scores, [-1]), tf.reshape(best, [-1])

        step = max(_MIN_BLOCK_ROWS, _BLOCK_FLOATS // self.size)
        found = in_blocks(search, rows, step, tf.float32, tf.int32)
        scores, best = (tf.reshape(flat, [rows, width]) for flat in found)
        valid = (scores > LEFT_OUT) & (tf.range(width) < k[:, None])
        return self._outputs(best, scores, valid, known)

    def _seen_cells(self, users: tf.Tensor) -> tf.Tensor:
        starts = self.seen_starts.value()
        entries = tf.ragged.range(
            tf.gather(starts, users + 1), tf.gather(starts, users + 2), row_splits_dtype=tf.int32
        )
        items = tf.gather(self.seen_items.value(), entries.values)
        rows = tf.searchsorted(entries.row_splits[1:], tf.range(tf.size(items)), side="right")
        return tf.stack([rows, items], axis=1)

    def _outputs(
        self, items: tf.Tensor, scores: tf.Tensor, valid: tf.Tensor, known: tf.Tensor
    ) -> Outputs:
        ids = tf.gather(self.item_ids.value(), tf.maximum(items, 0))
        return {
            "item_ids": tf.where(valid, ids, ""),
            "scores": tf.where(valid, scores, _NO_SCORE),
            "count": _count(valid),
            "known": known,
        }


def _floats(array: np.ndarray) -> tf.Variable:
    return tf.Variable(np.asarray(array, np.float32))


def _rows(table: tf.Tensor, positions: tf.Tensor) -> tf.Tensor:
    """Rows of a table, with zeros for position -1."""
    return tf.where(positions[:, None] >= 0, tf.gather(table, tf.maximum(positions, 0)), 0)


def _queries(vectors: tf.Tensor, known: tf.Tensor, bias: float = 1) -> tf.Tensor:
    """Vectors, then the weights of an item's bias and of its popularity."""
    return tf.concat([vectors, tf.where(known[:, None], [bias, 0.0], [0.0, 1.0])], axis=1)


def _count(mask: tf.Tensor) -> tf.Tensor:
    return tf.reduce_sum(tf.cast(mask, tf.int32), axis=1)


def _distinct(lists: tf.Tensor) -> tf.Tensor:
    """Each item once, in ascending order, so that a later top-k breaks ties by position."""
    ordered = ascending(lists)
    return tf.where(ordered == _padded(ordered)[:, :-1], -1, ordered)


def _padded(lists: tf.Tensor) -> tf.Tensor:
    return tf.pad(lists, [[0, 0], [1, 0]], constant_values=-1)


def _cells(lists: tf.Tensor) -> tf.Tensor:
    """(row, item) for every listed item, shape [cells, 2]."""
    places = tf.where(lists >= 0)
    return tf.stack([tf.cast(places[:, 0], tf.int32), tf.gather_nd(lists, places)], axis=1)


def _among(items: tf.Tensor, lists: tf.Tensor) -> tf.Tensor:
    """Whether each of a row's items is in that row's list."""
    ordered = _padded(ascending(lists))
    last_not_above = tf.searchsorted(ordered, items, side="right") - 1
    return tf.gather(ordered, last_not_above, batch_dims=1) == items
