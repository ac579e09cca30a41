"""BiVAE as a keras-tuner `HyperModel`."""

import sys
from collections import deque
from collections.abc import Sequence
from dataclasses import fields, replace
from typing import Any

import keras
import keras_tuner as kt
import numpy as np
import tensorflow as tf

from tfbivae.api import prepare
from tfbivae.config import Settings
from tfbivae.data.reading import read_interactions
from tfbivae.errors import DivergedError, InputError
from tfbivae.models.bivae import BiVAE
from tfbivae.training.loop import Loop
from tfbivae.training.schedule import train
from tfbivae.training.validation import Validation
from tfbivae.tuning import ranges

_NAMES = frozenset(spec.name for spec in fields(Settings))
_EPOCHS = "tuner/epochs"  # where Hyperband puts a trial's length
_MOST_SPARES = 3


class HyperModel(kt.HyperModel):
    """A BiVAE of one data set, with ranges around the preset's settings for that data.

    It takes the arguments of `tfbivae.fit`. A setting that is given stays fixed, and any
    hyperparameter named after a setting is applied.
    """

    objective = kt.Objective("val_ndcg", "max")

    def __init__(
        self, data: Any, validation: Any = None, *, settings: Settings | None = None, **options: Any
    ) -> None:
        super().__init__(name="bivae")
        data = read_interactions(data)
        data.check_trainable()
        given = (settings or Settings()).as_dict() | options
        self.fixed = {name for name, value in given.items() if value is not None}
        if validation is None and "holdout" not in self.fixed:
            # Telling trials apart takes more entries than telling epochs apart.
            options["holdout"] = round(min(max(0.1, 300 / len(data)), 0.3), 2)
        self.job = prepare(data, validation, settings=settings, **options)
        if not any(isinstance(part, np.ndarray) for part in self.job.parts.values()):
            self.fixed.add("feature_weight")  # there are no features to weigh
        if self.job.validation is None and self.job.held_out is None:
            raise InputError(
                f"{data.summary.source}: holdout={self.job.settings.holdout} of {len(data):,} "
                "interactions is too few to compare trials on. Pass --validation, or raise holdout."
            )
        # Compiled models that nobody is using. `build` takes one out, and a tuner's trial puts it
        # back, so a model that a caller holds is never trained over.
        self._spares: deque[Loop] = deque(maxlen=_MOST_SPARES)
        self._taken: Loop | None = None
        self._probing = False

    def space(self) -> kt.HyperParameters:
        """The ranges. Their values are the preset's."""
        hp = kt.HyperParameters()
        ranges.declare(hp, self.job.settings, self.fixed)
        return hp

    def settings(self, hp: kt.HyperParameters) -> Settings:
        """Every setting of the model that `hp` describes."""
        ranges.declare(hp, self.job.settings, self.fixed)
        values = {name: value for name, value in hp.values.items() if name in _NAMES}
        if _EPOCHS in hp.values:
            values["epochs"] = hp.values[_EPOCHS]
        return self.job.settings.with_changes(**values)

    def declare_hyperparameters(self, hp: kt.HyperParameters) -> None:
        """A new tuner calls this, and then builds a model only to drop it."""
        self._probing = True

    def build(self, hp: kt.HyperParameters) -> BiVAE:
        """An untrained model. `tfbivae.to_recommender` makes a trained one a `Recommender`."""
        settings = self.settings(hp)
        loop = next((spare for spare in self._spares if spare.model.can_reset(settings)), None)
        if loop:
            self._spares.remove(loop)
            self._reset(loop.model, settings)
        else:
            loop = Loop(self._new_model(settings))
        self._taken = loop
        # A tuner may now load the weights of a finished trial, which has learnt from every row.
        loop.model.reveal()
        if self._probing:
            self._probing = False
            self.release()
        return loop.model

    def fit(
        self,
        hp: kt.HyperParameters,
        model: BiVAE,
        *data: Any,
        epochs: int | None = None,
        initial_epoch: int = 0,
        callbacks: Sequence[keras.callbacks.Callback] = (),
        verbose: int | str = 1,
        **others: Any,
    ) -> dict[str, float]:
        """Train from the first epoch, whatever `initial_epoch` is, and return the trial's metrics.

        A trial that diverges scores 0: three that failed in a row would end the search.
        """
        if data or others:
            raise kt.errors.FatalTypeError(
                "`search` takes only epochs, callbacks and verbose. Give the data and the "
                "settings to the constructor: HyperModel(data, validation, batch_size=256)."
            )
        # The tuner's own callback would write every weight after most epochs. Once is enough.
        saver = next((c for c in callbacks if type(c).__name__ == "SaveBestEpoch"), None)
        settings = model.settings.with_changes(epochs=epochs or model.settings.epochs)
        if saver:
            saver.executions = getattr(saver, "executions", 0) + 1
            settings = settings.with_changes(seed=settings.seed + saver.executions - 1)
            if epochs:
                hp.values[_EPOCHS] = epochs  # so that the best trial is built as it was run
        if settings != model.settings or model.epoch.numpy():
            self._reset(model, settings)
        try:
            record = self.train(model, [c for c in callbacks if c is not saver], bool(verbose))
            metrics = {"val_ndcg": record["val_ndcg"], "diverged": 0.0}
        except DivergedError as error:
            if not saver:
                raise
            print(error, file=sys.stderr)
            model.reset(settings)
            model.reveal()
            metrics = {"val_ndcg": 0.0, "diverged": 1.0}
        if saver:
            if saver.objective.name == "default_objective":  # none was named: it is minimised
                metrics["default_objective"] = -metrics["val_ndcg"]
            saver.set_model(model)
            saver.on_epoch_end(0, metrics)
            self.release()
        return metrics

    def train(
        self, model: BiVAE, callbacks: Sequence[keras.callbacks.Callback], verbose: bool
    ) -> dict[str, Any]:
        """Train a model that `build` has just made, and return the record of the run."""
        loop = self._taken if self._taken and self._taken.model is model else Loop(model)
        model.reveal(False)
        record = train(loop, self.job.validation, callbacks, verbose)
        if self.job.validation is not None:
            # Epochs were compared on a sample of users, where a worse trial could win by luck.
            judge = Validation(self.job.validation)
            judge.users = self.job.validation.count_nonzero(axis=1).nonzero()[0]
            record["val_ndcg"] = judge.score(model)
        return record

    def release(self) -> None:
        """Let a later trial train over the model that was built last."""
        if self._taken:
            self._spares.append(self._taken)
        self._taken = None

    def _reset(self, model: BiVAE, settings: Settings) -> None:
        model.reset(settings)
        if self.job.start:
            self.job.start.restore(model)

    def _new_model(self, settings: Settings) -> BiVAE:
        # Two models must not share the weights of a custom layer.
        parts = {
            name: part.from_config(part.get_config()) if getattr(part, "weights", None) else part
            for name, part in self.job.parts.items()
        }
        job = replace(self.job, parts=parts)
        if tf.distribute.has_strategy():  # the tuner's `distribution_strategy`
            job = replace(job, strategy=tf.distribute.get_strategy())
        return job.build(settings)
