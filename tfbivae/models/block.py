"""One block of Algorithm 1: a side that learns while the other side's tables stay frozen."""

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import keras
import numpy as np
import tensorflow as tf
from scipy import sparse

from tfbivae.data.batches import Batches
from tfbivae.models import noise
from tfbivae.models.fold_in import input_weight
from tfbivae.models.reconstruction import log_likelihood
from tfbivae.models.side import Side
from tfbivae.models.sparse import Columns, Rows, Shard

if TYPE_CHECKING:
    from tfbivae.models.bivae import BiVAE

_TYPICAL_DEGREE = 20
_DROPOUT, _LATENTS, _COLUMNS, _PUBLISHED = range(4)  # one stream of noise for each use


class Gradients(NamedTuple):
    """A replica's share of a batch's mean loss, and the gradients of that share."""

    loss: tf.Tensor
    pooled: tf.Tensor  # [rows, width]: with respect to the first layer's output
    dense: list[tf.Tensor]  # in the order of `Side.dense_weights`


class Block:
    """The half-epoch routine: `begin`, then `step` for each batch, then `end`."""

    def __init__(self, model: "BiVAE", number: int, side: Side, other: Side, batches: Batches):
        self.model, self.number, self.side, self.other = model, number, side, other
        self.steps = len(batches.rows)
        strategy = tf.distribute.get_strategy()
        devices = iter(strategy.extended.worker_devices if tf.distribute.has_strategy() else [None])

        def place(context: tf.distribute.experimental.ValueContext) -> Shard:
            with tf.device(next(devices)):
                return Shard.of(batches, context.replica_id_in_sync_group)

        self.shards = strategy.experimental_distribute_values_from_function(place)
        # Padding is -1, so it sorts first; what follows is the place of each row in the batches.
        self._places = tf.constant(np.argsort(batches.rows.ravel())[-side.size :])
        # Collectives cannot be compiled, so the work on either side of them is compiled apart.
        self.begin = tf.function(self.begin, autograph=False)  # XLA's eigensolver is slow on a CPU
        for name in ("gradients", "_table_update", "_pool_all", "_publish"):
            setattr(self, name, tf.function(getattr(self, name), jit_compile=True, autograph=False))

    def compile(self, template: keras.optimizers.Optimizer) -> None:
        """Make this block's optimizers: copies of `template` that follow its learning rate."""

        def copy(weights: list[keras.Variable], rate: Callable[[], tf.Tensor]) -> object:
            optimizer = type(template).from_config(template.get_config() | {"learning_rate": rate})
            optimizer.build(weights)
            return optimizer

        side, model = self.side, self.model
        self.optimizer = copy(side.dense_weights, model.rate)
        self.table_optimizer = copy([side.table.values] * side.table.dense, model.table_rate)

    def begin(self) -> None:
        """Prepare for a pass against the other side's latest tables."""
        self.side.table.begin(self.steps, self.other.means.value)
        if self.model.likelihood.quadratic:
            self.other.refresh_gram()

    def step(self, shard: Shard, step: tf.Tensor) -> tf.Tensor:
        """Learn from one batch, on every replica at once. Returns this replica's share of loss."""
        replicas = tf.distribute.get_replica_context()
        gradients = self.gradients(shard, step)
        if gradients.dense:
            self.optimizer.apply(gradients.dense, self.side.dense_weights)
        # Replicas swap a [rows, width] array, not the table's gradient, and all make one update.
        gradient = self._table_update(shard, step, replicas.all_gather(gradients.pooled, 0))
        if self.side.table.dense:
            shared = gradient / replicas.num_replicas_in_sync  # the optimizer sums over replicas
            self.table_optimizer.apply([shared], [self.side.table.values])
        return gradients.loss

    def end(self, shard: Shard, warming: bool = False) -> None:
        """Encode every row from all of its entries, for the other side's pass and for scoring."""
        pooled = tf.distribute.get_replica_context().all_gather(self._pool_all(shard), 1)
        self._publish(pooled, tf.constant(warming))
        if self.number == 1 and not warming:
            self.model.epoch.assign_add(1)

    def gradients(self, shard: Shard, step: tf.Tensor) -> Gradients:
        """The forward and backward pass over this replica's rows of a batch."""
        rows = Rows.of(shard, step).mapped(self.visible)
        pooled = self.side.table.pool(rows.mapped(self.noisy_input))
        with tf.GradientTape(watch_accessed_variables=False) as tape:
            sources = [pooled, *(weight.value for weight in self.side.dense_weights)]
            tape.watch(sources)
            losses = self.losses(rows, pooled, step) * rows.real
            loss = tf.reduce_sum(losses) * (self.steps / self.side.size)
        by_pooled, *dense = tape.gradient(loss, sources, unconnected_gradients="zero")
        return Gradients(loss, by_pooled, [tf.convert_to_tensor(part) for part in dense])

    def losses(self, rows: Rows, pooled: tf.Tensor, step: tf.Tensor) -> tf.Tensor:
        """Each row's negative ELBO, shape [rows] (eq. 12 and 13)."""
        side, model, knobs = self.side, self.model, self.model.knobs
        posterior = side.posterior(pooled, rows.ids)
        sample = side.draw(posterior, rows.ids, self.key(_LATENTS))
        reconstruction = log_likelihood(
            model.likelihood,
            sample * knobs.logit_scale,
            tf.gather(side.bias, rows.ids) + knobs.base_logit,
            self.other,
            rows,
            positive_weight=knobs.positive_weight,
            counts=model.counts,
            key=self.key(_COLUMNS, step),
        )
        degrees = tf.maximum(tf.gather(side.degrees, rows.ids), 1)
        kl_weight = knobs.kl_weight * (degrees / _TYPICAL_DEGREE) ** knobs.kl_degree_power
        return kl_weight * side.prior.kl(posterior, sample, rows.ids) - reconstruction

    def table_gradient(
        self, shard: Shard, step: tf.Tensor, by_pooled: tf.Tensor
    ) -> tf.Tensor | tf.IndexedSlices:
        """The first layer's gradient, from `Gradients.pooled` of all replicas."""
        columns = Columns.of(shard, step).mapped(self.visible).mapped(self.noisy_input)
        return self.side.table.gradient(columns, by_pooled)

    def key(self, stream: int, *counters: tf.Tensor) -> tf.Tensor:
        """The key of one stream of this pass's noise."""
        return noise.derive(self.model.seed, self.model.epoch, self.number, stream, *counters)

    def visible(self, row: tf.Tensor, column: tf.Tensor, value: tf.Tensor) -> tf.Tensor:
        """Entries held out for validation are stored negated, and count once they are revealed."""
        return tf.maximum(value, -value * self.model.revealed)

    def clean_input(self, row: tf.Tensor, column: tf.Tensor, value: tf.Tensor) -> tf.Tensor:
        """Entries as the encoder reads them."""
        return input_weight(value, keras.ops) if self.model.counts else value

    def noisy_input(self, row: tf.Tensor, column: tf.Tensor, value: tf.Tensor) -> tf.Tensor:
        """Entries as the encoder reads them in training: some dropped, the rest scaled up."""
        value = self.clean_input(row, column, value)
        if not self.model.settings.dropout:
            return value
        rate = self.model.knobs.dropout
        kept = noise.uniform(noise.derive(self.key(_DROPOUT), row, column)) >= rate
        return value * tf.cast(kept, tf.float32) / (1 - rate)

    def _table_update(
        self, shard: Shard, step: tf.Tensor, by_pooled: tf.Tensor
    ) -> tf.Tensor | None:
        """Update the table's rows; or return its gradient, if a Keras optimizer is to do that."""
        gradient = self.table_gradient(shard, step, by_pooled)
        if self.side.table.dense:
            return gradient
        self.side.table.descend(gradient, self.model.table_rate())
        return None

    def _pool_all(self, shard: Shard) -> tf.Tensor:
        def pool(step: tf.Tensor) -> tf.Tensor:
            rows = Rows.of(shard, step).mapped(self.visible).mapped(self.clean_input)
            return self.side.table.pool(rows)

        return tf.map_fn(pool, tf.range(self.steps), fn_output_signature=tf.float32)

    def _publish(self, pooled: tf.Tensor, warming: tf.Tensor) -> None:
        by_row = tf.gather(tf.reshape(pooled, (-1, pooled.shape[-1])), self._places)
        self.side.publish(by_row, self.key(_PUBLISHED), warming)


def signed(matrix: sparse.csr_array, held_out: np.ndarray | None) -> sparse.csr_array:
    """The matrix as batches store it: held-out entries negated, and ones in a single byte."""
    values = matrix.data.astype(np.int8 if (matrix.data == 1).all() else np.float32)
    if held_out is not None:
        values[held_out] *= -1
    return sparse.csr_array((values, matrix.indices, matrix.indptr), matrix.shape)
