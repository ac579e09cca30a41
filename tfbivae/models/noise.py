"""Random numbers that are a function of a key and of what they are drawn for.

A row gets the same noise, and an entry the same dropout, on any replica, in either layout of a
batch, and after a restart. Hashing is also several times faster than TensorFlow's generators.
"""

import tensorflow as tf


def derive(key: tf.Tensor | int, *counters: tf.Tensor | int) -> tf.Tensor:
    """A uint32 key for each combination of `counters`, which broadcast against each other."""
    state = tf.cast(key, tf.uint32)
    for counter in counters:
        state = state + (tf.cast(counter, tf.uint32) + 1) * tf.constant(0x9E3779B9, tf.uint32)
        for shift, factor in ((16, 0x85EBCA6B), (13, 0xC2B2AE35), (16, 1)):  # MurmurHash3's mixer
            state = tf.bitwise.bitwise_xor(state, tf.bitwise.right_shift(state, shift))
            state *= tf.constant(factor, tf.uint32)
    return state


def uniform(keys: tf.Tensor) -> tf.Tensor:
    """One number strictly between 0 and 1 for each key."""
    return (tf.cast(tf.cast(tf.bitwise.right_shift(keys, 9), tf.int32), tf.float32) + 0.5) / 2**23


def normal(key: tf.Tensor, rows: tf.Tensor, dimensions: int) -> tf.Tensor:
    """Standard normal noise, shape [rows, dimensions]."""
    return tf.math.ndtri(uniform(derive(key, rows[:, None], tf.range(dimensions))))
