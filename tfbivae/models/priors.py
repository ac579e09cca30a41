"""Priors over the latent vectors of one side (sections 3.2 and 4.4.3). All have unit variance."""

from collections.abc import Callable
from typing import Any

import keras
import numpy as np
import tensorflow as tf
import tensorflow_probability as tfp

from tfbivae.errors import SettingsError
from tfbivae.models.encoders import Encoder, Tied, uniform
from tfbivae.models.knobs import Knobs
from tfbivae.models.table import Table

tfd = tfp.distributions
_COMPONENTS = 20
_RIDGE = 0.1  # of the mean eigenvalue


def _gaussian(means: tf.Tensor) -> tfp.distributions.Distribution:
    return tfd.Independent(tfd.Normal(means, 1.0), 1)


def _mixture(means: tf.Tensor) -> tfp.distributions.Distribution:
    return tfd.MixtureSameFamily(tfd.Categorical(tf.zeros(means.shape[0])), _gaussian(means))


class Prior(keras.layers.Layer):
    """The standard Gaussian. A custom prior overrides `distribution`."""

    def distribution(self, rows: tf.Tensor, dimensions: int) -> tfp.distributions.Distribution:
        """The prior of these rows, with event shape [dimensions]."""
        return _gaussian(tf.zeros(dimensions))

    def kl(
        self, posterior: tfp.distributions.Distribution, sample: tf.Tensor, rows: tf.Tensor
    ) -> tf.Tensor:
        """KL(posterior || prior) for each row; estimated at `sample` if it has no closed form."""
        prior = self.distribution(rows, sample.shape[-1])
        try:
            return tfd.kl_divergence(posterior, prior)
        except NotImplementedError:
            return -posterior.entropy() - prior.log_prob(sample)

    def reset(self, random: np.random.Generator) -> None:
        """Draw starting weights."""


class FeaturePrior(Prior):
    """HPrior: N(features, I)."""

    def __init__(self, features: np.ndarray, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.features = self.add_weight(
            name="features", shape=features.shape, initializer="zeros", trainable=False
        )
        self.features.assign(features)

    def distribution(self, rows: tf.Tensor, dimensions: int) -> tfp.distributions.Distribution:
        """A row with no features gets the standard Gaussian."""
        return _gaussian(tf.gather(self.features, rows))


class AdaptivePrior(FeaturePrior):
    """CAP: N(T features, I), with T learned (eq. 7)."""

    def __init__(self, features: np.ndarray, dimensions: int, **kwargs: Any) -> None:
        super().__init__(features, **kwargs)
        shape = features.shape[1], dimensions
        self.kernel = self.add_weight(name="kernel", shape=shape, initializer="zeros")

    def distribution(self, rows: tf.Tensor, dimensions: int) -> tfp.distributions.Distribution:
        """A row with no features gets the standard Gaussian."""
        return _gaussian(tf.matmul(tf.gather(self.features, rows), self.kernel))

    def reset(self, random: np.random.Generator) -> None:
        """Each unit starts on one feature at unit variance, but the first: it has the offset."""
        features = self.features.numpy()
        size = features[features.any(1)].std() if features.any() else 0
        self.kernel.assign(np.eye(features.shape[1], self.kernel.shape[1], 1) / (size or 1))


class LeadingPrior(FeaturePrior):
    """CAP for a tied encoder, whose KL term is too light to move the means.

    The features are added to the posterior's mean instead, and the other side's table follows
    them. T is fitted by least squares, only to place the rows that have no entries.
    """

    def __init__(self, features: np.ndarray, knobs: Knobs, **kwargs: Any) -> None:
        super().__init__(features, **kwargs)
        self.knobs = knobs

    def distribution(self, rows: tf.Tensor, dimensions: int) -> tfp.distributions.Distribution:
        """The leading features, each at about `feature_weight` of the size of a latent."""
        features = tf.gather(self.features, rows)[:, :dimensions]
        width = features.shape[1]
        means = self.knobs.feature_weight * width**0.5 * features
        return _gaussian(tf.pad(means, [[0, 0], [0, dimensions - width]]))

    def placed(self, means: np.ndarray, observed: np.ndarray) -> np.ndarray:
        """Means for the rows that are not `observed`: T features, all of one length."""
        features = self.features.numpy()
        known = features[observed]
        gram = known.T @ known
        gram += (_RIDGE * np.trace(gram) / len(gram) + 1e-6) * np.eye(len(gram), dtype=gram.dtype)
        fitted = features @ np.linalg.solve(gram, known.T @ means[observed])
        lengths = np.linalg.norm(fitted, axis=1, keepdims=True)
        return fitted[~observed] * (np.mean(lengths[lengths > 0]) / (lengths[~observed] + 1e-12))


class MixturePrior(Prior):
    """An even mixture of Gaussians with learned means."""

    def __init__(self, dimensions: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        shape = _COMPONENTS, dimensions
        self.centres = self.add_weight(name="centres", shape=shape, initializer="zeros")

    def distribution(self, rows: tf.Tensor, dimensions: int) -> tfp.distributions.Distribution:
        """The same for every row."""
        return _mixture(self.centres.value)

    def reset(self, random: np.random.Generator) -> None:
        """Draw the means."""
        self.centres.assign(uniform(random, 4, self.centres.shape))


class VampPrior(Prior):
    """An even mixture centred on the encoder's means for learned pseudo-rows."""

    def __init__(self, encode: Callable[[tf.Tensor], tf.Tensor], columns: int, **kwargs: Any):
        super().__init__(**kwargs)
        self.encode = encode
        shape = _COMPONENTS, columns
        self.logits = self.add_weight(name="logits", shape=shape, initializer="zeros")

    def distribution(self, rows: tf.Tensor, dimensions: int) -> tfp.distributions.Distribution:
        """The same for every row."""
        return _mixture(self.encode(tf.sigmoid(self.logits)))

    def reset(self, random: np.random.Generator) -> None:
        """Each pseudo-row starts as a real row looks: a few entries, and nearly 0 elsewhere."""
        columns = self.logits.shape[1]
        taken = random.random(self.logits.shape) < min(0.5, 10 / columns)
        self.logits.assign(np.where(taken, 1, -np.log(columns)).astype(np.float32))


def named_prior(
    name: str,
    features: np.ndarray | None,
    dimensions: int,
    encoder: Encoder,
    table: Table,
    knobs: Knobs,
) -> Prior:
    """The prior that a setting names. `auto` is CAP if the side has features."""
    if name == "gaussian" or (name == "auto" and features is None):
        return Prior()
    if name == "mixture":
        return MixturePrior(dimensions)
    if name == "vamp":
        if not encoder.amortised:
            raise SettingsError("The prior 'vamp' needs an encoder. Choose another prior.")

        def encode(inputs: tf.Tensor) -> tf.Tensor:
            return encoder(tf.matmul(inputs, table.values), tf.reduce_sum(inputs, 1))[0]

        return VampPrior(encode, table.values.shape[0])
    if features is None:
        raise SettingsError(
            f"The prior {name!r} needs side information for its side, such as --item-text or "
            "--user-graph. Pass some, or choose another prior."
        )
    if name != "hprior":
        tied = isinstance(encoder, Tied)
        return LeadingPrior(features, knobs) if tied else AdaptivePrior(features, dimensions)
    if features.shape[1] != dimensions:
        raise SettingsError(
            f"The prior 'hprior' needs features of width {dimensions}, the setting dimensions, "
            f"not {features.shape[1]}. Use 'cap', which takes any width."
        )
    return FeaturePrior(features)
