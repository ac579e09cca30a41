"""Which rows of a test set count, what the lists leave out, and the metrics that follow."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from tfbivae.data.interactions import Interactions
from tfbivae.data.reading import read_like
from tfbivae.errors import InputError
from tfbivae.evaluation.metrics import METRICS, judged_lists, per_user
from tfbivae.evaluation.ranking import ScoreFunction, cells, checked_k
from tfbivae.evaluation.report import Report
from tfbivae.evaluation.scorer import HistoryScorer, Popularity, Scorer

DEFAULT_K = (10, 50)


def evaluate(
    model: Scorer,
    test: Any,
    k: int | Iterable[int] = DEFAULT_K,
    *,
    exclude: Any = None,
    keep_seen: bool | None = None,
    repeats: bool | None = None,
    history: Any = None,
    known_only: bool = False,
    popularity: bool = True,
) -> Report:
    """Rank the whole catalogue for each user of `test`, and measure the lists at each k.

    `test`, `exclude` and `history` are `Interactions`, or tables that are read by the rules of the
    model's training data. The rows of `exclude` (a validation set) count as seen. `keep_seen`
    leaves seen items in the lists; by default it follows `repeats`, which makes them count as hits
    and is by default the model's own. With `history`, users are scored by fold-in from those rows.
    Test rows whose user or item the model lacks are misses, unless `known_only` leaves them out.
    """
    cutoffs = sorted({checked_k(one, 1) for one in (k if isinstance(k, Iterable) else [k])})
    if not cutoffs:
        raise InputError("k is empty. Pass a list length, or several.")
    seen = model.seen
    test, exclude, history = (_read_like(source, seen) for source in (test, exclude, history))
    repeats = getattr(model, "repeats", False) if repeats is None else repeats
    keep_seen = repeats if keep_seen is None else keep_seen

    # From here on, rows are the test set's users and columns are the model's items.
    test = test.compact()
    owned = seen.aligned(test.users, seen.items)
    if history is None:
        positions = seen.users.get_indexer(test.users)
        known = positions >= 0
        score: ScoreFunction = lambda rows: model.scores(positions[rows])  # noqa: E731
    elif isinstance(model, HistoryScorer):
        owned = histories = _combined(owned, history, test.users, seen)
        known = test.users.isin(history.users) | test.users.isin(seen.users)
        score = lambda rows: model.history_scores(histories[rows])  # noqa: E731
    else:
        raise InputError(f"{type(model).__name__} cannot score a history. Leave out --history.")
    if exclude is not None:
        owned = _combined(owned, exclude, test.users, seen)

    item_positions = seen.items.get_indexer(test.items)
    user, item = test.rows(), item_positions[test.matrix.indices]
    reachable = known[user] & (item >= 0)
    overlap = reachable & np.isin(user * np.int64(len(seen.items)) + item, cells(owned))
    counted = ~overlap | (repeats and keep_seen)
    if known_only:
        counted &= reachable
    if not (counted & reachable).any():
        raise InputError(_nothing_to_score(test, int(overlap.sum())))
    held_out = test.select(counted & reachable).aligned(test.users, seen.items)
    relevant = np.bincount(user[counted], minlength=len(test.users))
    rows = np.flatnonzero(known & (relevant > 0))

    def measure(score: ScoreFunction) -> tuple[dict[str, float], pd.DataFrame]:
        excluded = None if keep_seen else owned
        values, coverage = _measure(score, held_out, relevant, excluded, cutoffs, rows)
        table = pd.DataFrame(values, index=test.users.rename("user"))[relevant > 0]
        return {name: float(mean) for name, mean in table.mean().items()} | coverage, table

    metrics, table = measure(score)
    return Report(
        protocol=_protocol(keep_seen, repeats, history is not None, known_only),
        k=tuple(cutoffs),
        metrics=metrics,
        popularity=measure(Popularity(seen).scores)[0] if popularity else {},
        per_user=table,
        counts={
            "test_rows": len(test),
            "scored_rows": int(counted.sum()),
            "scored_users": len(table),
            "overlapping_rows": int(overlap.sum()),
            "unknown_rows": int((~reachable).sum()),
            "unknown_users": int((~known).sum()),
            "unknown_items": int((item_positions < 0).sum()),
        },
    )


def _measure(
    score: ScoreFunction,
    held_out: sparse.csr_array,
    relevant: np.ndarray,
    excluded: sparse.csr_array | None,
    cutoffs: list[int],
    rows: np.ndarray,
) -> tuple[dict[str, np.ndarray], dict[str, float]]:
    """Every user's metrics, zero outside `rows`, and the catalogue's coverage, from one ranking."""
    users, items = held_out.shape
    values = {f"{name}@{k}": np.zeros(users) for k in cutoffs for name in METRICS}
    listed = {k: np.zeros(items + 1, bool) for k in cutoffs}  # the extra place takes the -1s
    for batch, positions, hits in judged_lists(score, held_out, excluded, cutoffs[-1], rows):
        for k in cutoffs:
            listed[k][positions[:, :k]] = True
            for name, value in per_user(hits, relevant[batch], k).items():
                values[f"{name}@{k}"][batch] = value
    return values, {f"coverage@{k}": float(listed[k][:-1].mean()) for k in cutoffs}


def _read_like(source: Any, seen: Interactions) -> Any:
    return None if source is None else read_like(source, seen.options)


def _combined(
    owned: sparse.csr_array, more: Interactions, users: pd.Index, seen: Interactions
) -> sparse.csr_array:
    total = owned + more.aligned(users, seen.items)
    return total if seen.options.counts else total.sign()


def _protocol(keep_seen: bool, repeats: bool, fold_in: bool, known_only: bool) -> str:
    if not keep_seen:
        lists = "seen items left out"
    elif repeats:
        lists = "seen items kept, and repeats count as hits"
    else:
        lists = "seen items kept, as in the BiVAE paper"
    users = "; held-out users scored by fold-in" if fold_in else ""
    unknown = "are left out" if known_only else "count as misses"
    return f"full ranking; {lists}{users}; unknown users and items {unknown}"


def _nothing_to_score(test: Interactions, overlap: int) -> str:
    if overlap:
        return (
            f"{test.summary.source}: the model has seen every test row that it could score. "
            "Make the test set with `tfbivae split`, and train on the training part alone."
        )
    return (
        f"{test.summary.source}: no row has both a user and an item that the model knows. "
        "Check --user-column and --item-column; for held-out users, pass --history."
    )
