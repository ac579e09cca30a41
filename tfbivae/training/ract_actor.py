"""RaCT's actor: the model's two blocks, trained to rank entries that are hidden from them."""

import keras
import tensorflow as tf

from tfbivae.models import noise
from tfbivae.models.block import COLUMNS, LATENTS, Block, from_all_replicas
from tfbivae.models.critic import Tempered
from tfbivae.models.reconstruction import log_likelihood
from tfbivae.models.sparse import Rows, Shard

_MASK = 100  # a stream of noise that is the same in both blocks
_EMPHASIS = 2.0  # hidden entries stand in for the seen ones too, whose cells are left out
# One entry barely moves the vector of an item with many more than this, so there is no leak to
# prevent, while hiding them all would blur the very items that fill the lists.
_RARE_ITEM = 50.0


class Actor(Block):
    """A block that climbs the critic's prediction.

    That depends on the encoders only through each user's likelihood term. By the chain rule
    (eq. 3), its gradient is that of the terms, each times the critic's slope for its user. The
    slopes are in `users.weight`: they weigh the users' rows, and the columns of the items' rows.
    """

    def __init__(self, block: Block, fade: keras.Variable) -> None:
        """`block` is the model's own, and `fade` scales the learning rates."""
        super().__init__(block.model, block.number, block.side, block.other, block.layout)
        self.fade, self.likelihood = fade, self.model.likelihood
        if self.model.settings.ract_term == "tempered" and not self.likelihood.quadratic:
            self.likelihood = Tempered(self.likelihood)
        self._own_features = tf.function(self._features, jit_compile=True, autograph=False)
        self.compile(self.model.optimizer)

    def rates(self) -> tuple[tf.Tensor, tf.Tensor]:
        """Multiples of the rates at which pre-training started."""
        knobs = self.model.knobs
        table = knobs.table_learning_rate * knobs.ract_table_rate
        return self.fade * knobs.learning_rate * knobs.ract_rate, self.fade * table

    def begin(self) -> None:
        """Only gradients move the table now: a tied one keeps its last anchor."""
        self.summarise_other()

    def end(self, shard: Shard, warming: bool = False) -> None:
        """The users' pass needs the items' new vectors, under the same mask."""
        if self.side is self.model.items:
            self.encode(shard)

    def losses(self, rows: Rows, pooled: tf.Tensor, step: tf.Tensor) -> tf.Tensor:
        """Each row's weighted negative term, with a little KL so that the prior keeps up."""
        side, knobs = self.side, self.model.knobs
        posterior = side.posterior(pooled, rows.ids)
        # Lists are made from the means, so the spread has no part in the term, and is left alone.
        normal = posterior.distribution
        posterior = posterior.copy(distribution=normal.copy(scale=tf.stop_gradient(normal.scale)))
        sample = side.draw(posterior, rows.ids, self.key(LATENTS))
        penalty = knobs.ract_kl * knobs.kl_weight * side.prior.kl(posterior, sample, rows.ids)
        return tf.gather(side.weight, rows.ids) * (penalty - self.term(normal.loc, rows, step))

    def term(self, means: tf.Tensor, rows: Rows, step: tf.Tensor) -> tf.Tensor:
        """Each row's score over its hidden entries and its empty cells, shape [rows]."""
        emphasis = _EMPHASIS * rows.mapped(self.hidden).entries.value
        key = self.key(COLUMNS, step)
        return log_likelihood(self.model, self.side, means, rows, key, emphasis, self.likelihood)

    def features(self, shard: Shard) -> tf.Tensor:
        """Every row's [term, hidden count, seen count], at the vectors of the last `encode`."""
        self.summarise_other()
        batches = from_all_replicas(self._own_features(shard), 1)
        return tf.gather(tf.reshape(batches, (-1, 3)), self.layout.places)

    def hidden(self, row: tf.Tensor, column: tf.Tensor, value: tf.Tensor) -> tf.Tensor:
        """1.0 for the entries that are this epoch's target, and 0.0 for the rest."""
        chosen = self._draws(row, column) < self.model.knobs.ract_hidden
        return tf.cast(chosen & (value > 0), tf.float32)

    def clean_input(self, row: tf.Tensor, column: tf.Tensor, value: tf.Tensor) -> tf.Tensor:
        """Entries as the encoder reads them: hidden ones dropped, the rest scaled up."""
        share = self.model.knobs.ract_hidden
        if self.side is self.model.items:
            share *= _RARE_ITEM / tf.maximum(tf.gather(self.side.degrees, row), _RARE_ITEM)
        kept = tf.cast(self._draws(row, column) >= share, tf.float32)
        return super().clean_input(row, column, value) * kept / (1 - share)

    def noisy_input(self, row: tf.Tensor, column: tf.Tensor, value: tf.Tensor) -> tf.Tensor:
        """The mask takes the place of dropout."""
        return self.clean_input(row, column, value)

    def _draws(self, row: tf.Tensor, column: tf.Tensor) -> tf.Tensor:
        user, item = (row, column) if self.side is self.model.users else (column, row)
        return noise.uniform(noise.derive(self.model.seed, self.model.epoch, _MASK, user, item))

    def _features(self, shard: Shard) -> tf.Tensor:
        def of(step: tf.Tensor) -> tf.Tensor:
            rows = Rows.of(shard, step).mapped(self.visible)
            term = self.term(tf.gather(self.side.means, rows.ids), rows, step)
            hidden = rows.total(rows.mapped(self.hidden).entries.value)
            return tf.stack([term, hidden, tf.gather(self.side.degrees, rows.ids) - hidden], 1)

        return tf.map_fn(of, tf.range(self.steps), fn_output_signature=tf.float32)

    def _publish(self, pooled: tf.Tensor, warming: tf.Tensor) -> None:
        super()._publish(pooled, warming)
        self.side.samples.assign(self.side.means)
