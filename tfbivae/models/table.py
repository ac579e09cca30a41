"""An encoder's sparse first layer, and the update that touches only the rows in a batch."""

from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfbivae.models.knobs import Knobs
from tfbivae.models.sparse import Columns, Rows

_DECAY = 0.999  # a step, as for Adam's second moment
_USUAL_STEPS = 8  # in a pass


class Table(keras.layers.Layer):
    """A row of weights for each column of the matrix; or, if not amortised, for each row."""

    def __init__(
        self, size: int, width: int, amortised: bool = True, dense: bool = False, **kwargs: Any
    ) -> None:
        """With `dense` the model's Keras optimizer updates the whole table at every step."""
        super().__init__(**kwargs)
        self.amortised, self.dense = amortised, dense
        self.values = self.add_weight(name="values", shape=(size, width), initializer="zeros")
        self.energy, self.steps = (
            self.add_weight(name=name, shape=shape, initializer="zeros", trainable=False)
            for name, shape in (("energy", (size,)), ("steps", ()))
        )

    def reset(self, values: np.ndarray) -> None:
        """Start from these weights, with no memory of earlier gradients."""
        self.values.assign(values)
        self.forget_gradients()

    def forget_gradients(self) -> None:
        """Clear the second moments."""
        self.energy.assign(tf.zeros_like(self.energy))
        self.steps.assign(0.0)

    def pace(self, steps: int) -> float:
        """The share of the learning rate that a pass of this many steps takes."""
        return 1.0

    def pool(self, rows: Rows) -> tf.Tensor:
        """The layer's output, shape [rows, width]."""
        values = self.values.value
        return rows.pool(values) if self.amortised else tf.gather(values, rows.ids)

    def gradient(self, columns: Columns, upstream: tf.Tensor) -> tf.Tensor | tf.IndexedSlices:
        """The table's gradient, from that of `pool` for the whole batch."""
        if not self.amortised:
            return tf.IndexedSlices(upstream, columns.row_ids)
        if self.dense:
            return columns.pool(upstream, self.values.shape[0])
        return tf.IndexedSlices(columns.pool(upstream), columns.ids)

    def descend(self, gradient: tf.IndexedSlices, rate: tf.Tensor) -> None:
        """A step of RMSprop with one second moment for each row.

        The moment is a mean over all steps, those that missed the row included, so a rare row
        moves about as far as dense Adam would move it over the steps that follow.
        """
        ids, values = gradient.indices, gradient.values
        self.steps.assign_add(1.0)
        self.energy.value.scatter_add(tf.IndexedSlices(tf.reduce_mean(tf.square(values), 1), ids))
        size = rate * tf.math.rsqrt(tf.gather(self.energy, ids) / self.steps + 1e-16)
        self.values.value.scatter_sub(tf.IndexedSlices(values * size[:, None], ids))

    def begin(self, steps: int, means: tf.Tensor, degrees: tf.Tensor) -> None:
        """Decay the second moments by a pass's worth: at each step it would touch all rows."""
        for moment in (self.energy, self.steps):
            moment.assign(moment * _DECAY**steps)


class TiedTable(Table):
    """A table that is moved, before each pass, onto the other side's whitened means."""

    def __init__(self, size: int, width: int, dense: bool, knobs: Knobs, **kwargs: Any) -> None:
        super().__init__(size, width, dense=dense, **kwargs)
        self.knobs = knobs
        self.anchor = self.add_weight(
            name="anchor",
            shape=(size, width),
            initializer="zeros",
            dtype="float16",
            trainable=False,
        )

    def reset(self, values: np.ndarray) -> None:
        """Start from this residual."""
        super().reset(values)
        self.anchor.assign(tf.zeros_like(self.anchor))

    def pace(self, steps: int) -> float:
        """A rare row moves as the root of `steps`, and must not outrun the anchor in one pass."""
        return min(1.0, _USUAL_STEPS / steps) ** 0.5

    def begin(self, steps: int, means: tf.Tensor, degrees: tf.Tensor) -> None:
        """Swap the anchor for one made of `means`, and let the learned residual fade a little."""
        super().begin(steps, means, degrees)
        observed = tf.minimum(degrees, 1)[:, None]
        spectrum, axes = tf.linalg.eigh(tf.matmul(means * observed, means, transpose_a=True))
        relative = tf.maximum(spectrum, 0) / (tf.reduce_mean(spectrum) + 1e-20)
        gains = (relative + self.knobs.whitening_ridge) ** -self.knobs.whitening
        self._move(tf.matmul(means, tf.matmul(axes * gains, axes, transpose_b=True)), degrees)

    @tf.function(jit_compile=True, autograph=False)
    def _move(self, whitened: tf.Tensor, degrees: tf.Tensor) -> None:
        weights = tf.maximum(degrees, 1) ** -self.knobs.column_power
        observed = tf.minimum(degrees, 1)
        energies = tf.reduce_mean(tf.square(whitened), 1) * tf.square(weights) * observed
        weights *= tf.math.rsqrt(tf.reduce_sum(energies) / tf.reduce_sum(observed) + 1e-20)
        # Its root mean square is 1. The residual makes up for what half precision loses.
        anchor = tf.cast(whitened * weights[:, None], tf.float16)
        old, new = (tf.cast(table, tf.float32) for table in (self.anchor.value, anchor))
        self.values.assign(new + (self.values - old) * (1 - self.knobs.residual_decay))
        self.anchor.assign(anchor)
