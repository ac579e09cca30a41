"""A whole training run: learn, keep the best epoch, then learn from what was held out."""

import time
from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from scipy import sparse

from tfbivae.data.interactions import Interactions
from tfbivae.errors import InputError
from tfbivae.training.loop import Loop
from tfbivae.training.progress import Progress
from tfbivae.training.validation import Record, Validation

_FEWEST_HELD_OUT = 100  # fewer say nothing about which epoch is best
_MOST_HELD_OUT = 100_000


def choose_held_out(data: Interactions, share: float, seed: int) -> np.ndarray | None:
    """A mask over `data.matrix.data`, or None if the data is too small to spare enough."""
    held = np.random.default_rng(seed).random(len(data), np.float32)
    held = held < min(share, _MOST_HELD_OUT / len(data))
    kept = data.select(~held)
    # An entry whose user or item would be left with nothing could not be predicted.
    at = np.flatnonzero(held)
    users = np.searchsorted(data.matrix.indptr, at, side="right") - 1
    held[at] = (kept.user_degrees()[users] > 0) & (kept.item_degrees()[data.matrix.indices[at]] > 0)
    return held if held.sum() >= _FEWEST_HELD_OUT else None


def validation_matrix(
    data: Interactions, validation: Interactions, repeats: bool
) -> sparse.csr_array:
    """The entries of `validation` that a model of `data` can be judged on."""
    matrix = validation.aligned(data.users, data.items)
    if not repeats:
        matrix = matrix - matrix.multiply(data.matrix > 0)
    if not matrix.nnz:
        raise InputError(
            f"{validation.summary.source}: no row is a new pair of a user and an item that the "
            "training data knows. Use a split of the same data, such as `tfbivae split` writes."
        )
    return matrix


def train(
    loop: Loop,
    validation: sparse.csr_array | None = None,
    callbacks: Sequence[keras.callbacks.Callback] = (),
    verbose: bool = False,
) -> dict[str, Any]:
    """Train `loop.model`, and return the record of the run.

    It is judged on `validation`, or else on the entries that the model holds out, if any.
    """
    model, start = loop.model, time.perf_counter()
    if model.held_out is not None:
        validation = model.data.select(model.held_out).matrix
    record = Record()

    def run(label: str, epochs: int, *first: keras.callbacks.Callback) -> None:
        loop.run(epochs, [*first, *callbacks, record, *([Progress(label)] if verbose else [])])

    judges = [] if validation is None else [Validation(validation)]
    run("Training", model.settings.epochs, *judges)
    record.restore_best()
    best = {"best_epoch": record.best_epoch, "val_ndcg": record.best_score} if judges else {}
    if model.held_out is not None:
        model.reveal()
        run("With every row", int(model.epoch.numpy()) + model.settings.final_epochs)
    return {"history": record.history, **best, "seconds": time.perf_counter() - start}
