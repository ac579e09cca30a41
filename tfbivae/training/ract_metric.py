"""The critic's target: the true ranking metric of a sample of users, computed on the device."""

import numpy as np
import tensorflow as tf

from tfbivae.data.batches import signed
from tfbivae.models.block import from_all_replicas
from tfbivae.models.sparse import Layout, Rows, Shard
from tfbivae.training.ract_actor import Actor

_BATCH_USERS = 128
_BATCH_CELLS = 2**24  # the most scores that exist at once


class Sample:
    """Some users, in batches small enough to rank the whole catalogue for."""

    def __init__(self, actor: Actor, users: np.ndarray, at_once: int) -> None:
        """`actor` is the users'. One call of `measure` takes about `at_once` of `users`."""
        self.actor, self.users, self.model = actor, users, actor.model
        model = self.model
        width = model.items.size * max(1, model.settings.decoder_units)
        size = int(np.clip(_BATCH_CELLS // width, 1, _BATCH_USERS))
        self.layout = Layout(signed(model.data.matrix, model.held_out)[users], size)
        self.batches = min(self.layout.steps, max(1, at_once // size))
        self._own = tf.function(self._measure, jit_compile=True, autograph=False)

    def measure(self, shard: Shard) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """This epoch's users; their metric; and 1.0 for those that have one, else 0.0."""
        users, metric, counted = (from_all_replicas(part, 1) for part in self._own(shard))
        return tf.reshape(users, [-1]), tf.reshape(metric, [-1]), tf.reshape(counted, [-1])

    def _measure(self, shard: Shard) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        def of(step: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
            rows = Rows.of(shard, step)
            rows = rows._replace(ids=tf.gather(self.users.astype(np.int64), rows.ids))
            rows = rows.mapped(self.actor.visible)
            hidden = rows.mapped(self.actor.hidden).entries.value
            counted = rows.real * tf.minimum(rows.total(hidden), 1.0)
            return rows.ids, self._metric(rows, hidden), counted

        first = tf.cast(self.model.epoch, tf.int32) * self.batches
        steps = (first + tf.range(self.batches)) % self.layout.steps
        return tf.map_fn(of, steps, fn_output_signature=(tf.int64, tf.float32, tf.float32))

    def _metric(self, rows: Rows, hidden: tf.Tensor) -> tf.Tensor:
        """NDCG or recall of the `hidden` entries, with the other entries left out of the lists."""
        model, (owner, index, value) = self.model, rows.entries
        means, items = tf.gather(model.users.means, rows.ids), model.items.means.value
        scores = tf.matmul(means * model.knobs.logit_scale, items, transpose_b=True)
        scores += model.items.bias
        if model.decoder:
            scores += model.decoder(means[:, None], items, block=1)
        cells = tf.stack([tf.broadcast_to(owner, index.shape), index], -1)
        ceilings = tf.where((value > 0) & (hidden == 0), -np.inf, np.inf)
        k = min(model.settings.ract_k, model.items.size)
        listed = tf.math.top_k(tf.tensor_scatter_nd_min(scores, cells, ceilings), k).indices

        ndcg = model.settings.ract_metric == "ndcg"
        gains = (1 / np.log2(np.arange(k) + 2) if ndcg else np.ones(k)).astype(np.float32)
        places = tf.equal(index[..., None], tf.gather(listed, owner))
        gained = rows.total(hidden * tf.reduce_sum(tf.where(places, gains, 0.0), -1))
        count = tf.maximum(rows.total(hidden), 1.0)
        ideal = tf.gather(np.cumsum(gains), tf.minimum(tf.cast(count, tf.int32), k) - 1)
        return gained / (ideal if ndcg else count)
