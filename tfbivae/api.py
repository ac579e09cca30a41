"""The layers put together: from interactions to a `Recommender`."""

import os
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from scipy import sparse

from tfbivae import features
from tfbivae.config import Settings
from tfbivae.data.interactions import Interactions
from tfbivae.data.reading import read_interactions, read_like
from tfbivae.models.bivae import BiVAE
from tfbivae.models.presets import Shape, resolve
from tfbivae.recommender import Recommender, load
from tfbivae.training import freezing, state
from tfbivae.training.checkpoints import Checkpoint
from tfbivae.training.distribution import choose_strategy
from tfbivae.training.holdout import choose_held_out, validation_matrix
from tfbivae.training.loop import Loop
from tfbivae.training.memory import check_memory
from tfbivae.training.schedule import train
from tfbivae.training.warm_start import WarmStart


def fit(
    data: Any,
    validation: Any = None,
    *,
    callbacks: Sequence[keras.callbacks.Callback] = (),
    verbose: bool = True,
    checkpoint: str | os.PathLike[str] | None = None,
    resume: bool = False,
    **options: Any,
) -> Recommender:
    """Train a BiVAE on `data`: `Interactions`, or anything that `read_interactions` takes.

    `validation` picks the best epoch, and is neither trained on nor counted as seen. `checkpoint`
    is a folder for the state of the run, from which `resume` goes on. `options` are those of
    `prepare`: above all the fields of `Settings`, such as `preset="paper"`.
    """
    saver = None if checkpoint is None else Checkpoint(checkpoint, resume)
    job = prepare(data, validation, **options)
    if verbose:
        print(*job.notes, sep="\n", file=sys.stderr)
    model = job.build()
    return to_recommender(model, train(Loop(model), job.validation, callbacks, verbose, saver))


@dataclass(frozen=True)
class Job:
    """Everything that training needs, read and checked."""

    data: Interactions
    settings: Settings  # with every choice made
    held_out: np.ndarray | None  # a mask over `data.matrix.data`, if there is no `validation`
    validation: sparse.csr_array | None
    parts: dict[str, Any]  # features and custom layers, as keywords of `BiVAE`
    strategy: tf.distribute.Strategy
    notes: list[str]
    start: WarmStart | None = None

    def build(self, settings: Settings | None = None) -> BiVAE:
        """A compiled model, ready to train."""
        with self.strategy.scope():
            model = BiVAE(
                self.data, settings or self.settings, held_out=self.held_out, **self.parts
            )
            model.compile()
        if self.start:
            self.start.restore(model)
        return model


def prepare(
    data: Any,
    validation: Any = None,
    *,
    settings: Settings | None = None,
    start: Recommender | WarmStart | str | os.PathLike[str] | None = None,
    strategy: tf.distribute.Strategy | None = None,
    devices: int | Sequence[str] | None = None,
    **changes: Any,
) -> Job:
    """Read and check the inputs of a run.

    `start` is a saved model whose weights, settings and side information the run begins with.
    `changes` are fields of `Settings`; side information, such as `item_text="titles.csv"`; or
    custom parts that `BiVAE` takes, such as `likelihood=MyLikelihood()`.
    """
    sources = {
        name: changes.pop(name) for name in features.SideInformation.NAMES if name in changes
    }
    parts: dict[str, Any] = {n: p for n, p in changes.items() if isinstance(p, keras.layers.Layer)}
    changes = {name: value for name, value in changes.items() if name not in parts}
    settings = (settings or Settings()).with_changes(**changes)
    if isinstance(start, str | os.PathLike):
        start = load(start, verify=True)
    if isinstance(start, Recommender):
        start = WarmStart(start)
    if start:
        settings = start.settings(settings, changes)
    if start and not isinstance(data, Interactions):
        data = read_like(data, start.saved.seen.options)
    data = read_interactions(data).compact()
    data.check_trainable()
    shape = Shape.of(data)
    settings = resolve(settings, shape)
    notes = [f"Training needs about {check_memory(settings, shape) / 1e9:.1f} GB of memory."]
    if settings.decoder_units:
        notes.append("With a neural decoder, scores are not inner products: it cannot be exported.")
    strategy = strategy or choose_strategy(devices, settings, shape)  # before any tensor exists

    held_out = None
    if validation is None:
        learned = start.saved.seen if start else None
        held_out = choose_held_out(data, settings.holdout, settings.seed, learned)
    else:
        validation = read_like(validation, data.options)
    if side_information := features.SideInformation(**sources):
        featured = features.build(side_information, data, settings, held_out)
        data = featured.data
        parts |= {"user_features": featured.users, "item_features": featured.items}
        notes += featured.notes
    if start:
        data, parts = start.carried(data, parts)
    if validation is not None:
        validation = validation_matrix(data, validation, settings.repeats)
    return Job(data, settings, held_out, validation, parts, strategy, notes, start)


def to_recommender(model: BiVAE, record: dict[str, Any] | None = None) -> Recommender:
    """The `Recommender` of a trained Keras model."""
    record = (record or {}) | {"unit_variance": freezing.unit_variance(model)}
    record["custom_parts"] = state.custom_parts(model)
    users, items = freezing.vectors(model)
    fold_in = freezing.fold_in(model, items)
    return Recommender(
        model.seen,
        users,
        items,
        fold_in=fold_in,
        settings=model.settings.as_dict(),
        record=record,
        weights=state.arrays(model, fold_in),
    )
