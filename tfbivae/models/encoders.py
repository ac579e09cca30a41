"""Inference models: from a row's pooled entries to its Gaussian posterior (section 3.1)."""

import itertools
from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfbivae.config import Settings
from tfbivae.models import fold_in


class Encoder(keras.layers.Layer):
    """Everything after an encoder's sparse first layer. A custom one overrides `call`.

    The first layer is a table with `width` numbers for each column of the matrix. Its output,
    `pooled`, is the sum of the table's rows over a row's entries.
    """

    amortised = True
    """False if the table instead holds free parameters for each row."""

    def __init__(self, width: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.width = width

    def build(self, pooled_shape: Any, degree_shape: Any) -> None:
        """Inner layers make their weights on first use, and a loaded encoder needs them before."""
        self.call(tf.zeros((1, self.width)), tf.ones(1))

    def call(self, pooled: tf.Tensor, degree: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Means and standard deviations [rows, dimensions], from [rows, width] and [rows]."""
        raise NotImplementedError

    def reset(self, settings: Settings, random: np.random.Generator, columns: int) -> np.ndarray:
        """Draw starting weights, and return those of the table, [columns, width]."""
        return uniform(random, columns, (columns, self.width))

    def shift(self, offset: np.ndarray) -> None:
        """Start with `offset`, shape [dimensions], added to every mean, if the encoder can."""

    def adapt(self, pooled: tf.Tensor, degree: tf.Tensor) -> None:
        """Adapt to the scale of the first layer's output for all rows, before training starts."""

    def frozen(self) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
        """The weights and the configuration of a `FoldIn` that computes the same."""
        groups = {"trained": self.trainable_variables, "fixed": self.non_trainable_variables}
        weights = {
            f"{group}_{number}": variable.numpy()
            for group, variables in groups.items()
            for number, variable in enumerate(variables)
        }
        return weights, {"layer": keras.saving.serialize_keras_object(self)}


class Perceptron(Encoder):
    """The paper's encoder: hidden layers, a linear mean and a sigmoid standard deviation."""

    def __init__(
        self, hidden: Sequence[int], dimensions: int, activation: str, **kwargs: Any
    ) -> None:
        super().__init__(hidden[0], **kwargs)
        self.activation = activation
        shapes: dict[str, tuple[int, ...]] = {"bias": (hidden[0],)}
        for layer, (inputs, outputs) in enumerate(itertools.pairwise(hidden), 1):
            shapes |= {f"kernel_{layer}": (inputs, outputs), f"bias_{layer}": (outputs,)}
        shapes |= {"heads_kernel": (hidden[-1], 2 * dimensions), "heads_bias": (2 * dimensions,)}
        for name, shape in shapes.items():
            self.add_weight(name=name, shape=shape, initializer="zeros")

    def call(self, pooled: tf.Tensor, degree: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Means and standard deviations, each [rows, dimensions]."""
        weights = {weight.name: weight for weight in self.weights}
        return fold_in.perceptron(pooled, degree, weights, self.activation, keras.ops)

    def reset(self, settings: Settings, random: np.random.Generator, columns: int) -> np.ndarray:
        """Each layer starts uniform within 1 / sqrt(its inputs)."""
        inputs = columns
        for weight in self.weights:
            inputs = weight.shape[0] if weight.ndim == 2 else inputs
            weight.assign(uniform(random, inputs, weight.shape))
        return super().reset(settings, random, columns)

    def shift(self, offset: np.ndarray) -> None:
        """The posterior starts narrow too, so that its noise does not drown the offset."""
        self.weights[-1].assign_add(np.r_[offset, np.full_like(offset, -2)])

    def frozen(self) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
        """Weights by name, which `fold_in.perceptron` runs without TensorFlow."""
        weights = {weight.name: weight.numpy() for weight in self.weights}
        return weights, {"activation": self.activation}


class Tied(Encoder):
    """A linear encoder whose table is the other side's whitened means, plus a learned residual.

    It is an amortised form of the closed-form Gaussian posterior, so it starts near the answer.
    """

    def __init__(self, dimensions: int, **kwargs: Any) -> None:
        super().__init__(dimensions, **kwargs)
        self.log_precision = self.add_weight(name="log_precision", shape=(), initializer="zeros")
        self.gain, self.degree_power, self.norm_power = (
            self.add_weight(name=name, shape=(), initializer="ones", trainable=False)
            for name in ("gain", "degree_power", "norm_power")
        )

    def call(self, pooled: tf.Tensor, degree: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Means [rows, dimensions], and one standard deviation for each row, [rows, 1]."""
        return fold_in.tied(pooled, degree, {w.name: w for w in self.weights}, keras.ops)

    def multiplier(self, pooled: tf.Tensor, degree: tf.Tensor) -> tf.Tensor:
        """Each row's mean is its `pooled` times this, shape [rows]."""
        return fold_in.tied_multiplier(pooled, degree, {w.name: w for w in self.weights}, keras.ops)

    def reset(self, settings: Settings, random: np.random.Generator, columns: int) -> np.ndarray:
        """The residual starts at 0, and the precision near the one that the ELBO favours."""
        self.log_precision.assign(np.log(settings.logit_scale, dtype=np.float32))
        self.degree_power.assign(settings.degree_power)
        self.norm_power.assign(settings.norm_power)
        self.gain.assign(1.0)
        return np.zeros((columns, self.width), np.float32)

    def adapt(self, pooled: tf.Tensor, degree: tf.Tensor) -> None:
        """Choose the gain that gives the hidden layer a root mean square of 1."""
        energy = tf.reduce_mean(tf.square(pooled), 1) * tf.maximum(degree, 1) ** (
            -2 * self.degree_power
        )
        self.gain.assign(tf.math.rsqrt(tf.reduce_mean(energy) + 1e-12))

    def frozen(self) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
        """Weights by name, which `fold_in.tied` runs without TensorFlow."""
        return {weight.name: weight.numpy() for weight in self.weights}, {}


class FreePosterior(Encoder):
    """A mean and a standard deviation of its own for each row, as in Gauss-PF (section 3.3)."""

    amortised = False

    def __init__(self, dimensions: int, point: bool = False, **kwargs: Any) -> None:
        """With `point` the posterior has no spread: it is the decoder of a one-sided VAE."""
        super().__init__(dimensions if point else 2 * dimensions, **kwargs)
        self.point = point

    def call(self, pooled: tf.Tensor, degree: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """The row's own parameters."""
        if self.point:
            return pooled, tf.fill(pooled.shape, 1e-6)
        mean, scale = tf.split(pooled, 2, axis=1)
        return mean, fold_in.sigmoid(scale - 1, keras.ops)

    def reset(self, settings: Settings, random: np.random.Generator, columns: int) -> np.ndarray:
        """Small values, whatever the number of rows."""
        return uniform(random, self.width, (columns, self.width))


def uniform(random: np.random.Generator, inputs: int, shape: Sequence[int]) -> np.ndarray:
    """Starting weights of a layer with this many inputs."""
    return (2 * random.random(tuple(shape), np.float32) - 1) / np.float32(inputs**0.5)
