"""Three numbers that suit the items' vectors to ranking, which the ELBO does not aim at."""

from typing import Any

import keras
import numpy as np

from tfbivae.evaluation.vectors import Vectors

_RIDGE = 0.3  # of the mean eigenvalue


class Calibration(keras.layers.Layer):
    """All are 0, which changes nothing, until training fits them on validation data.

    `tilt` weights each principal direction of the items by a power of its variance; `length`
    scales each item by a power of its degree; `popularity` adds to the degree term of its bias.
    """

    STEPS = np.array([0.12, 0.1, 0.2], np.float32)
    """A change in each that moves NDCG by a percent or two, well above its sampling noise."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.values = self.add_weight(
            name="values", shape=(3,), initializer="zeros", trainable=False
        )

    def apply(self, items: Vectors, log_degrees: np.ndarray) -> Vectors:
        """The items as they are scored. `log_degrees` is relative to the mean degree."""
        tilt, length, popularity = self.values.numpy()
        if not (tilt or length or popularity):
            return items
        spectrum, axes = np.linalg.eigh(items.values.T @ items.values)
        gains = (np.maximum(spectrum, 0) / spectrum.mean() + _RIDGE) ** tilt
        matrix, lengths = (axes * gains) @ axes.T, np.exp(length * log_degrees)[:, None]
        values = items.values @ matrix
        values *= lengths
        size = np.linalg.norm(items.values) / np.linalg.norm(values)
        values *= size
        spread = items.spread * (lengths * size * np.sqrt(np.mean(gains**2)))
        return Vectors(values, items.bias + popularity * log_degrees, spread)
