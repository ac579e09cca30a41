"""The trained thing."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from tfbivae import storage
from tfbivae.data.interactions import Interactions
from tfbivae.errors import InputError
from tfbivae.evaluation.scorer import Popularity
from tfbivae.evaluation.vectors import Vectors
from tfbivae.models.fold_in import FoldIn
from tfbivae.recommender import queries, saving
from tfbivae.recommender.lists import Candidates, ListOptions, tables


@dataclass(eq=False, repr=False)
class Recommender:
    """Ids, vector tables, seen items and the encoder for new histories.

    A user's score for an item is the logit `users.values[u] @ items.values[i] + items.bias[i]`.
    Methods that return lists take the fields of `ListOptions` as keywords.
    """

    seen: Interactions
    users: Vectors
    items: Vectors
    fold_in: FoldIn | None = None
    settings: dict[str, Any] = field(default_factory=dict)
    record: dict[str, Any] = field(default_factory=dict)
    """What training measured, as JSON."""
    weights: dict[str, np.ndarray] = field(default_factory=dict)
    """What training needs in order to go on."""

    def __repr__(self) -> str:
        (users, items), dimensions = self.seen.matrix.shape, self.items.values.shape[1]
        return f"<Recommender: {users:,} users, {items:,} items, {dimensions} dimensions>"

    @property
    def repeats(self) -> bool:
        """Whether lists and evaluation include items that the user already has."""
        return bool(self.settings.get("repeats", False))

    @cached_property
    def popularity(self) -> np.ndarray:
        """Each item's number of users: the scores of a list whose source is `popular`."""
        return Popularity(self.seen).counts

    def scores(self, user_rows: np.ndarray) -> np.ndarray:
        """Every item's score for the users at these positions, shape [rows, items]."""
        return self.items.scores(self.users.values[user_rows])

    def history_scores(self, histories: sparse.csr_array) -> np.ndarray:
        """Every item's score for the rows of a [rows, items] matrix of interactions."""
        scores = self.items.scores(self._encoder()(histories)[0])
        scores[np.diff(histories.indptr) == 0] = self.popularity
        return scores

    def recommend(self, users: Any = None, k: int = 10, **options: Any) -> pd.DataFrame:
        """The best items for one user, many, or all: columns user, item, rank, score, source.

        An unknown user gets the most popular items, with source `popular`.
        """
        return _whole(self.recommend_in_batches(users, k, **options))

    def recommend_in_batches(
        self, users: Any = None, k: int = 10, **options: Any
    ) -> Iterator[pd.DataFrame]:
        """`recommend`, as a stream of tables that each take little memory."""
        chosen = ListOptions(**options)
        seen = (lambda rows: self.seen.matrix[rows]) if self._hides_seen(chosen) else None
        asking = queries.by_id("user", users, self.seen.users, self.users, seen)
        return tables(asking, self._candidates("item"), k, chosen)

    def recommend_from_history(self, history: Any, k: int = 10, **options: Any) -> pd.DataFrame:
        """The best items for someone who was not trained on, given the items they have.

        `history` is a list of item ids; for many people, a dict of such lists or `Interactions`.
        Unknown items are ignored with a warning. With none left, the source is `popular`.
        """
        chosen = ListOptions(**options)
        names, matrix = queries.histories(history, self.seen)
        asking = queries.by_history(names, matrix, self._encoder(), self._hides_seen(chosen))
        return _whole(tables(asking, self._candidates("item"), k, chosen))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to a folder, whole or not at all, in place of any model there."""
        storage.write(path, *saving.pack(self))

    def _hides_seen(self, options: ListOptions) -> bool:
        return not (self.repeats if options.keep_seen is None else options.keep_seen)

    def _candidates(self, side: str) -> Candidates:
        if side == "item":
            return Candidates(side, self.seen.items, self.items, lambda: self.popularity)
        return Candidates(side, self.seen.users, self.users, self.seen.user_degrees)

    def _encoder(self) -> FoldIn:
        if self.fold_in is None:
            raise InputError("this model has no user encoder to read a history. Train with one.")
        return self.fold_in


def load(path: str | os.PathLike[str], verify: bool = False) -> Recommender:
    """Open a saved model. Its tables stay on disk until they are used.

    Arrays up to 16 MB are always compared with their checksums; `verify` compares all of them.
    """
    content, arrays = storage.read(path, verify)
    with storage.reporting_damage(path):
        model = Recommender(**saving.unpack(content, arrays))
        model.popularity = arrays["popularity.counts"]
    return model


def _whole(parts: Iterator[pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(parts, ignore_index=True)
