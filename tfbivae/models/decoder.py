"""The neural decoder that section 3.1 allows: a hidden layer beside the inner product."""

from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfbivae.models.encoders import uniform


class NeuralDecoder(keras.layers.Layer):
    """output . relu(item's projection + user's projection + bias). Both blocks train it."""

    def __init__(self, dimensions: int, units: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.kernels, self.bias, self.readout = (
            self.add_weight(name=name, shape=shape, initializer="zeros")
            for name, shape in (
                ("kernels", (2, dimensions, units)),  # of the items, and of the users
                ("units_bias", (units,)),
                ("readout", (units,)),
            )
        )

    def reset(self, random: np.random.Generator) -> None:
        """Draw starting weights."""
        for weight in self.weights:
            weight.assign(uniform(random, 2 * self.kernels.shape[1], weight.shape))

    def call(self, own: tf.Tensor, others: tf.Tensor, block: int) -> tf.Tensor:
        """The term for latents of the block's side and of the other, which broadcast together."""
        hidden = tf.tensordot(own, self.kernels[block], 1) + self.bias
        hidden += tf.tensordot(others, self.kernels[1 - block], 1)
        return tf.tensordot(tf.nn.relu(hidden), self.readout, 1)
