"""Neural matrix factorisation (He et al. 2017): a weighted inner product plus a perceptron."""

import itertools
from functools import partial
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfbivae.baselines.climbing import Range
from tfbivae.baselines.searching import Method, Stages, Task
from tfbivae.data.interactions import Interactions

NEGATIVES = 4
_EPOCHS = 60
_LEAST_BATCH = 1024
_REDRAWS = 3
_BLOCK_PAIRS = 4096  # pairs whose hidden layers stay in the processor's cache


class Network(keras.Model):
    """The logit of each [user, item] pair. Each row has one vector for each of the two paths."""

    def __init__(self, users: int, items: int, dimensions: int, seed: int) -> None:
        super().__init__()
        seeds = itertools.count(seed)

        def embedding(rows: int) -> keras.Layer:
            start = keras.initializers.RandomNormal(stddev=0.01, seed=next(seeds))
            return keras.layers.Embedding(rows, 2 * dimensions, start)

        def dense(units: int, activation: str | None = "relu") -> keras.Layer:
            start = keras.initializers.GlorotUniform(next(seeds))
            return keras.layers.Dense(units, activation, kernel_initializer=start)

        self.tables = [embedding(users), embedding(items)]
        self.tower = [dense(dimensions), dense(max(1, dimensions // 2))]
        self.readout = dense(1, None)
        self(tf.zeros((1, 2), tf.int32))

    def call(self, pairs: tf.Tensor) -> tf.Tensor:
        """Shape [pairs, 1]."""
        (user, deep_user), (item, deep_item) = (
            tf.split(table(pairs[:, side]), 2, 1) for side, table in enumerate(self.tables)
        )
        hidden = tf.concat([deep_user, deep_item], 1)
        for layer in self.tower:
            hidden = layer(hidden)
        return self.readout(tf.concat([user * item, hidden], 1))


class NeuMf:
    """A trained network as arrays. The first layer is applied to each row, not to each pair."""

    def __init__(self, seen: Interactions, network: Network) -> None:
        self.seen = seen
        users, items, first, bias, self.kernel, self.bias, readout, self.offset = (
            weight.numpy() for weight in network.weights
        )
        size = users.shape[1] // 2
        self.users, self.items = users[:, :size] * readout[:size, 0], items[:, :size]
        self.deep_users = users[:, size:] @ first[:size] + bias
        self.deep_items = (items[:, size:] @ first[size:]).T.copy()
        self.readout = readout[size:, 0]

    def scores(self, user_rows: np.ndarray) -> np.ndarray:
        scores = self.users[user_rows] @ self.items.T + self.offset
        step = max(1, _BLOCK_PAIRS // len(self.items))
        for start in range(0, len(user_rows), step):
            hidden = self.deep_users[user_rows[start : start + step], :, None] + self.deep_items
            hidden = self.kernel.T @ np.maximum(hidden, 0, out=hidden) + self.bias[:, None]
            scores[start : start + step] += self.readout @ np.maximum(hidden, 0, out=hidden)
        return scores


def examples(data: Interactions, random: np.random.Generator) -> np.ndarray:
    """Shuffled rows of [user, item, label]: each entry, and NEGATIVES items that its user lacks.

    A draw that keeps landing on the user's own items stays, as a positive.
    """
    users = np.tile(data.rows(), 1 + NEGATIVES)
    items, labels = np.tile(data.matrix.indices, 1 + NEGATIVES), np.ones(len(users), np.int32)
    pending = np.arange(len(data), len(users))
    for _ in range(_REDRAWS):
        if len(pending):
            items[pending] = random.integers(len(data.items), size=len(pending))
            labels[pending] = data.matrix[users[pending], items[pending]] > 0
            pending = pending[labels[pending] > 0]
    return np.stack([users, items, labels], 1, dtype=np.int32).take(
        random.permutation(len(users)), 0
    )


def _train(task: Task, learning_rate: float, dimensions: int) -> Stages:
    data, random = task.train, np.random.default_rng(task.seed)
    network = Network(len(data.users), len(data.items), dimensions, task.seed)
    optimizer = keras.optimizers.Adam(learning_rate)
    optimizer.build(network.trainable_variables)
    # Adam touches every row at each step. Batches that grow with the rows keep an epoch linear.
    size = min(max(_LEAST_BATCH, sum(data.matrix.shape) // 4), len(data))

    def step(loss: tf.Tensor, batch: tf.Tensor) -> tf.Tensor:
        with tf.GradientTape() as tape:
            labels = tf.cast(batch[:, 2:], tf.float32)
            loss = tf.reduce_mean(tf.nn.sigmoid_cross_entropy_with_logits(labels, network(batch)))
        gradients = tape.gradient(loss, network.trainable_variables)
        optimizer.apply([tf.convert_to_tensor(gradient) for gradient in gradients])
        return loss

    epoch: Any = tf.function(partial(tf.foldl, step), jit_compile=True, autograph=False)
    for number in range(1, _EPOCHS + 1):
        rows = examples(data, random)
        epoch(rows[: len(rows) // size * size].reshape(-1, size, 3), tf.zeros(()))
        yield number, NeuMf(data, network)


NEUMF = Method(
    lambda task: partial(_train, task),
    {
        "learning_rate": Range((1e-4, 3e-4, 0.001, 0.003, 0.01, 0.03, 0.1), 0.003),
        "dimensions": Range((10, 20, 40, 80), 20),
    },
)
