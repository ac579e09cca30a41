"""The fast loop: one call from Python for each epoch."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import keras
import tensorflow as tf

from tfbivae.errors import DivergedError
from tfbivae.models.bivae import BiVAE, Step
from tfbivae.models.block import Block
from tfbivae.models.sparse import Shard
from tfbivae.training.distribution import reporting_lost_workers


class Loop:
    """Runs `BiVAE.train_step` over whole epochs. Keep it to keep what it has compiled."""

    def __init__(self, model: BiVAE, blocks: Sequence[Block] | None = None) -> None:
        """An epoch runs `blocks` in order: by default the model's own."""
        if not model.compiled:
            model.compile()
        self.model = model
        self.blocks = blocks or model.blocks
        self._passes = [self._compile(block) for block in self.blocks]
        # A partial's traces are not counted with other loops', which would set off a warning.
        self._epoch = tf.function(partial(self._both_blocks), autograph=False)

    def _compile(self, block: Block) -> Callable[[Shard], tf.Tensor]:
        """A function that takes every step of a block, with no Python in between."""
        model, strategy = self.model, self.model.distribute_strategy

        def steps(shards: Shard) -> tf.Tensor:
            def step(number: tf.Tensor, total: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
                logs = strategy.run(model.train_step, (Step(block, number, shards),))
                return number + 1, total + strategy.reduce("SUM", logs["loss"], None)

            return tf.while_loop(
                lambda number, _: number < block.steps, step, (0, 0.0), parallel_iterations=1
            )[1]

        with strategy.scope():
            alone = not tf.distribute.has_strategy()
        return tf.function(steps, jit_compile=alone, autograph=False)

    def _both_blocks(self) -> tf.Tensor:
        strategy, total = self.model.distribute_strategy, 0.0
        for block, steps in zip(self.blocks, self._passes, strict=True):
            strategy.run(block.begin)
            total += steps(block.shards)
            strategy.run(block.end, (block.shards,))
        return total / sum(block.steps for block in self.blocks)

    def epoch(self) -> float:
        """Train both blocks once. Returns the mean over steps of a row's negative ELBO."""
        try:
            with reporting_lost_workers(self.model.distribute_strategy):
                loss = float(self._epoch())
        except tf.errors.InvalidArgumentError as error:
            if "eigen" not in error.message.lower():  # what whitening says of means that are NaN
                raise
            loss = math.nan
        if not math.isfinite(loss):
            raise DivergedError(
                f"Training diverged: the loss is {loss}. "
                "Lower the settings learning_rate and table_learning_rate."
            )
        return loss

    def run(self, epochs: int, callbacks: Sequence[keras.callbacks.Callback] = ()) -> None:
        """Train up to epoch number `epochs`, or until a callback stops the model.

        To a callback, each epoch is one batch.
        """
        model = self.model
        hooks = keras.callbacks.CallbackList(
            list(callbacks), model=model, epochs=epochs, steps=1, verbose=0
        )
        model.stop_training = False
        logs: dict[str, float] = {}
        hooks.on_train_begin()
        for epoch in range(int(model.epoch.numpy()), epochs):
            hooks.on_epoch_begin(epoch)
            hooks.on_train_batch_begin(0)
            logs = {"loss": self.epoch()}
            hooks.on_train_batch_end(0, logs)
            hooks.on_epoch_end(epoch, logs)
            if model.stop_training:
                break
        hooks.on_train_end(logs)


class Phase(NamedTuple):
    """A stretch of epochs. It starts from the best weights so far."""

    label: str
    loop: Loop
    epochs: int
    first: Sequence[keras.callbacks.Callback] = ()
    """Callbacks that run before the caller's, to prepare the model or to add to the logs."""
    variables: Sequence[keras.Variable] = ()
    """State that a checkpoint needs, beyond the model's and the loop's."""
