"""Held-out NDCG during training, and the epoch that did best on it."""

from typing import Any

import keras
import numpy as np
from scipy import sparse

from tfbivae.evaluation import ndcg
from tfbivae.models.bivae import BiVAE
from tfbivae.training.freezing import vectors

_MOST_USERS = 5000  # enough to tell two epochs apart, since both are scored on the same users
_LEAST_USERS = 1000
_MOST_CELLS = 2e8


class Validation(keras.callbacks.Callback):
    """Adds `val_ndcg` to the logs. List it before the callbacks that monitor it."""

    def __init__(self, held_out: sparse.csr_array) -> None:
        """`held_out` is [users, items], in the positions of the model's data."""
        super().__init__()
        self.held_out = held_out
        users = np.flatnonzero(np.diff(held_out.indptr))
        size = int(np.clip(_MOST_CELLS / held_out.shape[1], _LEAST_USERS, _MOST_USERS))
        self.users = np.sort(np.random.default_rng(0).permutation(users)[:size])

    def score(self, model: BiVAE) -> float:
        """NDCG at `validation_k`, with seen items left out unless repeats are wanted."""
        users, items = vectors(model)
        seen = None if model.settings.repeats else model.seen.matrix
        return ndcg(
            lambda rows: items.scores(users.values[rows]),
            self.held_out,
            seen,
            model.settings.validation_k,
            self.users,
        )

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        logs["val_ndcg"] = self.score(self.model)


class Record(keras.callbacks.Callback):
    """Keeps the logs of every epoch, and stops when `val_ndcg` has stalled.

    Keras's `EarlyStopping` forgets its best epoch at the start of each run, so it could not be
    carried through a checkpoint or from one phase of training to the next.
    """

    def __init__(self) -> None:
        super().__init__()
        self.history: dict[str, list[float]] = {}
        self.best_epoch, self.best_score = 0, -1.0  # epochs count from 1
        self.best_weights: list[np.ndarray] = []

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        for name, value in logs.items():
            self.history.setdefault(name, []).append(float(value))
        if "val_ndcg" not in logs:
            return
        if logs["val_ndcg"] > self.best_score:
            self.best_epoch, self.best_score = epoch + 1, logs["val_ndcg"]
            self.best_weights.clear()  # first, so that two copies never exist at once
            self.best_weights = self.model.get_weights()
        elif epoch + 1 - self.best_epoch >= self.model.settings.patience:
            self.model.stop_training = True

    def restore_best(self) -> None:
        """Put the best epoch's weights back into the model."""
        if self.best_weights:
            self.model.set_weights(self.best_weights)
            self.best_weights = []
