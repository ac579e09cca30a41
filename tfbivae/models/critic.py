"""RaCT's critic (Lobel et al. 2020), and the likelihood term that it reads."""

from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfbivae.models.encoders import uniform
from tfbivae.models.likelihoods import Likelihood

_INPUTS = {  # which of the three features each value of `critic_inputs` keeps
    "all": (1, 1, 1),
    "no-seen": (1, 1, 0),
    "no-held-out": (1, 0, 1),
    "counts": (0, 1, 1),
    "control": (0, 0, 0),
}


class Critic(keras.Model):
    """Predicts a user's ranking metric from [likelihood term, held-out count, seen count]."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.kept, self.mean, self.scale = (
            self.add_weight(name=name, shape=(3,), initializer="ones", trainable=False)
            for name in ("kept", "mean", "scale")
        )
        hidden = [keras.layers.Dense(units, "relu") for units in (100, 100, 10)]
        self.network = keras.Sequential(
            [keras.Input((3,)), *hidden, keras.layers.Dense(1, "sigmoid")]
        )
        self.built = True

    def reset(self, inputs: str, random: np.random.Generator) -> None:
        """Draw starting weights, for a critic that sees the features that `inputs` names."""
        self.kept.assign(np.array(_INPUTS[inputs], np.float32))
        for layer in self.network.layers:
            shape = layer.kernel.shape
            layer.kernel.assign(2 * uniform(random, shape[0], shape))
            layer.bias.assign(np.zeros(shape[1], np.float32))
        # Predictions start low, as metrics are. From 0.5, the first steps would kill every unit
        # that raises them, and the best users would be left with no slope.
        self.network.layers[-1].bias.assign([-2.0])
        self.network.layers[-1].kernel.assign(np.resize([0.3, -0.3], (10, 1)))

    def adapt(self, features: tf.Tensor) -> None:
        """Standardise by the users of `features`, [users, 3], that have held-out entries."""
        counted = tf.minimum(features[:, 1:2], 1.0)
        shares, values = counted / tf.maximum(tf.reduce_sum(counted), 1.0), self._tamed(features)
        mean = tf.reduce_sum(shares * values, 0)
        self.mean.assign(mean)
        self.scale.assign(tf.sqrt(tf.reduce_sum(shares * tf.square(values - mean), 0) + 1e-6))

    def call(self, features: tf.Tensor) -> tf.Tensor:
        """The predicted metric, shape [users]."""
        return self.network((self._tamed(features) - self.mean) / self.scale * self.kept)[:, 0]

    def slopes(self, features: tf.Tensor) -> tf.Tensor:
        """The derivative of each user's prediction by that user's likelihood term (eq. 3)."""
        with tf.GradientTape(watch_accessed_variables=False) as tape:
            tape.watch(features)
            predictions = self(features)
        return tape.gradient(predictions, features)[:, 0]

    def _tamed(self, features: tf.Tensor) -> tf.Tensor:
        """All three grow with a user's activity, whose long tail would swamp everything else."""
        term, held_out, seen = tf.unstack(features, axis=1)
        count = tf.maximum(tf.where(self.kept[1] > 0, held_out, seen), 1.0)
        return tf.stack([term / count, tf.math.log1p(held_out), tf.math.log1p(seen)], 1)


class Tempered(Likelihood):
    """A likelihood in which each cell's gradient is weighted by the square root of its rate.

    A cell's rate is -log p(0). The logarithm charges most for entries deep in the tail of a list,
    which a metric at k ignores; this power score does not, and is still highest at the true rates.
    """

    def __init__(self, likelihood: Likelihood, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.likelihood, self.normalised = likelihood, likelihood.normalised

    def log_prob_zero(self, logits: tf.Tensor) -> tf.Tensor:
        """The score of an empty cell."""
        rate = self._rate(logits)
        return rate * tf.sqrt(rate) / -1.5

    def log_prob(self, logits: tf.Tensor, values: tf.Tensor | float) -> tf.Tensor:
        """The score of an entry, whatever its value: the metric asks only whether it is there."""
        return 2 * tf.sqrt(self._rate(logits)) + self.log_prob_zero(logits)

    def _rate(self, logits: tf.Tensor) -> tf.Tensor:
        return tf.maximum(-self.likelihood.log_prob_zero(logits), 1e-12)
