"""A whole training run: learn, keep the best epoch, then learn from what was held out."""

import sys
import time
import warnings
from collections.abc import Sequence
from typing import Any

import keras
from scipy import sparse

from tfbivae.errors import DivergedError
from tfbivae.training import ract
from tfbivae.training.calibrating import Calibrating
from tfbivae.training.checkpoints import Checkpoint
from tfbivae.training.distribution import is_chief
from tfbivae.training.loop import Loop, Phase
from tfbivae.training.progress import Progress
from tfbivae.training.record import Record
from tfbivae.training.validation import Validation

_UNJUDGED = (
    "No rows can be held out to check that RaCT helps, so its last epoch is kept. "
    "Pass --validation with rows that the model has not seen."
)
_DIVERGED = (
    "RaCT diverged, so the best epoch before that is kept. "
    "Lower the settings ract_rate and ract_table_rate."
)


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
        phases += ract.phases(loop, judges)
        if judges:  # the weights that the run starts from, a saved model's, compete too
            record.best_score = judges[0].agreed_score(model)
            record.best_weights = model.get_weights()
        elif verbose:
            print(_UNJUDGED, file=sys.stderr)

    last: list[keras.callbacks.Callback] = [record]
    if checkpoint:
        blocks = dict.fromkeys(block for phase in phases for block in phase.loop.blocks)
        optimizers = [variable for block in blocks for variable in block.optimizer_variables]
        extra = [variable for phase in phases for variable in phase.variables]
        checkpoint.attach(model, validation, record, [*model.weights, *optimizers, *extra])
        last.append(checkpoint)

    def run(number: int, phase: Phase) -> None:
        if number >= len(record.phases):
            record.begin_phase(model, phase.label, phase.epochs)
        if number == len(record.phases) - 1:  # a resumed run skips the phases that it finished
            bar = [Progress(phase.label)] if verbose and is_chief(model.distribute_strategy) else []
            try:
                phase.loop.run(record.until, [*phase.first, *callbacks, *last, *bar])
            finally:  # a bar that is left open would be drawn again below the error
                for progress in bar:
                    progress.close()

    run(0, phases[0])
    for number, phase in enumerate(phases[1:], 1):
        try:
            run(number, phase)
        except DivergedError:
            if not record.best_weights:
                raise
            record.phases[-1]["diverged"] = True
            warnings.warn(_DIVERGED, stacklevel=2)
    if model.held_out is not None:

        def reveal(logs: Any) -> None:
            record.best_weights = []  # nothing is left to judge by, so the last epoch is kept
            resumed = bool(model.revealed.numpy())
            model.reveal()
            if not resumed:
                model.encode()

        latest = record.phases[len(phases) - 1]  # RaCT goes on only if it holds the best epoch
        won = record.best_epoch > latest["after"] and "diverged" not in latest
        first = [keras.callbacks.LambdaCallback(on_train_begin=reveal)]
        winner = phases[-1].loop if won else loop
        run(len(phases), Phase("With every row", winner, model.settings.final_epochs, first))
    record.restore_best(model)
    summary = record.summary() | (ract.coach_of(loop).summary() if model.settings.ract else {})
    return summary | {"seconds": time.perf_counter() - start}
