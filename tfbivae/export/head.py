"""The part of the history encoder that follows pooling, as something a SavedModel can hold."""

from dataclasses import replace

import keras
import numpy as np
import tensorflow as tf

from tfbivae.models.fold_in import FoldIn


def traced_head(fold_in: FoldIn) -> tf.Module:
    """A module whose `vectors(pooled, degree)` runs `FoldIn.head` on its own variables."""
    module = tf.Module()
    weights = {name: tf.Variable(np.asarray(array)) for name, array in fold_in.weights.items()}
    module.weights = list(weights.values())
    encoder = replace(fold_in, weights=weights)

    def vectors(pooled: tf.Tensor, degree: tf.Tensor) -> tf.Tensor:
        return encoder.head(pooled, degree, xp=keras.ops)[0]

    width = fold_in.table.shape[1]
    vectors(tf.zeros([1, width]), tf.ones([1]))  # a custom layer cannot be built during tracing
    module.vectors = tf.function(vectors, [tf.TensorSpec([None, width]), tf.TensorSpec([None])])
    return module


def save_head(fold_in: FoldIn, folder: str) -> None:
    """Trace it here, for a process that does not know the class of a custom layer."""
    tf.saved_model.save(traced_head(fold_in), folder)
