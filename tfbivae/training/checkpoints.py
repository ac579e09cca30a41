"""The whole state of a run, saved now and then so that a killed run can go on."""

import os
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import keras
import numpy as np
from scipy import sparse

from tfbivae import storage
from tfbivae.errors import ModelError
from tfbivae.models.bivae import BiVAE
from tfbivae.training.distribution import is_chief, mean_over_workers
from tfbivae.training.fingerprint import checksum, differences
from tfbivae.training.record import Record

_WORK_PER_SAVE = 20  # so that saving takes at most a twentieth of the time


class Checkpoint(keras.callbacks.Callback):
    """Saves after an epoch, at most once in `seconds`. Only the chief writes."""

    def __init__(self, folder: str | os.PathLike[str], resume: bool, seconds: float = 5) -> None:
        super().__init__()
        self.folder, self.resume, self.seconds = Path(folder).expanduser(), resume, seconds
        storage.check_destination(folder)
        if self._exists() and "run" not in storage.read(folder)[0]:
            raise ModelError(f"{folder}: this is a model, not a checkpoint. Move it away.")

    def attach(
        self,
        model: BiVAE,
        validation: sparse.csr_array | None,
        record: Record,
        variables: Sequence[keras.Variable],
    ) -> None:
        """Follow this state from now on; when resuming, first fill it from the folder."""
        self.record, self.variables, self.run = record, variables, _fingerprint(model, validation)
        self.writes = is_chief(model.distribute_strategy)
        if self.resume and self._exists():
            self._load()
        if mean_over_workers(model.distribute_strategy, record.epochs) != record.epochs:
            raise ModelError(f"{self.folder}: workers see different checkpoints. Share the folder.")
        self.due = time.monotonic() + self.seconds

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        start = time.monotonic()
        if not self.writes or start < self.due or self.model.stop_training:
            return
        arrays = {f"now.{n}": variable for n, variable in enumerate(self.variables)}
        arrays |= {f"best.{n}": array for n, array in enumerate(self.record.best_weights)}
        state = {name: getattr(self.record, name) for name in Record.STATE}
        storage.write(self.folder, {"run": self.run, "record": state}, arrays)
        end = time.monotonic()
        self.due = end + (self.seconds and max(self.seconds, _WORK_PER_SAVE * (end - start)))

    def _exists(self) -> bool:
        return (self.folder / storage.MANIFEST).exists()

    def _load(self) -> None:
        content, arrays = storage.read(self.folder, verify=True)
        if changed := differences(content["run"], self.run):
            raise ModelError(
                f"{self.folder}: the interrupted run had different {', '.join(changed[:3])}. "
                "Repeat its command, or leave out --resume to start again."
            )
        for number, variable in enumerate(self.variables):
            variable.assign(arrays[f"now.{number}"])
        for name, value in content["record"].items():
            setattr(self.record, name, value)
        self.record.best_weights = [np.array(a) for n, a in arrays.items() if n.startswith("best.")]


def _fingerprint(model: BiVAE, validation: sparse.csr_array | None) -> dict[str, Any]:
    """What two runs must share for one to continue the other."""
    return {
        "data": checksum(model.data.matrix, model.held_out),
        **model.settings.as_dict(),
        "validation data": checksum(validation),
        "side information or layers": [tuple(weight.shape) for weight in model.weights],
    }
