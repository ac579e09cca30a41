"""Where a run stands: its logs, its phases, and its best epoch."""

from typing import Any

import keras
import numpy as np


class Record(keras.callbacks.Callback):
    """Keeps the logs of every epoch, and stops a phase when `val_ndcg` has stalled.

    Keras's `EarlyStopping` forgets its best epoch at the start of each run, so it could not be
    carried through a checkpoint or from one phase to the next.
    """

    STATE = ("history", "phases", "until", "best_epoch", "best_score")

    def __init__(self) -> None:
        super().__init__()
        self.history: dict[str, list[float | None]] = {}  # None where an epoch did not log a name
        self.phases: list[dict[str, Any]] = []
        self.until = 0  # the model's epoch at which this phase ends
        self.best_epoch, self.best_score = 0, -1.0  # a place in the history, from 1
        self.best_weights: list[np.ndarray] = []

    @property
    def epochs(self) -> int:
        """How many epochs have run, in all phases."""
        return len(self.history.get("loss", ()))

    def begin_phase(self, model: keras.Model, label: str, epochs: int) -> None:
        """Go back to the best weights, and plan `epochs` more."""
        self.restore_best(model)
        self.phases.append({"label": label, "after": self.epochs})
        self.until = int(model.epoch.numpy()) + epochs

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        earlier = self.epochs
        for name in dict.fromkeys([*self.history, *logs]):
            value = float(logs[name]) if name in logs else None
            self.history.setdefault(name, [None] * earlier).append(value)
        if "val_ndcg" not in logs:
            return
        stalled = self.epochs - max(self.best_epoch, self.phases[-1]["after"])
        if logs["val_ndcg"] > self.best_score:
            self.best_epoch, self.best_score = self.epochs, logs["val_ndcg"]
            self.best_weights = []  # first, so that two copies never exist at once
            self.best_weights = self.model.get_weights()
        elif stalled >= self.model.settings.patience:
            self.model.stop_training = True

    def restore_best(self, model: keras.Model) -> None:
        """Put the best epoch's weights back into the model."""
        if self.best_weights:
            model.set_weights(self.best_weights)

    def summary(self) -> dict[str, Any]:
        """The run as JSON."""
        summary: dict[str, Any] = {"history": self.history, "phases": self.phases}
        if self.best_epoch:
            summary["best_epoch"] = self.best_epoch
        if self.best_score >= 0:  # the weights that a run started from have a score and no epoch
            summary["val_ndcg"] = self.best_score
        return summary
