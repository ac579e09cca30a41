"""Held-out NDCG during training."""

from typing import Any

import keras
import numpy as np
import tensorflow as tf
from scipy import sparse

from tfbivae.evaluation.metrics import ideal_dcg, judged_lists, ndcg
from tfbivae.evaluation.ranking import ScoreFunction
from tfbivae.evaluation.sampling import sample
from tfbivae.evaluation.vectors import Vectors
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
        self.users = users[sample(len(users), size)]

    def score(self, model: BiVAE) -> float:
        """NDCG at `validation_k`, with seen items left out unless repeats are wanted."""
        task = self._task(model, item_vectors(model))
        return ndcg(*task, model.settings.validation_k, self.users)

    def agreed_score(self, model: BiVAE) -> float:
        """`score`, alike on all workers even if their arithmetic differs in the last digit."""
        return mean_over_workers(model.distribute_strategy, self.score(model))

    def candidates(
        self, model: BiVAE, items: Vectors, k: int
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For the users whose top k hold a hit: their vectors, lists, and each place's gain.

        A gain is what the item would add to the user's NDCG if it came first.
        """
        batches = judged_lists(*self._task(model, items), k, self.users)
        users, positions, hits = map(np.concatenate, zip(*batches, strict=True))
        users, positions, hits = (part[hits.any(1)] for part in (users, positions, hits))
        ideal = ideal_dcg(np.diff(self.held_out.indptr)[users], model.settings.validation_k)
        return tf.gather(model.users.means, users).numpy(), positions, hits / ideal[:, None]

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        logs["val_ndcg"] = self.agreed_score(self.model)

    def _task(
        self, model: BiVAE, items: Vectors
    ) -> tuple[ScoreFunction, sparse.csr_array, sparse.csr_array | None]:
        """How to score, what to find, and what to leave out."""
        users = tf.gather(model.users.means, self.users).numpy()
        seen = None if model.settings.repeats else model.seen.matrix
        return lambda at: items.scores(users[np.searchsorted(self.users, at)]), self.held_out, seen
