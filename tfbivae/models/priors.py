"""Priors over the latent vectors of one side."""

import keras
import numpy as np
import tensorflow as tf
import tensorflow_probability as tfp

tfd = tfp.distributions


@keras.saving.register_keras_serializable("tfbivae")
class Prior(keras.layers.Layer):
    """The standard Gaussian. A custom prior overrides `distribution`."""

    def distribution(self, rows: tf.Tensor, dimensions: int) -> tfd.Distribution:
        """The prior of these rows, with event shape [dimensions]."""
        return tfd.Independent(tfd.Normal(tf.zeros(dimensions), 1.0), 1)

    def kl(self, posterior: tfd.Distribution, sample: tf.Tensor, rows: tf.Tensor) -> tf.Tensor:
        """KL(posterior || prior) for each row; estimated at `sample` if it has no closed form."""
        prior = self.distribution(rows, sample.shape[-1])
        try:
            return tfd.kl_divergence(posterior, prior)
        except NotImplementedError:
            return -posterior.entropy() - prior.log_prob(sample)

    def reset(self, random: np.random.Generator) -> None:
        """Draw starting weights."""
