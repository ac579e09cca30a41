"""What an export holds, as plain arrays."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from tfbivae.data.interactions import Interactions
from tfbivae.evaluation.vectors import Vectors
from tfbivae.models.fold_in import FoldIn


@dataclass(frozen=True)
class Tables:
    """A user's score for an item is `user_vectors[u] @ item_vectors[i] + item_bias[i]`."""

    user_ids: list[str]
    item_ids: list[str]
    user_vectors: np.ndarray
    item_vectors: np.ndarray
    item_bias: np.ndarray
    popularity: np.ndarray  # [items]: the score for someone unknown
    seen_starts: np.ndarray  # [users + 1]: each user's part of `seen_items`
    seen_items: np.ndarray
    fold_in: FoldIn | None
    counts: bool  # whether an item listed twice in a history weighs twice
    repeats: bool  # whether a list may hold what its user already has
    saved_head: str | None = None  # a SavedModel that stands in for `fold_in.head`

    @classmethod
    def of(
        cls,
        seen: Interactions,
        users: Vectors,
        items: Vectors,
        fold_in: FoldIn | None,
        repeats: bool,
    ) -> Self:
        return cls(
            user_ids=seen.users.tolist(),
            item_ids=seen.items.tolist(),
            user_vectors=users.values,
            item_vectors=items.values,
            item_bias=items.bias,
            popularity=seen.item_degrees().astype(np.float32),
            seen_starts=seen.matrix.indptr,
            seen_items=seen.matrix.indices,
            fold_in=fold_in,
            counts=seen.options.counts,
            repeats=repeats,
        )

    def is_finite(self) -> bool:
        arrays = [self.user_vectors, self.item_vectors, self.item_bias]
        if self.fold_in is not None:
            arrays += [self.fold_in.table, *self.fold_in.weights.values()]
        return all(np.isfinite(array).all() for array in arrays)

    def write_vectors(self, folder: Path) -> None:
        """users.parquet and items.parquet, whose inner products are the scores, bias included."""
        import pyarrow as pa
        from pyarrow import parquet

        folder.mkdir()
        for name, ids, values, last in (
            ("users", self.user_ids, self.user_vectors, np.ones(len(self.user_ids))),
            ("items", self.item_ids, self.item_vectors, self.item_bias),
        ):
            vectors = np.concatenate([values, last[:, None]], axis=1, dtype=np.float32)
            column = pa.FixedSizeListArray.from_arrays(vectors.ravel(), vectors.shape[1])
            table = pa.table({"id": ids, "vector": column})
            parquet.write_table(table, folder / f"{name}.parquet")
