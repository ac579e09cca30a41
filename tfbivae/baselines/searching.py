"""The one search that every model gets: settings and epochs, chosen on validation NDCG."""

import itertools
import math
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from tfbivae.data.interactions import Interactions
from tfbivae.errors import DivergedError, InputError
from tfbivae.evaluation import Scorer, ndcg

_PATIENCE = 5  # stages without a better score, after which a fit stops
_MOST_USERS = 10_000  # enough to tell two settings apart, since both are scored on the same users

Stages = Iterator[tuple[int, Scorer]]
"""A fit as it goes: the epochs so far, and a model that further training leaves unchanged."""


@dataclass(frozen=True)
class Task:
    """What to learn from, and what to be judged by."""

    train: Interactions
    validation: Interactions | None = None
    k: int = 50
    keep_seen: bool = False
    seed: int = 0

    def judge(self, model: Scorer) -> float:
        """NDCG@k on the validation entries. The model's ids must begin with those of `train`."""
        held_out, users = self._held_out
        excluded = None if self.keep_seen else self.train.matrix
        items = len(self.train.items)
        return ndcg(lambda rows: model.scores(rows)[:, :items], held_out, excluded, self.k, users)

    @cached_property
    def _held_out(self) -> tuple[sparse.csr_array, np.ndarray]:
        assert self.validation is not None
        matrix = self.validation.aligned(self.train.users, self.train.items)
        if not self.keep_seen:
            matrix = matrix - matrix.multiply(self.train.matrix > 0)
        if not matrix.nnz:
            raise InputError(
                f"{self.validation.summary.source}: settings cannot be chosen on it, as training "
                "either has or cannot reach each of its rows. Use more data, or another split."
            )
        users = np.random.default_rng(0).permutation(np.flatnonzero(np.diff(matrix.indptr)))
        return matrix, np.sort(users[:_MOST_USERS])


class Range(NamedTuple):
    """The values that a setting may take, in order, and the one to try first."""

    values: tuple[float, ...]
    start: float

    @classmethod
    def doubling(cls, low: float, high: float, start: float) -> Self:
        """`start` times each power of two, from `low` to `high`."""
        powers = range(math.ceil(math.log2(low / start)), math.floor(math.log2(high / start)) + 1)
        return cls(tuple(start * 2**power for power in powers), start)


@dataclass(frozen=True)
class Method:
    """A kind of model, and the ranges to search for it."""

    prepare: Callable[[Task], Callable[..., Stages]]
    """Quickly refuses a task that it cannot do, or gives the function from settings to a fit.
    That function may keep what fits share, such as a compiled program."""
    ranges: Mapping[str, Range] = field(default_factory=dict)

    def fixing(self, **settings: float) -> Self:
        """The same method, with some of its ranges narrowed to one value."""
        for name, value in settings.items():
            if name not in self.ranges:
                known = ", ".join(self.ranges) or "none"
                raise InputError(f"This model has no setting {name!r}. Its settings: {known}.")
            if not (0 < value < math.inf or value in self.ranges[name].values):
                raise InputError(f"Setting {name!r} must be a number above 0, not {value!r}.")
        fixed = {name: Range((value,), value) for name, value in settings.items()}
        return replace(self, ranges={**self.ranges, **fixed})


@dataclass(frozen=True)
class Factors:
    """A trained model whose scores are inner products."""

    seen: Interactions
    users: np.ndarray
    items: np.ndarray

    def scores(self, user_rows: np.ndarray) -> np.ndarray:
        return self.users[user_rows] @ self.items.T


@dataclass(frozen=True)
class Searched:
    """The best model of a search, and the way to it."""

    model: Scorer
    settings: dict[str, Any]
    trials: list[dict[str, Any]]
    """For each fit: its settings, best epochs, validation NDCG (NaN if it diverged) and seconds."""
    seconds: float
    finished: bool
    """False if the limit on trials ended the search while there were steps left to try."""


def search(method: Method, task: Task, trials: int | None = None) -> Searched:
    """Climb from the ranges' starts until no step is better, or `trials` fits have run.

    Without validation data there is one fit, with the starting settings and every epoch.
    """
    if trials is not None and trials < 1:
        raise InputError(f"--trials must be 1 or more, not {trials}.")
    start = time.perf_counter()
    train, ranges = method.prepare(task), method.ranges.values()
    here = tuple(one.values.index(one.start) for one in ranges)
    steps = _steps(len(here)) if task.validation is not None else []
    tried: dict[tuple[int, ...], dict[str, Any]] = {}
    best, best_score, chosen = None, -math.inf, {}

    def untried() -> Iterator[tuple[tuple[int, ...], tuple[int, ...]]]:
        for step in [(0,) * len(here), *steps]:
            point = tuple(at + by for at, by in zip(here, step, strict=True))
            inside = all(0 <= at < len(one.values) for at, one in zip(point, ranges, strict=True))
            if inside and point not in tried:
                yield step, point

    while (move := next(untried(), None)) and len(tried) != trials:
        (step, point), began = move, time.perf_counter()
        values = (one.values[at] for at, one in zip(point, ranges, strict=True))
        settings = dict(zip(method.ranges, values, strict=True))
        model, epochs, score = _best_stage(train(**settings), task)
        settings |= {"epochs": epochs} if epochs else {}
        tried[point] = settings | {"val_ndcg": score, "seconds": time.perf_counter() - began}
        if model is not None and (best is None or score > best_score):
            best, best_score, chosen, here = model, score, settings, point
            steps.sort(key=step.__ne__)  # what worked is tried again first
        elif step in steps:
            steps.append(steps.pop(steps.index(step)))
        del model  # or three would be alive during the next fit
    if best is None:
        raise DivergedError("Every fit diverged. Allow more --trials, or lower the learning rate.")
    return Searched(best, chosen, list(tried.values()), time.perf_counter() - start, move is None)


def _steps(axes: int) -> list[tuple[int, ...]]:
    """Up and down each axis; then along two neighbouring axes at once, to follow a ridge."""
    groups = [(axis,) for axis in range(axes)] + list(itertools.pairwise(range(axes)))
    return [
        tuple(sign * (axis in group) for axis in range(axes))
        for group in groups
        for sign in (1, -1)
    ]


def _best_stage(stages: Stages, task: Task) -> tuple[Scorer | None, int, float]:
    """The model, epochs and score of a fit's best stage. Divergence only ends the fit."""
    best: tuple[Scorer | None, int, float] = None, 0, math.nan
    stalled = 0
    try:
        for epochs, model in stages:
            score = math.nan if task.validation is None else task.judge(model)
            if not score <= best[2]:
                best, stalled = (model, epochs, score), 0
            elif (stalled := stalled + 1) == _PATIENCE:
                break
    except DivergedError:
        pass
    return best
