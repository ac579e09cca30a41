"""The protocol that every model answers, and the simplest model that answers it."""

from typing import Protocol, runtime_checkable

import numpy as np
from scipy import sparse

from tfbivae.data.interactions import Interactions


@runtime_checkable
class Scorer(Protocol):
    """A model that scores every item for the users it was trained on."""

    @property
    def seen(self) -> Interactions:
        """The model's ids and training entries."""

    def scores(self, user_rows: np.ndarray) -> np.ndarray:
        """A new float32 array [rows, items] that the caller may overwrite. Thread-safe."""


@runtime_checkable
class HistoryScorer(Scorer, Protocol):
    """A model that also scores people it was not trained on."""

    def history_scores(self, histories: sparse.csr_array) -> np.ndarray:
        """As `scores`, for the rows of a [rows, items] matrix of interactions."""


class Popularity:
    """Scores an item by its number of users."""

    def __init__(self, seen: Interactions) -> None:
        self.seen = seen
        self.counts = seen.item_degrees().astype(np.float32)

    def scores(self, user_rows: np.ndarray) -> np.ndarray:
        return np.tile(self.counts, (len(user_rows), 1))

    def history_scores(self, histories: sparse.csr_array) -> np.ndarray:
        return self.scores(np.arange(histories.shape[0]))
