"""The Bilateral VAE as a Keras model (Truong et al. 2021, section 3)."""

from functools import partial
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from tfbivae.config import Settings
from tfbivae.data.batches import signed
from tfbivae.data.interactions import Interactions
from tfbivae.errors import SettingsError
from tfbivae.models import calibration
from tfbivae.models.block import Block
from tfbivae.models.decoder import NeuralDecoder
from tfbivae.models.encoders import Encoder, FreePosterior, Perceptron, Tied
from tfbivae.models.knobs import Knobs, structure
from tfbivae.models.likelihoods import Likelihood, named_likelihood
from tfbivae.models.presets import Shape, resolve
from tfbivae.models.priors import Prior, named_prior
from tfbivae.models.side import Side
from tfbivae.models.sparse import Layout, Shard
from tfbivae.models.table import Table, TiedTable

SETTLING_RATE = 0.3
"""The share of its rates at which a trained model takes in more entries, so as not to be shaken."""


class Step(NamedTuple):
    """A batch whose block is known when the step is traced."""

    block: Block
    number: tf.Tensor
    shard: Shard


class BiVAE(keras.Model):
    """Two sides and a likelihood, bound to one matrix. An epoch trains items, and then users."""

    def __init__(
        self,
        data: Interactions,
        settings: Settings | None = None,
        *,
        held_out: np.ndarray | None = None,
        user_features: np.ndarray | None = None,
        item_features: np.ndarray | None = None,
        user_encoder: Encoder | None = None,
        item_encoder: Encoder | None = None,
        user_prior: Prior | None = None,
        item_prior: Prior | None = None,
        likelihood: Likelihood | None = None,
        **kwargs: Any,
    ) -> None:
        """`held_out` marks entries of `data.matrix.data` that stay unseen until `reveal`."""
        super().__init__(**kwargs)
        self.data, self.held_out = data, held_out
        given = {"user_encoder": user_encoder, "item_encoder": item_encoder}
        given |= {"user_prior": user_prior, "item_prior": item_prior, "likelihood": likelihood}
        self.custom = tuple(name for name, part in given.items() if part)
        self.settings = settings = self._resolved(settings or Settings())
        self.knobs = Knobs()
        self.calibration = self.add_weight(
            name="calibration",
            shape=(len(calibration.NAMES),),
            initializer="zeros",
            trainable=False,
        )
        self.seed, self.epoch, self.revealed = (
            self.add_weight(name=name, shape=(), dtype=dtype, initializer="zeros", trainable=False)
            for name, dtype in (("seed", "int64"), ("epoch", "int64"), ("revealed", "float32"))
        )
        matrix = signed(data.matrix, held_out)
        self.counts = matrix.dtype != np.int8
        self.likelihood = likelihood or named_likelihood(settings.likelihood, self.counts)

        units = settings.decoder_units
        self.decoder = NeuralDecoder(settings.dimensions, units) if units else None
        if units and self.likelihood.normalised:
            raise SettingsError("The multinomial likelihood needs decoder_units=0.")
        if units and settings.calibrate:
            raise SettingsError("A neural decoder needs calibrate=false.")

        sides, layouts = [], []
        for name, rows, encoder, prior, features in (
            ("item", matrix.T.tocsr(), item_encoder, item_prior, item_features),
            ("user", matrix, user_encoder, user_prior, user_features),
        ):
            layouts.append(Layout(rows, settings.batch_size))
            encoder = encoder or _named_encoder(getattr(settings, f"{name}_posterior"), settings)
            table = self._table(encoder, rows.shape, layouts[-1].touched)
            kind = getattr(settings, f"{name}_prior")
            prior = prior or named_prior(
                kind, features, settings.dimensions, encoder, table, self.knobs
            )
            parts = np.diff(rows.indptr), table, encoder, prior, settings, self.knobs
            sides.append(Side(*parts, name=f"{name}s"))
        self.items, self.users = sides
        self.blocks = tuple(Block(self, n, sides[n], sides[1 - n], layouts[n]) for n in (0, 1))
        self.loss_tracker = keras.metrics.Mean(name="loss")
        # Replicas are slow when eager. A partial's traces are not counted with other models'.
        self._warm = tf.function(partial(self._warming_round), autograph=False)
        self.encode = tf.function(partial(self._encode), autograph=False)
        self.built = True
        self.reset(settings)

    def compile(self, optimizer: Any = None, **kwargs: Any) -> None:
        """By default the optimizer is Adam at the settings' learning rate."""
        optimizer = optimizer or keras.optimizers.Adam(self.settings.learning_rate, epsilon=1e-8)
        super().compile(optimizer, **({"jit_compile": False} | kwargs))  # blocks compile themselves
        with self.distribute_strategy.scope():
            for block in self.blocks:
                block.compile(self.optimizer)

    def fit(self, x: Any = None, *args: Any, **kwargs: Any) -> keras.callbacks.History:
        """Keras's own loop. The model holds its data, so `x` is only the numbers of the steps."""
        if x is None:
            x = tf.data.Dataset.range(
                sum(block.steps for block in self.blocks), output_type="int32"
            )
        return super().fit(x, *args, **({"shuffle": False} | kwargs))

    def train_step(self, data: Step | tf.Tensor) -> dict[str, tf.Tensor]:
        """Learn from one batch: a `Step`, or a step's number within the epoch, items first."""
        if isinstance(data, Step):
            return {"loss": data.block.step(data.shard, data.number)}

        def step_of(block: Block, number: tf.Tensor) -> tf.Tensor:
            tf.cond(tf.equal(number, 0), block.begin, lambda: None)
            loss = block.step(block.shards, number)
            tf.cond(
                tf.equal(number, block.steps - 1), lambda: block.end(block.shards), lambda: None
            )
            return loss

        first, second = self.blocks
        loss = tf.cond(
            data < first.steps,
            lambda: step_of(first, data),
            lambda: step_of(second, data - first.steps),
        )
        self.loss_tracker.update_state(loss)
        return {"loss": self.loss_tracker.result()}

    def call(self, pairs: tf.Tensor) -> tf.Tensor:
        """The logit at the posterior means, for [pairs, 2] positions of a user and an item."""
        ends = zip((self.users, self.items), tf.unstack(pairs, 2, axis=1), strict=True)
        means, biases = zip(
            *((tf.gather(side.means, at), tf.gather(side.bias, at)) for side, at in ends),
            strict=True,
        )
        logits = self.knobs.logit_scale * tf.reduce_sum(means[0] * means[1], 1)
        if self.decoder:
            logits += self.decoder(*means, block=1)
        return logits + sum(biases) + self.knobs.base_logit

    @property
    def closed_form_zeros(self) -> bool:
        """Whether the empty cells can be summed exactly through a Gram matrix."""
        return self.likelihood.quadratic and not self.decoder

    def rate(self) -> tf.Tensor:
        """The optimizer's learning rate. Over the `cooldown` it falls linearly to `final_rate`."""
        done = tf.cast(self.epoch, tf.float32) / tf.maximum(self.knobs.epochs - 1, 1)
        left = tf.clip_by_value((1 - done) / self.knobs.cooldown, 0, 1)
        final = self.knobs.final_rate
        settling = 1 - (1 - SETTLING_RATE) * self.revealed
        return (final + (1 - final) * left) * settling * self.optimizer.learning_rate

    def table_rate(self) -> tf.Tensor:
        """The first layers' learning rate, which keeps its proportion to the optimizer's."""
        return self.rate() * self.knobs.table_learning_rate / self.knobs.learning_rate

    def can_reset(self, settings: Settings) -> bool:
        """Whether `reset` can take these settings: they must differ only in continuous values."""
        return structure(self._resolved(settings)) == structure(self.settings)

    def reset(self, settings: Settings) -> None:
        """Start again under other settings, keeping what has been compiled."""
        if not self.can_reset(settings):
            raise SettingsError("These settings change the model's structure. Build a new BiVAE.")
        self.settings = settings = self._resolved(settings)
        self.knobs.set(settings)
        self.seed.assign(settings.seed)
        self.epoch.assign(0)
        self.calibration.assign(tf.zeros_like(self.calibration))
        random = np.random.default_rng(settings.seed)
        for block, sign in zip(self.blocks, (-1, 1), strict=True):
            block.side.reset(settings, random, sign * self._starting_offset())
        if self.decoder:
            self.decoder.reset(random)
        self.reveal(False)
        for _ in range(settings.warm_rounds):
            self._warm()
        if self.compiled:
            for variable in (v for block in self.blocks for v in block.optimizer_variables):
                variable.assign(tf.zeros_like(variable))
            self.optimizer.learning_rate = settings.learning_rate

    def _warming_round(self) -> None:
        """An epoch with no gradient steps. Under tied encoders, it is a power iteration."""
        for block in self.blocks:
            self.distribute_strategy.run(block.begin)
            self.distribute_strategy.run(block.end, (block.shards, True))

    def _encode(self) -> None:
        """Fill both sides' cached tables from the present weights."""
        for block in self.blocks:
            self.distribute_strategy.run(block.encode, (block.shards,))

    def reveal(self, revealed: bool = True) -> None:
        """From now on, learn from the held-out entries too, at the settling rate."""
        self.revealed.assign(float(revealed))
        held_out = None if revealed else self.held_out
        self.seen = self.data if held_out is None else self.data.select(~held_out)
        self.users.set_degrees(self.seen.user_degrees(), self.seen.matrix.sum(1), self.settings)
        self.items.set_degrees(self.seen.item_degrees(), self.seen.matrix.sum(0), self.settings)

    def _starting_offset(self) -> float:
        """Opposite offsets of this size start every logit at that of the data's density.

        From logits of 0, the first steps would saturate most tanh units just to get there.
        """
        deep = all(isinstance(side.encoder, Perceptron) for side in (self.users, self.items))
        if not deep or self.likelihood.quadratic or self.likelihood.normalised:
            return 0.0
        settings = self.settings
        gap = settings.base_logit - np.log(Shape.of(self.data).density * settings.positive_weight)
        return float(np.sqrt(max(gap, 0) / settings.logit_scale))

    def _table(self, encoder: Encoder, shape: tuple[int, int], touched: int) -> Table:
        if not encoder.amortised:
            return Table(shape[0], encoder.width, amortised=False)
        # Dense Adam costs the whole table at each step, which pays if a batch touches much of it.
        choices = {"dense": True, "rows": False, "auto": 4 * touched >= shape[1]}
        dense = choices[self.settings.table_optimizer]
        if isinstance(encoder, Tied):
            return TiedTable(shape[1], encoder.width, dense, self.knobs)
        return Table(shape[1], encoder.width, dense=dense)

    def _resolved(self, settings: Settings) -> Settings:
        return resolve(settings, Shape.of(self.data))


def _named_encoder(kind: str, settings: Settings) -> Encoder:
    if kind == "tied":
        return Tied(settings.dimensions)
    if kind == "perceptron":
        return Perceptron(settings.hidden, settings.dimensions, settings.activation)
    return FreePosterior(settings.dimensions, point=kind == "point")
