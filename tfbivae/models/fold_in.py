"""A trained encoder as plain arrays, so that a history becomes a vector without TensorFlow."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse

Array = Any  # a NumPy array or a TensorFlow tensor, according to `xp`

_SHORT_HISTORY = 10  # items
_ACTIVATIONS: dict[str, Callable[[Array, Any], Array]] = {
    "linear": lambda x, xp: x,
    "tanh": lambda x, xp: xp.tanh(x),
    "relu": lambda x, xp: xp.maximum(x, 0.0),
}


def input_weight(values: Array, xp: Any) -> Array:
    """What an entry counts for in an encoder's input: 1 for a 1, and slowly more for a count."""
    return xp.log2(1.0 + values)


def perceptron(
    pooled: Array, degree: Array, weights: Mapping[str, Array], activation: str, xp: Any
) -> tuple[Array, Array]:
    """Posterior means and standard deviations, each [rows, dimensions].

    Training, the Python interface and the exported graph all run this one function.
    """
    activate = _ACTIVATIONS[activation]
    hidden = activate(pooled + weights["bias"], xp)
    layer = 1
    while f"kernel_{layer}" in weights:
        hidden = xp.matmul(hidden, weights[f"kernel_{layer}"]) + weights[f"bias_{layer}"]
        hidden, layer = activate(hidden, xp), layer + 1
    heads = xp.matmul(hidden, weights["heads_kernel"]) + weights["heads_bias"]
    mean, scale = xp.split(heads, 2, axis=1)
    return mean, sigmoid(scale, xp)


def tied(
    pooled: Array, degree: Array, weights: Mapping[str, Array], xp: Any
) -> tuple[Array, Array]:
    """The tied encoder's means and standard deviations: its table has done nearly all the work."""
    mean = pooled * tied_multiplier(pooled, degree, weights, xp)[:, None]
    # As in a linear-Gaussian model, each entry adds to the prior's precision of 1.
    return mean, 1.0 / xp.sqrt(1.0 + degree[:, None] * xp.exp(weights["log_precision"]))


def tied_multiplier(pooled: Array, degree: Array, weights: Mapping[str, Array], xp: Any) -> Array:
    """What scales each pooled row into its mean, shape [rows]. It evens out their lengths."""
    linear = weights["gain"] * xp.maximum(degree, 1.0) ** -weights["degree_power"]
    energy = xp.mean(pooled * pooled, axis=1) * linear * linear + 1e-4
    return linear * energy ** (-0.5 * weights["norm_power"])


def sigmoid(x: Array, xp: Any) -> Array:
    """The logistic function, kept off 0 so that its logarithm is finite."""
    return 0.500001 + 0.5 * xp.tanh(0.5 * x)


@dataclass(frozen=True)
class FoldIn:
    """Turns histories into the vectors that are scored."""

    table: np.ndarray  # [items, hidden]: a history is pooled as the sum of its rows
    weights: Mapping[str, Array]
    config: Mapping[str, Any]

    def head(self, pooled: Array, degree: Array, xp: Any = np) -> tuple[Array, Array]:
        """Vectors and their spread, from pooled rows [batch, hidden] and float counts [batch].

        `xp` is `numpy`, or `keras.ops` inside a TensorFlow graph.
        """
        mean, scale = self._encode(pooled, degree, xp)
        if "popular_shift" in self.weights:
            share = xp.maximum(1.0 - degree / _SHORT_HISTORY, 0.0)
            mean = mean + share[:, None] * self.weights["popular_shift"]
        if "doubt" in self.weights:  # in full for one item, and by half for two
            share = xp.maximum(1.5 - 0.5 * degree, 0.0)
            mean = mean * (1.0 - share[:, None] * self.weights["doubt"])
        return mean, scale

    def _encode(self, pooled: Array, degree: Array, xp: Any) -> tuple[Array, Array]:
        if "layer" in self.config:
            layer = self._custom_encoder
            trained = [self.weights[f"trained_{n}"] for n in range(len(layer.trainable_variables))]
            fixed = [self.weights[f"fixed_{n}"] for n in range(len(layer.non_trainable_variables))]
            mean, scale = map(xp.array, layer.stateless_call(trained, fixed, pooled, degree)[0])
            return mean, scale
        if "activation" not in self.config:
            return tied(pooled, degree, self.weights, xp)
        return perceptron(pooled, degree, self.weights, self.config["activation"], xp)

    def __call__(self, histories: sparse.csr_array) -> tuple[np.ndarray, np.ndarray]:
        """Vectors and their spread for the rows of a [batch, items] matrix."""
        inputs = histories.astype(np.float32)
        inputs.data = input_weight(inputs.data, np)
        return self.head(inputs @ self.table, np.diff(histories.indptr).astype(np.float32))

    def with_items(self, rows: np.ndarray) -> Self:
        """The same encoder over a subset of the catalogue."""
        return replace(self, table=self.table[rows])

    @cached_property
    def _custom_encoder(self) -> Any:
        import keras

        return keras.saving.deserialize_keras_object(dict(self.config["layer"]))
