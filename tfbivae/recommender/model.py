"""The trained thing."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from tfbivae import storage
from tfbivae.data.interactions import Interactions
from tfbivae.errors import InputError
from tfbivae.evaluation.scorer import Popularity
from tfbivae.evaluation.vectors import Directions, Vectors
from tfbivae.models.fold_in import FoldIn
from tfbivae.recommender import explaining, queries, saving
from tfbivae.recommender.lists import Candidates, ListOptions, tables
from tfbivae.recommender.titles import as_titles, with_titles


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
        names, matrix = queries.histories(history, self.seen)
        return self._from_histories(names, matrix, k, ListOptions(**options))

    def users_for(self, items: Any = None, k: int = 10, **options: Any) -> pd.DataFrame:
        """The users most likely to take each item: columns item, user, rank, score, source."""
        chosen = ListOptions(**options)
        hide = self._hides_seen(chosen)
        seen = (lambda rows: self.seen.matrix[:, rows].T.tocsr()) if hide else None
        asking = queries.by_id("item", items, self.seen.items, self.items, seen)
        return _whole(tables(asking, self._candidates("user"), k, chosen))

    def similar_items(self, items: Any = None, k: int = 10, **options: Any) -> pd.DataFrame:
        """The nearest items by cosine: columns item, similar_item, rank, score, source."""
        return self._similar("item", items, k, ListOptions(**options))

    def similar_users(self, users: Any = None, k: int = 10, **options: Any) -> pd.DataFrame:
        """The nearest users by cosine: columns user, similar_user, rank, score, source."""
        return self._similar("user", users, k, ListOptions(**options))

    def explain(
        self,
        user: Any = None,
        items: Any = None,
        k: int = 5,
        *,
        history: Any = None,
        titles: Any = None,
    ) -> pd.DataFrame:
        """The k items of a user's history, or of a bare one, that raise each of `items` most.

        Columns: item, because, rank, contribution (the fall in the item's score when `because` is
        taken out of the history). By default the top recommendation is explained. `titles` adds
        item_title, and title for `because`.
        """
        self.items.require_inner_product("explain")
        if (user is None) == (history is None):
            raise InputError("there must be one history to explain. Pass a user or a history.")
        if history is None:
            row = self.seen.matrix[explaining.positions(self.seen.users, user, "user")]
        else:
            row = queries.histories(history, self.seen)[1]
        if row.shape[0] != 1 or not row.nnz:
            raise InputError("an explanation needs one history with a known item. Pass another.")
        if items is None and history is None:
            items = self.recommend(user, 1)["item"]
        elif items is None:
            items = self._from_histories(pd.Index([""]), row, 1, ListOptions())["item"]
        table = explaining.reasons(self._encoder(), row, self._candidates("item"), items, k)
        if titles is None:
            return table
        titles = as_titles(titles)
        return with_titles(with_titles(table, "item", titles, "item_title"), "because", titles)

    def export(self, directory: str | os.PathLike[str], *, vectors: bool = False) -> Path:
        """Write the next version of a SavedModel under `directory`, and return its folder.

        With `vectors`, the vector tables are also written as Parquet.
        """
        from tfbivae.export import export

        self.items.require_inner_product("export")
        parts = self.seen, self.users, self.items, self.fold_in
        return export(directory, *parts, repeats=self.repeats, vectors=vectors)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to a folder, whole or not at all, in place of any model there."""
        storage.write(path, *saving.pack(self))

    def _hides_seen(self, options: ListOptions) -> bool:
        return not (self.repeats if options.keep_seen is None else options.keep_seen)

    def _candidates(self, side: str) -> Candidates:
        if side == "item":
            return Candidates(side, self.seen.items, self.items, lambda: self.popularity)
        return Candidates(side, self.seen.users, self.users, self.seen.user_degrees)

    def _similar(self, side: str, ids: Any, k: int, options: ListOptions) -> pd.DataFrame:
        among = self._candidates(side)
        asking = queries.by_id(
            side, ids, among.ids, among.vectors, partial(_one_hot, len(among.ids))
        )
        among = replace(among, prefix="similar_", vectors=Directions.of(among.vectors))
        return _whole(tables(asking, among, k, options))

    def _from_histories(
        self, names: pd.Index, matrix: sparse.csr_array, k: int, options: ListOptions
    ) -> pd.DataFrame:
        asking = queries.by_history(names, matrix, self._encoder(), self._hides_seen(options))
        return _whole(tables(asking, self._candidates("item"), k, options))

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


def _one_hot(columns: int, positions: np.ndarray) -> sparse.csr_array:
    rows = len(positions)
    return sparse.csr_array((np.ones(rows), positions, np.arange(rows + 1)), (rows, columns))
