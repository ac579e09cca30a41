"""The one search that every model gets: settings and epochs, chosen on validation NDCG."""

import math
import numbers
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from tfbivae.baselines.climbing import Range, climb
from tfbivae.data.interactions import Interactions
from tfbivae.errors import DivergedError, InputError
from tfbivae.evaluation import Scorer, evaluate
from tfbivae.evaluation.sampling import sample_users

_PATIENCE = 5  # stages without a better score, after which a fit stops
_MOST_USERS = 10_000  # enough to tell two settings apart, since both are scored on the same users

Stages = Iterator[tuple[int, Scorer]]
"""A fit as it goes: the epochs so far, and a model that further training leaves unchanged."""


@dataclass(frozen=True)
class Task:
    """What to learn from, and what to be judged by."""

    train: Interactions
    validation: Interactions
    k: int = 50
    seed: int = 0
    keep_seen: bool = False
    repeats: bool = False

    def judge(self, model: Scorer) -> float:
        """NDCG@k on the validation rows whose user and item the model knows."""
        protocol = {"keep_seen": self.keep_seen, "repeats": self.repeats, "known_only": True}
        report = evaluate(model, self._judged, self.k, popularity=False, **protocol)
        return report[f"ndcg@{self.k}"]

    @cached_property
    def _judged(self) -> Interactions:
        return sample_users(self.validation, _MOST_USERS)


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
            kind, noun = (
                (numbers.Integral, "whole ") if name == "dimensions" else (numbers.Real, "")
            )
            allowed = isinstance(value, kind) and 0 < value < math.inf
            if not (allowed or value == self.ranges[name].values[0] == 0):
                raise InputError(f"Setting {name!r} must be a {noun}number above 0, not {value!r}.")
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


class _Stage(NamedTuple):
    score: float
    epochs: int
    model: Scorer


def search(
    train: Callable[..., Stages], ranges: Mapping[str, Range], task: Task, trials: int | None = None
) -> Searched:
    """Climb from the ranges' starts until no step is better, or `trials` fits have run.

    `train` is what a method's `prepare` gave for this task.
    """
    if trials is not None and trials < 1:
        raise InputError(f"--trials must be 1 or more, not {trials}.")
    start = time.perf_counter()
    tried: list[dict[str, Any]] = []
    best: _Stage | None = None
    chosen: dict[str, Any] = {}

    def score(settings: dict[str, float]) -> float:
        nonlocal best, chosen
        began, stage = time.perf_counter(), _best_stage(train(**settings), task)
        if stage and stage.epochs:
            settings["epochs"] = stage.epochs
        if stage and (best is None or stage.score > best.score):
            best, chosen = stage, settings
        value = stage.score if stage else math.nan
        tried.append(settings | {"val_ndcg": value, "seconds": time.perf_counter() - began})
        return value

    finished = climb(ranges, score, trials)
    if best is None:
        raise DivergedError("Every fit diverged. Allow more --trials, or lower the learning rate.")
    return Searched(best.model, chosen, tried, time.perf_counter() - start, finished)


def _best_stage(stages: Stages, task: Task) -> _Stage | None:
    """Divergence only ends the fit: the stages before it still count."""
    best, stalled = None, 0
    with suppress(DivergedError):
        for epochs, model in stages:
            score = task.judge(model)
            if best is None or score > best.score:
                best, stalled = _Stage(score, epochs, model), 0
            elif (stalled := stalled + 1) == _PATIENCE:
                break
    return best
