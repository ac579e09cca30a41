"""Held-out NDCG during training."""

from typing import Any

import keras
import numpy as np
import tensorflow as tf
from scipy import sparse

from tfbivae.evaluation import ndcg
from tfbivae.models.bivae import BiVAE
from tfbivae.training.distribution import mean_over_workers
from tfbivae.training.freezing import item_vectors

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
        users, items = tf.gather(model.users.means, self.users).numpy(), item_vectors(model)
        seen = None if model.settings.repeats else model.seen.matrix
        return ndcg(
            lambda rows: items.scores(users[np.searchsorted(self.users, rows)]),
            self.held_out,
            seen,
            model.settings.validation_k,
            self.users,
        )

    def agreed_score(self, model: BiVAE) -> float:
        """`score`, alike on all workers even if their arithmetic differs in the last digit."""
        return mean_over_workers(model.distribute_strategy, self.score(model))

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        logs["val_ndcg"] = self.agreed_score(self.model)
