"""How an observation depends on its logit (Truong et al. 2021, eq. 1 and 2)."""

from typing import Any

import keras
import tensorflow as tf
import tensorflow_probability as tfp

tfd = tfp.distributions
_FLOOR = 1e-10  # keeps the logarithm of a saturated mean finite


class Likelihood(keras.layers.Layer):
    """A distribution for each cell. A custom one overrides `distribution`."""

    quadratic = False
    """Whether log p(0) is a + b * logit**2, so that its sum over cells has a closed form."""

    normalised = False
    """Whether each user's logits are shifted so that their means add up to the user's total."""

    def distribution(self, logits: tf.Tensor) -> tfp.distributions.Distribution:
        """The distribution of the cells with these logits."""
        raise NotImplementedError

    def log_prob_zero(self, logits: tf.Tensor) -> tf.Tensor:
        """The log-probability of an empty cell."""
        return self.distribution(logits).log_prob(0.0)

    def log_prob(self, logits: tf.Tensor, values: tf.Tensor | float) -> tf.Tensor:
        """The log-probability of positive values."""
        return self.distribution(logits).log_prob(values)


@keras.saving.register_keras_serializable("tfbivae")
class Bernoulli(Likelihood):
    """Taken or not. A count is the confidence in a 1."""

    def distribution(self, logits: tf.Tensor) -> tfp.distributions.Distribution:
        """Its mean is the sigmoid of the logit."""
        return tfd.Bernoulli(logits=logits)

    def log_prob(self, logits: tf.Tensor, values: tf.Tensor | float) -> tf.Tensor:
        """The log-probability of a 1, weighted by log2(1 + count)."""
        return super().log_prob(logits, 1.0) * tf.math.log1p(values) / tf.math.log(2.0)


@keras.saving.register_keras_serializable("tfbivae")
class Poisson(Likelihood):
    """The paper's likelihood (eq. 3)."""

    def __init__(self, counts: bool = False, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.counts = counts

    def distribution(self, logits: tf.Tensor) -> tfp.distributions.Distribution:
        """Its rate is a sigmoid, or for counts a softplus, since a sigmoid cannot pass 1."""
        link = tf.nn.softplus if self.counts else tf.sigmoid
        return tfd.Poisson(rate=link(logits) + _FLOOR)


@keras.saving.register_keras_serializable("tfbivae")
class Gaussian(Likelihood):
    """Real values, with unit variance."""

    quadratic = True

    def distribution(self, logits: tf.Tensor) -> tfp.distributions.Distribution:
        """Its mean is the logit itself."""
        return tfd.Normal(logits, 1.0)


@keras.saving.register_keras_serializable("tfbivae")
class Gamma(Likelihood):
    """Amounts. A Gamma gives 0 no mass, so a Bernoulli hurdle first decides if a cell is empty."""

    def __init__(self, shape: float = 2.0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.shape = shape

    def distribution(self, logits: tf.Tensor) -> tfp.distributions.Distribution:
        """The distribution of an amount past the hurdle; its mean is the softplus of the logit."""
        return tfd.Gamma(self.shape, rate=self.shape / (tf.nn.softplus(logits) + 1e-3))

    def log_prob_zero(self, logits: tf.Tensor) -> tf.Tensor:
        """The log-probability of not passing the hurdle."""
        return tfd.Bernoulli(logits=logits).log_prob(0.0)

    def log_prob(self, logits: tf.Tensor, values: tf.Tensor | float) -> tf.Tensor:
        """The log-probability of passing the hurdle, and then of the amount."""
        return tfd.Bernoulli(logits=logits).log_prob(1.0) + super().log_prob(logits, values)


@keras.saving.register_keras_serializable("tfbivae")
class Multinomial(Likelihood):
    """A softmax over each user's row, as in VAE-Mult.

    Poisson cells whose rates add up to the user's total give the same gradients, cell by cell.
    """

    normalised = True

    def distribution(self, logits: tf.Tensor) -> tfp.distributions.Distribution:
        """Its rate is the exponential of the normalised logit."""
        return tfd.Poisson(log_rate=logits)


def named_likelihood(name: str, counts: bool) -> Likelihood:
    """The likelihood that a setting names, for data that holds counts or only ones."""
    if name == "poisson":
        return Poisson(counts)
    return {kind.__name__.lower(): kind for kind in (Bernoulli, Gaussian, Gamma, Multinomial)}[
        name
    ]()
