"""One block of Algorithm 1: a side that learns while the other side's tables stay frozen."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import keras
import tensorflow as tf

from tfbivae.models import noise
from tfbivae.models.encoders import Tied
from tfbivae.models.fold_in import input_weight
from tfbivae.models.reconstruction import log_likelihood, normalise_users
from tfbivae.models.side import Side
from tfbivae.models.sparse import Columns, Layout, Rows, Shard

if TYPE_CHECKING:
    from tfbivae.models.bivae import BiVAE

DROPOUT, LATENTS, COLUMNS, PUBLISHED = range(4)  # one stream of noise for each use


class Gradients(NamedTuple):
    """A replica's share of a batch's mean loss, and the gradients of that share."""

    loss: tf.Tensor
    pooled: tf.Tensor  # [rows, width]: with respect to the first layer's output
    dense: list[tf.Tensor]  # in the order of `Block.dense_weights`
    echoes: tf.Tensor | None = None  # [columns]: with respect to `Block.echoes`


class Block:
    """The half-epoch routine: `begin`, then `step` for each batch, then `end`."""

    def __init__(self, model: "BiVAE", number: int, side: Side, other: Side, layout: Layout):
        """`number` is 0 for the items' block, and 1 for the users'."""
        self.model, self.number, self.side, self.other = model, number, side, other
        self.layout = layout
        self.steps, self.shards = layout.steps, layout.shards
        self.unaided = isinstance(side.encoder, Tied) and model.settings.echo_removal > 0
        layers = side.encoder, side.prior, model.decoder
        self.dense_weights = [w for layer in layers if layer for w in layer.trainable_weights]
        # Collectives cannot be compiled, so the work on either side of them is compiled apart.
        for name in ("begin", "gradients", "_table_update", "_pool_all", "_publish"):
            jit = name != "begin"  # XLA's eigensolver is slow on a CPU
            setattr(self, name, tf.function(getattr(self, name), jit_compile=jit, autograph=False))

    def compile(self, template: keras.optimizers.Optimizer) -> None:
        """Make this block's optimizers: copies of `template` that follow its learning rate."""

        def copy(weights: list[keras.Variable], rate: Callable[[], tf.Tensor]) -> Any:
            optimizer = type(template).from_config(template.get_config() | {"learning_rate": rate})
            optimizer.build(weights)
            return optimizer

        table = self.side.table
        self.optimizer = copy(self.dense_weights, lambda: self.rates()[0])
        self.table_optimizer = copy([table.values] * table.dense, self._table_rate)

    def rates(self) -> tuple[tf.Tensor, tf.Tensor]:
        """The learning rates of the dense weights and of the table."""
        return self.model.rate(), self.model.table_rate()

    @property
    def optimizer_variables(self) -> list[keras.Variable]:
        """The state of this block's optimizers."""
        return [*self.optimizer.variables, *self.table_optimizer.variables]

    def begin(self) -> None:
        """Prepare for a pass against the other side's latest tables."""
        self.side.table.begin(self.steps, self.other.means.value, self.other.degrees.value)
        self.summarise_other()

    def summarise_other(self) -> None:
        """Cache the sums over the other side that the likelihood needs."""
        if self.model.closed_form_zeros:
            self.other.refresh_gram()
        if self.model.likelihood.normalised and self.other is self.model.users:
            normalise_users(self.model)

    def step(self, shard: Shard, step: tf.Tensor) -> tf.Tensor:
        """Learn from one batch, on every replica at once. Returns this replica's share of loss."""
        replicas = tf.distribute.get_replica_context()
        gradients = self.gradients(shard, step)
        if gradients.dense:
            self.optimizer.apply(gradients.dense, self.dense_weights)
        # Replicas swap a [rows, width] array, not the table's gradient, and all make one update.
        by_echoes = replicas.all_reduce("SUM", gradients.echoes) if self.unaided else None
        gradient = self._table_update(
            shard, step, from_all_replicas(gradients.pooled, 0), by_echoes
        )
        if self.side.table.dense:
            shared = gradient / replicas.num_replicas_in_sync  # the optimizer sums over replicas
            self.table_optimizer.apply([shared], [self.side.table.values])
        return gradients.loss

    def end(self, shard: Shard, warming: bool = False) -> None:
        """Publish what the pass has learned. The users' pass ends the epoch."""
        self.encode(shard, warming)
        if self.number == 1 and not warming:
            self.model.epoch.assign_add(1)

    def encode(self, shard: Shard, warming: bool = False) -> None:
        """Encode every row from its `clean_input`, for the other side's pass and for scoring."""
        pooled = from_all_replicas(self._pool_all(shard), 1)
        self._publish(pooled, tf.constant(warming))

    def gradients(self, shard: Shard, step: tf.Tensor) -> Gradients:
        """The forward and backward pass over this replica's rows of a batch."""
        rows = Rows.of(shard, step).mapped(self.visible)
        inputs = rows.mapped(self.noisy_input)
        pooled, echoes = self.side.table.pool(inputs), self.echoes(shard, step)
        with tf.GradientTape(watch_accessed_variables=False) as tape:
            sources = [pooled, echoes, *(weight.value for weight in self.dense_weights)]
            tape.watch(sources)
            if self.unaided:
                owner, index, value = inputs.entries
                share = self.side.encoder.multiplier(pooled, tf.gather(self.side.degrees, rows.ids))
                rows = rows._replace(
                    echo=tf.gather(share, owner) * value * tf.gather(echoes, index)
                )
            # A row with no entries is there to be placed by its prior, and is evidence of nothing.
            losses = self.losses(rows, pooled, step) * rows.real * self.side.observed(rows.ids)
            loss = tf.reduce_sum(losses) * (self.steps / self.side.size)
        parts = tape.gradient(loss, sources, unconnected_gradients="zero")
        by_pooled, by_echoes, *dense = map(tf.convert_to_tensor, parts)
        return Gradients(loss, by_pooled, dense, by_echoes if self.unaided else None)

    def echoes(self, shard: Shard, step: tf.Tensor) -> tf.Tensor:
        """For the batch's columns, the product of a column's input weights and its own vector.

        With many dimensions, a linear encoder could score an entry highly just for having read it.
        Taking this term out of the entry's logit does what EASE's zero diagonal does.
        """
        if not self.unaided:
            return tf.zeros(0)
        ids = Columns.of(shard, step).ids
        terms = tf.gather(self.side.table.values, ids) * tf.gather(self.other.samples, ids)
        echoes = self.model.knobs.echo_removal * tf.reduce_sum(terms, 1)
        return tf.tensor_scatter_nd_update(tf.zeros(self.other.size), ids[:, None], echoes)

    def losses(self, rows: Rows, pooled: tf.Tensor, step: tf.Tensor) -> tf.Tensor:
        """Each row's negative ELBO, shape [rows] (eq. 12 and 13)."""
        side, knobs = self.side, self.model.knobs
        posterior = side.posterior(pooled, rows.ids)
        sample = side.draw(posterior, rows.ids, self.key(LATENTS))
        reconstruction = log_likelihood(self.model, side, sample, rows, self.key(COLUMNS, step))
        return knobs.kl_weight * side.prior.kl(posterior, sample, rows.ids) - reconstruction

    def table_gradient(
        self,
        shard: Shard,
        step: tf.Tensor,
        by_pooled: tf.Tensor,
        by_echoes: tf.Tensor | None = None,
    ) -> tf.Tensor | tf.IndexedSlices:
        """The first layer's gradient, from `Gradients.pooled` and `.echoes` of all replicas."""
        columns = Columns.of(shard, step).mapped(self.visible).mapped(self.noisy_input)
        gradient = self.side.table.gradient(columns, by_pooled)
        if by_echoes is None:
            return gradient
        by_echoes *= self.model.knobs.echo_removal
        if self.side.table.dense:
            return gradient + by_echoes[:, None] * self.other.samples
        ids = columns.ids
        direct = (tf.gather(by_echoes, ids) * columns.real)[:, None]
        return tf.IndexedSlices(gradient.values + direct * tf.gather(self.other.samples, ids), ids)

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
        kept = noise.uniform(noise.derive(self.key(DROPOUT), row, column)) >= rate
        return value * tf.cast(kept, tf.float32) / (1 - rate)

    def _table_rate(self) -> tf.Tensor:
        return self.rates()[1] * self.side.table.pace(self.steps)

    def _table_update(
        self, shard: Shard, step: tf.Tensor, by_pooled: tf.Tensor, by_echoes: tf.Tensor | None
    ) -> tf.Tensor | None:
        """Update the table's rows; or return its gradient, if a Keras optimizer is to do that."""
        gradient = self.table_gradient(shard, step, by_pooled, by_echoes)
        if self.side.table.dense:
            return gradient
        self.side.table.descend(gradient, self._table_rate())
        return None

    def _pool_all(self, shard: Shard) -> tf.Tensor:
        def pool(step: tf.Tensor) -> tf.Tensor:
            rows = Rows.of(shard, step).mapped(self.visible).mapped(self.clean_input)
            return self.side.table.pool(rows)

        return tf.map_fn(pool, tf.range(self.steps), fn_output_signature=tf.float32)

    def _publish(self, pooled: tf.Tensor, warming: tf.Tensor) -> None:
        by_row = tf.gather(tf.reshape(pooled, (-1, pooled.shape[-1])), self.layout.places)
        self.side.publish(by_row, self.key(PUBLISHED), warming)


def from_all_replicas(part: tf.Tensor, axis: int) -> tf.Tensor:
    """Every replica's `part`, joined along `axis`, with the fixed shape that compiling needs."""
    replicas = tf.distribute.get_replica_context()
    shape = part.shape.as_list()
    shape[axis] *= replicas.num_replicas_in_sync
    return tf.ensure_shape(replicas.all_gather(part, axis), shape)
