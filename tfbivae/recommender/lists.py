"""From query vectors to a table of lists. Users and items take either role."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from tfbivae.data.ids import lookup, normalise, warn_of_unknown
from tfbivae.errors import InputError
from tfbivae.evaluation.ranking import batches, checked_k, rank
from tfbivae.evaluation.vectors import Vectors
from tfbivae.recommender.titles import as_titles, with_titles

_SPREAD_PAIRS = 4096  # pairs whose vectors are gathered at once


@dataclass(frozen=True)
class ListOptions:
    """The keyword options of every method that returns lists."""

    keep_seen: bool | None = None
    """List what the user already has. By default the model's `repeats` setting decides."""
    allow: Any = None
    """Ids: list only these."""
    deny: Any = None
    """Ids: never list these."""
    titles: Any = None
    """A file, DataFrame, Series or dict of titles by id, which adds the column `title`."""
    spread: bool = False
    """Add the column `spread`: the posterior standard deviation of each score."""
    explore: float = 0.0
    """Rank by a draw from the posterior, with its standard deviations multiplied by this."""
    seed: int | None = None
    """Makes that draw repeatable."""

    def __post_init__(self) -> None:
        if not 0 <= self.explore < math.inf:
            raise InputError(f"--explore must be 0 or more, not {self.explore!r}.")
        if self.seed is not None and self.seed < 0:
            raise InputError(f"--seed must be 0 or more, not {self.seed!r}.")


@dataclass(frozen=True)
class Queries:
    """Those who get a list each."""

    column: str
    ids: pd.Index
    known: np.ndarray  # bool [ids]; the others get the popular list
    posterior: Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]  # positions -> values, spread
    excluded: Callable[[np.ndarray], sparse.csr_array] | None  # positions -> their candidates
    source: str = "model"


@dataclass(frozen=True)
class Candidates:
    """What the lists are drawn from."""

    side: str
    ids: pd.Index
    vectors: Vectors
    popularity: Callable[[], np.ndarray]
    prefix: str = ""

    @property
    def column(self) -> str:
        return self.prefix + self.side


def tables(
    queries: Queries, candidates: Candidates, k: int, options: ListOptions
) -> Iterator[pd.DataFrame]:
    """The lists, in the order of the queries, as one or more tables of bounded size."""
    count, dimensions = candidates.vectors.values.shape
    k = min(checked_k(k), count)
    if options.spread or options.explore:
        candidates.vectors.require_inner_product("spread" if options.spread else "explore")
    barred = _barred(candidates.ids, options)
    titles = None if options.titles is None else as_titles(options.titles, candidates.side)
    random = np.random.default_rng(options.seed)

    def draw(values: np.ndarray, spread: np.ndarray) -> np.ndarray:
        if not options.explore:
            return values
        return values + options.explore * spread * random.standard_normal(values.shape, np.float32)

    vectors = candidates.vectors
    # For one query, a draw for each score is as good as one for the whole table, and far cheaper.
    alone = options.explore and len(queries.ids) == 1
    shared = vectors if alone else replace(vectors, values=draw(vectors.values, vectors.spread))

    def table(batch: np.ndarray) -> pd.DataFrame:
        known = queries.known[batch]
        values, spread = queries.posterior(batch)
        drawn, ranked = draw(values, spread), shared
        if alone:
            variances = vectors.spread**2 @ (drawn**2).reshape(vectors.spread.shape[1], -1).sum(1)
            ranked = replace(vectors, bias=draw(vectors.bias, np.sqrt(variances)))
        popularity = None if known.all() else candidates.popularity()

        def score(rows: np.ndarray) -> np.ndarray:
            scores = ranked.scores(drawn[rows])
            if popularity is not None:
                scores[~known[rows]] = popularity
            return scores

        excluded = None if queries.excluded is None else queries.excluded(batch)
        lists = rank(score, np.arange(len(batch)), count, k, excluded, barred, dimensions)
        filled = lists.positions >= 0
        row, place = np.nonzero(filled)
        listed = lists.positions[filled]
        columns = {
            queries.column: queries.ids.take(batch[row]),
            candidates.column: candidates.ids.take(listed),
            "rank": place + 1,
            "score": lists.scores[filled],
            "source": pd.Index(["popular", queries.source]).take(known[row].astype(np.intp)),
        }
        if options.spread:
            spreads = _score_spread(values, spread, row, vectors, listed)
            columns["spread"] = np.where(known[row], spreads, np.nan)
        frame = pd.DataFrame(columns)
        return frame if titles is None else with_titles(frame, candidates.column, titles)

    # A batch also holds its queries' vectors, at an eighth of a list entry's bytes per dimension.
    return map(table, batches(np.arange(len(queries.ids)), k + dimensions // 8))


def _barred(ids: pd.Index, options: ListOptions) -> np.ndarray | None:
    if options.allow is None and options.deny is None:
        return None
    barred = np.full(len(ids), options.allow is not None)
    for name, given in (("allow", options.allow), ("deny", options.deny)):
        if given is not None:
            given = normalise(given)
            positions = lookup(ids, given)
            warn_of_unknown(given[positions < 0], f"id(s) in the {name} list")
            barred[positions[positions >= 0]] = name == "deny"
    return barred


def _score_spread(
    values: np.ndarray, spread: np.ndarray, rows: np.ndarray, others: Vectors, listed: np.ndarray
) -> np.ndarray:
    """The exact standard deviation of a product of independent Gaussian vectors, shape [pairs]."""
    variance = np.empty(len(rows), np.float32)
    for start in range(0, len(rows), _SPREAD_PAIRS):
        pairs = slice(start, start + _SPREAD_PAIRS)
        a, a_spread = values[rows[pairs]] ** 2, spread[rows[pairs]] ** 2
        b, b_spread = others.values[listed[pairs]] ** 2, others.spread[listed[pairs]] ** 2
        variance[pairs] = (a * b_spread + a_spread * (b + b_spread)).sum(axis=1)
    return np.sqrt(variance)
