"""A whole training run: learn, keep the best epoch, then learn from what was held out."""

import time
from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from scipy import sparse

from tfbivae.data.interactions import Interactions
from tfbivae.errors import InputError
from tfbivae.training.calibrating import Calibrating
from tfbivae.training.checkpoints import Checkpoint
from tfbivae.training.distribution import is_chief
from tfbivae.training.loop import Loop, Phase
from tfbivae.training.progress import Progress
from tfbivae.training.record import Record
from tfbivae.training.validation import Validation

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
    checkpoint: Checkpoint | None = None,
) -> dict[str, Any]:
    """Train `loop.model`, and return the record of the run.

    It is judged on `validation`, or else on the entries that the model holds out, if any.
    """
    model, start = loop.model, time.perf_counter()
    if model.held_out is not None:
        validation = model.data.select(model.held_out).matrix
    judges = [] if validation is None else [Validation(validation)]
    record = Record()
    calibrating = [Calibrating(judge, record) for judge in judges]
    phases = [Phase("Training", loop, model.settings.epochs, [*judges, *calibrating])]
    if model.settings.ract:
        from tfbivae.training import ract  # TEMP

        phases += ract.phases(loop, judges)
    if model.held_out is not None:

        def reveal(logs: Any) -> None:
            record.best_weights = []  # nothing is left to judge by, so the last epoch is kept
            model.reveal()

        first = [keras.callbacks.LambdaCallback(on_train_begin=reveal)]
        phases.append(
            phases[-1]._replace(
                label="With every row",
                epochs=model.settings.final_epochs,
                first=first,
                variables=(),
            )
        )

    last: list[keras.callbacks.Callback] = [record]
    if checkpoint:
        blocks = dict.fromkeys(block for phase in phases for block in phase.loop.blocks)
        optimizers = [variable for block in blocks for variable in block.optimizer_variables]
        extra = [variable for phase in phases for variable in phase.variables]
        checkpoint.attach(model, record, [*model.weights, *optimizers, *extra])
        last.append(checkpoint)
    for number, phase in enumerate(phases):
        if number >= len(record.phases):
            record.begin_phase(model, phase.label, phase.epochs)
        if number == len(record.phases) - 1:
            bar = [Progress(phase.label)] if verbose and is_chief(model.distribute_strategy) else []
            phase.loop.run(record.until, [*phase.first, *callbacks, *last, *bar])
    record.restore_best(model)
    return record.summary() | {"seconds": time.perf_counter() - start}
