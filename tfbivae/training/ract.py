"""Ranking-critical training (William and Gunawan 2022): the phases that follow pre-training."""

from collections.abc import Sequence
from typing import Any
from weakref import WeakKeyDictionary

import keras
import numpy as np
import tensorflow as tf

from tfbivae.models.bivae import BiVAE
from tfbivae.models.critic import Critic
from tfbivae.training.distribution import reporting_lost_workers
from tfbivae.training.loop import Loop, Phase
from tfbivae.training.ract_actor import Actor
from tfbivae.training.ract_metric import Sample

_MOST_USERS = 2048  # that the critic learns from, and as many others that it is checked on
_EPOCH_USERS = 512  # the most that are ranked in one epoch
_CRITIC_RATE = 0.003
_CRITIC_BATCHES = 4  # into which an epoch's users are cut
_STEPS_ALONE, _STEPS_WITH_ACTOR = 32, 4  # the critic's, in an epoch
_COACHES: WeakKeyDictionary[Loop, "Coach"] = WeakKeyDictionary()


def coach_of(loop: Loop) -> "Coach":
    """What RaCT has compiled for `loop.model`. It is kept for as long as the loop is."""
    if loop not in _COACHES:
        _COACHES[loop] = Coach(loop.model)
    return _COACHES[loop]


def phases(loop: Loop, judges: Sequence[keras.callbacks.Callback]) -> list[Phase]:
    """The critic's pre-training, and then actor-critic training, of `loop.model`."""
    coach = coach_of(loop)
    coach.reset()
    settings = loop.model.settings
    if settings.critic_inputs == "control":
        return [Phase("Masked, no critic", coach.together, settings.ract_epochs, judges)]
    return [
        Phase("Critic", coach.alone, settings.critic_epochs, [coach], coach.variables),
        Phase("Actor-critic", coach.together, settings.ract_epochs, [coach, *judges]),
    ]


class Coach(keras.callbacks.Callback):
    """The critic, what it learns from, and the actors that it steers.

    As a callback it logs `critic_loss`, and checks the critic when a phase ends.
    """

    def __init__(self, model: BiVAE) -> None:
        super().__init__()
        self.set_model(model)
        self.strategy = model.distribute_strategy
        users = np.random.default_rng(0).permutation(np.flatnonzero(model.data.user_degrees()))
        taught, unseen = users[::2][:_MOST_USERS], users[1::2][:_MOST_USERS]
        with self.strategy.scope():
            self.fade = keras.Variable(1.0, trainable=False)
            self.actors = [Actor(block, self.fade) for block in model.blocks]
            self.critic = Critic()
            self.optimizer = keras.optimizers.Adam(lambda: _CRITIC_RATE)
            self.optimizer.build(self.critic.trainable_weights)
            self.taught = Sample(self.actors[1], taught, min(_EPOCH_USERS, len(users) // 4))
            self.unseen = Sample(self.actors[1], unseen, 2 * _MOST_USERS)
            single = not tf.distribute.has_strategy()
        self.checked = keras.Variable(np.zeros((2, len(unseen)), np.float32), trainable=False)
        self.variables = [*self.critic.weights, *self.optimizer.variables, self.checked]
        self.alone, self.together = MaskedLoop(self, acting=False), MaskedLoop(self, acting=True)
        self._learn = tf.function(self._critic_steps, jit_compile=single, autograph=False)
        for name in ("mask", "unmask", "teach", "_predict"):
            setattr(self, name, tf.function(getattr(self, name), autograph=False))

    def reset(self) -> None:
        """Start again under the model's present settings."""
        settings = self.model.settings
        self.critic.reset(settings.critic_inputs, np.random.default_rng(settings.seed))
        for owner in (self.optimizer.variables, *(a.optimizer_variables for a in self.actors)):
            for variable in owner:
                variable.assign(tf.zeros_like(variable))
        self.checked.assign(tf.fill(self.checked.shape, np.nan))

    def mask(self) -> None:
        """Encode both sides without this epoch's hidden entries."""
        for actor in self.actors:
            self.strategy.run(actor.encode, (actor.shards,))

    def unmask(self) -> None:
        """Leave the model as an ordinary epoch does: encoded from every entry, and unweighted."""
        self.model.encode()
        self.model.users.weight.assign(tf.minimum(self.model.users.degrees, 1.0))

    def teach(self, steps: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Train the critic on the masked model, and weigh the users by its slopes.

        Returns the mean negative term, and the critic's squared error before it learned.
        """
        run, users = self.strategy.run, self.actors[1]
        features = run(users.features, (users.shards,))
        examples = run(self.taught.measure, (self.taught.layout.shards,))
        run(self.critic.adapt, (features,))
        error = run(self._error, (features, *examples))
        self._learn(features, examples, steps)
        run(self._weigh_users, (features,))
        features, error = self._first((features, error))
        return -tf.reduce_mean(features[:, 0]), error

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        logs["critic_loss"] = self.error

    def on_train_end(self, logs: Any = None) -> None:
        self.mask()
        predicted, true, counted = (part.numpy() for part in self._predict())
        self.unmask()
        checked = np.full(self.checked.shape, np.nan, np.float32)
        checked[:, : int(counted.sum())] = predicted[counted > 0], true[counted > 0]
        self.checked.assign(checked)

    def summary(self) -> dict[str, Any]:
        """The last check of the critic, on users that it never learned from, as JSON."""
        checked = self.checked.numpy().astype(float)
        predicted, true = checked[:, np.isfinite(checked).all(0)]
        if not len(true):
            return {}
        settings, varied = self.model.settings, np.ptp(predicted) and np.ptp(true)
        return {
            "critic": {
                "metric": f"{settings.ract_metric}@{settings.ract_k}",
                "predicted": predicted.round(4).tolist(),
                "true": true.round(4).tolist(),
                "correlation": float(np.corrcoef(predicted, true)[0, 1]) if varied else None,
            }
        }

    def _first(self, values: Any) -> Any:
        """One copy of values that are the same on every replica."""
        return self.strategy.experimental_local_results(values)[0]

    def _predict(self) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        run, users = self.strategy.run, self.actors[1]
        predictions = run(self.critic, (run(users.features, (users.shards,)),))
        ids, true, counted = self._first(run(self.unseen.measure, (self.unseen.layout.shards,)))
        return tf.gather(self._first(predictions), ids), true, counted

    def _error(
        self, features: tf.Tensor, users: tf.Tensor, true: tf.Tensor, counted: tf.Tensor
    ) -> tf.Tensor:
        """The critic's mean squared error (eq. 2)."""
        errors = tf.square(self.critic(tf.gather(features, users)) - true)
        return tf.reduce_sum(errors * counted) / tf.maximum(tf.reduce_sum(counted), 1.0)

    def _critic_steps(self, features: Any, examples: Any, steps: tf.Tensor) -> None:
        def learn(features: tf.Tensor, examples: Any, step: tf.Tensor) -> None:
            size, weights = examples[0].shape[0], self.critic.trainable_weights
            batch = (step + tf.range(0, size, _CRITIC_BATCHES)) % size
            with tf.GradientTape() as tape:
                error = self._error(features, *(tf.gather(part, batch) for part in examples))
            self.optimizer.apply(tape.gradient(error, weights), weights)

        def step(number: tf.Tensor) -> tuple[tf.Tensor]:
            self.strategy.run(learn, (features, examples, number))
            return (number + 1,)

        tf.while_loop(lambda number: number < steps, step, (0,), parallel_iterations=1)

    def _weigh_users(self, features: tf.Tensor) -> None:
        # A negative slope is the critic's error, and following it would unlearn without bound.
        slopes = tf.nn.relu(self.critic.slopes(features)) * tf.minimum(features[:, 1], 1.0)
        # Entries weigh 1 on average, as in the control, so the KL's share means the same.
        degrees = self.model.users.degrees
        scale = tf.math.divide_no_nan(tf.reduce_sum(degrees), tf.reduce_sum(degrees * slopes))
        self.model.users.weight.assign(slopes * scale)


class MaskedLoop(Loop):
    """The one loop, over the actors, with a new mask and a lesson for the critic in each epoch."""

    def __init__(self, coach: Coach, acting: bool) -> None:
        """Unless `acting`, only the critic learns."""
        super().__init__(coach.model, coach.actors)
        self.coach, self.acting, self.until = coach, acting, 0

    def run(self, epochs: int, callbacks: Sequence[keras.callbacks.Callback] = ()) -> None:
        """The actors' learning rates fall linearly, and would reach 0 at epoch number `epochs`."""
        self.until = epochs
        super().run(epochs, callbacks)

    def epoch(self) -> float:
        """Returns the mean over rows of the negative likelihood term."""
        coach, model, settings = self.coach, self.model, self.model.settings
        with reporting_lost_workers(model.distribute_strategy):
            coach.mask()
            if settings.critic_inputs != "control":
                steps = tf.constant(_STEPS_WITH_ACTOR if self.acting else _STEPS_ALONE)
                loss, coach.error = map(float, coach.teach(steps))
            if self.acting:
                left = self.until - int(model.epoch.numpy())
                if left == settings.ract_epochs:  # the ELBO's gradients were on another scale
                    for table in (model.users.table, model.items.table):
                        table.forget_gradients()
                coach.fade.assign(min(1.0, left / settings.ract_epochs))
                loss = super().epoch()
            coach.unmask()
        model.epoch.assign_add(1)
        return loss
