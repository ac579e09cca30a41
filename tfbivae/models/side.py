"""One side of the model: the posterior and the prior over the rows of a sparse matrix."""

from typing import Any

import keras
import numpy as np
import tensorflow as tf
import tensorflow_probability as tfp

from tfbivae.config import Settings
from tfbivae.data.batches import strata
from tfbivae.models import noise
from tfbivae.models.encoders import Encoder, Tied, uniform
from tfbivae.models.knobs import Knobs
from tfbivae.models.priors import LeadingPrior, Prior
from tfbivae.models.table import Table

tfd = tfp.distributions


def log_relative(degrees: np.ndarray) -> np.ndarray:
    """The logarithm of each degree over the mean. A row with no entries counts as the median."""
    observed = degrees[degrees > 0]
    filled = np.where(degrees > 0, degrees, np.median(observed))
    return np.log(filled / observed.mean(), dtype=np.float32)


class Side(keras.layers.Layer):
    """Users or items. While the other side trains, this one is only its cached tables."""

    def __init__(
        self,
        degrees: np.ndarray,
        table: Table,
        encoder: Encoder,
        prior: Prior,
        settings: Settings,
        knobs: Knobs,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.size, self.dimensions = len(degrees), settings.dimensions
        self.table, self.encoder, self.prior, self.knobs = table, encoder, prior, knobs
        shape = self.size, self.dimensions
        # This first use also makes Keras create the weights.
        scales = self.encoder(tf.zeros((1, encoder.width)), tf.ones(1))[1]
        self.means = self._state("means", *shape)
        self.scales = self._state("scales", self.size, scales.shape[1])
        self.samples = self._state("samples", *shape) if settings.frozen_noise else self.means
        # `totals` sums a row's values; `weight` is what its cells count for while frozen.
        self.degrees, self.totals, self.bias, self.weight = (
            self._state(name, self.size) for name in ("degrees", "totals", "bias", "weight")
        )
        self.gram = self._state("gram", self.dimensions + 2, self.dimensions + 2)
        # A sample that is not much smaller than the side would add noise and save little.
        self.sampled = 0 < 2 * settings.sampled_columns < self.size
        self.sampled &= settings.likelihood != "multinomial"  # a sampled softmax is biased
        if self.sampled:
            order = np.argsort(-degrees, kind="stable")
            self._by_degree = tf.constant(order, tf.int32)
            self._bounds = strata(degrees[order], settings.sampled_columns)
        self.prior.distribution(tf.zeros(1, tf.int32), self.dimensions)
        self.built = True

    def _state(self, name: str, *shape: int) -> keras.Variable:
        return self.add_weight(name=name, shape=shape, initializer="zeros", trainable=False)

    def reset(self, settings: Settings, random: np.random.Generator, offset: float) -> None:
        """Draw starting weights, and starting vectors for the other side's first pass.

        `offset` is added to the first dimension of every mean.
        """
        self.table.reset(self.encoder.reset(settings, random, self.table.values.shape[0]))
        self.prior.reset(random)
        start = uniform(random, self.dimensions, self.means.shape)
        if offset:
            start[:, 0] += offset
            self.encoder.shift(np.eye(self.dimensions, dtype=np.float32)[0] * np.float32(offset))
        self.means.assign(start)
        self.samples.assign(start)

    def set_degrees(self, degrees: np.ndarray, totals: np.ndarray, settings: Settings) -> None:
        """Note how many entries each row has, and the term that this adds to its logits."""
        self.degrees.assign(degrees.astype(np.float32))
        self.totals.assign(totals)
        self.weight.assign((degrees > 0).astype(np.float32))
        self.bias.assign(settings.degree_bias * log_relative(degrees))

    def observed(self, rows: tf.Tensor) -> tf.Tensor:
        """1.0 for rows that have entries, and 0.0 for those that only have a prior."""
        return tf.minimum(tf.gather(self.degrees, rows), 1.0)

    def posterior(self, pooled: tf.Tensor, rows: tf.Tensor) -> tfp.distributions.Independent:
        """q(latents | entries) of these rows, from their first layer's output."""
        mean, scale = self.encoder(pooled, tf.gather(self.degrees, rows))
        if isinstance(self.prior, LeadingPrior):
            mean += self.prior.distribution(rows, self.dimensions).mean()
        return tfd.Independent(tfd.Normal(mean, scale), 1)

    def draw(
        self, posterior: tfp.distributions.Independent, rows: tf.Tensor, key: tf.Tensor
    ) -> tf.Tensor:
        """A reparameterised sample (eq. 11), whose noise depends only on the key and the row."""
        normal = posterior.distribution
        return normal.loc + normal.scale * noise.normal(key, rows, self.dimensions)

    def publish(self, pooled: tf.Tensor, key: tf.Tensor, warming: tf.Tensor) -> None:
        """Fill the cached tables from the first layer's output for every row."""
        rows = tf.range(self.size)
        tf.cond(warming, lambda: self.encoder.adapt(pooled, self.degrees.value), lambda: None)
        posterior = self.posterior(pooled, rows)
        prior, observed = self.prior.distribution(rows, self.dimensions), self.degrees[:, None] > 0
        placed = prior.mean()
        if not isinstance(self.encoder, Tied):
            # With no bias in the logits, all posteriors leave their priors by one offset.
            gaps = tf.linalg.matvec(posterior.mean() - placed, self.weight, transpose_a=True)
            placed += gaps / tf.reduce_sum(self.weight)
        self.means.assign(tf.where(observed, posterior.mean(), placed))
        self.scales.assign(tf.where(observed, posterior.distribution.scale, 1.0))
        if self.samples is not self.means:
            spread = self.draw(posterior, rows, key) - self.means
            self.samples.assign(self.means + self.knobs.frozen_noise * spread)

    def refresh_gram(self) -> None:
        """Cache the Gram matrix of [samples, 1, bias], from which squared logits can be summed."""
        table = tf.concat([self.samples, tf.ones((self.size, 1)), self.bias[:, None]], 1)
        self.gram.assign(tf.matmul(table * self.weight[:, None], table, transpose_a=True))

    def stand_ins(self, key: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """Samples, biases and weights of rows whose weighted sum estimates one over all rows."""
        if not self.sampled:
            return self.samples.value, self.bias.value, self.weight.value
        sizes = np.diff(self._bounds)
        offsets = noise.derive(key, tf.range(len(sizes))) % sizes.astype(np.uint32)
        rows = tf.gather(self._by_degree, self._bounds[:-1] + tf.cast(offsets, tf.int32))
        weights = tf.gather(self.weight, rows) * sizes.astype(np.float32)
        return tf.gather(self.samples, rows), tf.gather(self.bias, rows), weights
