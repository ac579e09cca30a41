"""Several models on one split: each searched on validation, then measured on the test part."""

import sys
import warnings
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from tfbivae import baselines
from tfbivae.baselines import DEFAULT_MODELS, DEFAULT_TRIALS
from tfbivae.baselines.climbing import Range
from tfbivae.baselines.searching import Method, Searched, Stages, Task, search
from tfbivae.data.reading import read_interactions, read_like
from tfbivae.data.splits import Split, random_split
from tfbivae.errors import InputError
from tfbivae.evaluation import Popularity, Report, Scorer, evaluate
from tfbivae.evaluation.protocols import DEFAULT_K
from tfbivae.evaluation.significance import margin, paired_t_test

_QUICK_EASE = 12_000  # rows of its square; the time of a fit grows with their cube


@dataclass(frozen=True)
class Entry:
    """One model's search, and the test of its best fit."""

    search: Searched
    report: Report

    @property
    def model(self) -> Scorer:
        """The best fit."""
        return self.search.model


@dataclass(frozen=True, repr=False)
class Comparison:
    """The result of `compare`. Changes and p-values are against the first model."""

    entries: dict[str, Entry]

    def p_value(self, first: str, second: str, metric: str) -> float:
        """The two-tailed paired t-test over users, of a metric such as "ndcg@50"."""
        return paired_t_test(*(self.entries[n].report.per_user[metric] for n in (first, second)))

    def as_dict(self) -> dict[str, Any]:
        """Every figure, as JSON."""
        reference, first = next(iter(self.entries.items()))
        models = {
            name: {
                "metrics": entry.report.metrics,
                "intervals": {
                    metric: [values.mean() + sign * margin(values) for sign in (-1, 1)]
                    for metric, values in entry.report.per_user.items()
                },
                "p_values": {m: self.p_value(name, reference, m) for m in entry.report.per_user},
            }
            | {key: value for key, value in vars(entry.search).items() if key != "model"}
            for name, entry in self.entries.items()
        }
        about = {"protocol": first.report.protocol, "counts": first.report.counts}
        return about | {"reference": reference, "models": models}

    def table(self) -> pd.DataFrame:
        """A row for each k and model. `margin`, `change` and `p` are those of NDCG."""
        reference, first = next(iter(self.entries.items()))
        return pd.DataFrame(
            {
                "k": k,
                "model": name,
                "ndcg": (ndcg := entry.report[f"ndcg@{k}"]),
                "margin": margin(entry.report.per_user[f"ndcg@{k}"]),
                "change": ndcg / (first.report[f"ndcg@{k}"] or np.nan) - 1,
                "p": np.nan if entry is first else self.p_value(name, reference, f"ndcg@{k}"),
            }
            | {key: entry.report[f"{key}@{k}"] for key in ("recall", "hit_rate", "coverage")}
            | {"fits": len(entry.search.trials), "seconds": entry.search.seconds}
            for k in first.report.k
            for name, entry in self.entries.items()
        )

    def __repr__(self) -> str:
        reference, first = next(iter(self.entries.items()))
        formats = {
            "margin": "{:.4f}".format,
            "change": "{:+.1%}".format,
            "p": lambda p: "<0.001" if p < 0.001 else f"{p:.3f}",
            "seconds": "{:.1f}".format,
        }
        table = self.table().to_string(
            index=False, float_format="{:.4f}".format, formatters=formats, na_rep="-"
        )
        lines = [
            f"Protocol: {first.report.protocol}. Scored {len(first.report.per_user):,} users.",
            f"\n{table}\n",
            "margin: NDCG's 95% confidence interval is this far to each side.",
            f"change, p: NDCG against {reference}, and its paired t-test over users.",
        ]
        for name, entry in self.entries.items():
            if chosen := ", ".join(f"{n}={v:g}" for n, v in entry.search.settings.items()):
                more = "" if entry.search.finished else " (more --trials may find better)"
                lines.append(f"{name}: {chosen}{more}")
        return "\n".join(lines)


def compare(
    data: Any,
    models: Iterable[str] | Mapping[str, str | Method] | None = None,
    *,
    validation: Any = None,
    test: Any = None,
    k: int | Iterable[int] = DEFAULT_K,
    trials: int | None = DEFAULT_TRIALS,
    seed: int = 0,
    keep_seen: bool = False,
    known_only: bool = False,
    verbose: bool = True,
    **options: Any,
) -> Comparison:
    """Train `models` on one split, and measure them on its test part.

    `data` is a `Split`; the training part, if `test` is given; or interactions to split at random.
    `models` are names from `baselines.NAMES`, or a mapping from labels to names or `Method`s. Each
    is searched with at most `trials` fits, on validation NDCG at the largest k. "bivae" is not
    searched: it is `tfbivae.fit` with `options`. `keep_seen` and `known_only` are `evaluate`'s.
    By default, or given `baselines.NAMES` itself, it warns of a baseline that cannot run here.
    """
    train, validation, test = _split(data, validation, test, seed)
    repeats = bool(options.get("repeats", getattr(options.get("settings"), "repeats", False)))
    keep_seen = keep_seen or repeats

    def measure(model: Scorer) -> Report:
        protocol = {"keep_seen": keep_seen, "repeats": repeats, "known_only": known_only}
        return evaluate(model, test, k, exclude=validation, popularity=False, **protocol)

    # Whatever can be refused is refused before anything is trained.
    k = measure(Popularity(train)).k
    if known_only:  # side information can make a model know more, yet all need the same rows
        users, items = test.users.isin(train.users), test.items.isin(train.items)
        test = test.select(users[test.rows()] & items[test.matrix.indices])
    task = Task(train, validation, k[-1], seed, keep_seen, repeats)
    task.judge(Popularity(train))
    prepared, entries = _prepared(models, task, options), {}
    for label in list(prepared):
        if verbose:
            print(f"Training {label}...", file=sys.stderr, flush=True)
        searched = search(*prepared.pop(label), task, trials)  # frees what its fits shared
        entries[label] = Entry(searched, measure(searched.model))
    return Comparison(entries)


def _split(data: Any, validation: Any, test: Any, seed: int) -> Split:
    if isinstance(data, tuple):
        if len(data) != len(Split._fields) or validation is not None or test is not None:
            raise InputError("A split has three parts. Pass (train, validation, test) alone.")
        data, validation, test = data
    if test is None:
        if validation is not None:
            raise InputError("--validation needs --test. Pass both, or neither to split the data.")
        data, validation, test = random_split(data, seed)
    elif validation is None:
        data, validation, _ = random_split(data, seed, test=0)
    train = read_interactions(data).compact()
    train.check_trainable()
    return Split(train, *(read_like(part, train.options) for part in (validation, test)))


def _prepared(
    models: Any, task: Task, options: dict[str, Any]
) -> dict[str, tuple[Callable[..., Stages], Mapping[str, Range]]]:
    """Each label's fit and ranges. A baseline that refuses the task is left out, unless named."""
    named = models is not None and models is not baselines.NAMES
    asked = DEFAULT_MODELS if models is None else [models] if isinstance(models, str) else models
    if not isinstance(asked, Mapping):
        asked = {name: name for name in map(baselines.canonical, asked)}
    asked = {k: m if isinstance(m, Method) else baselines.canonical(m) for k, m in asked.items()}
    if not asked:
        raise InputError(f"There are no models. Choose from {', '.join(baselines.NAMES)}.")
    if options.keys() - {"repeats"} and "bivae" not in asked.values():
        raise InputError(
            "Settings and side information are for the model bivae. Add it to --models."
        )
    prepared = {}
    # Those that load TensorFlow come last, so that a refusal is quick.
    for label, name in sorted(asked.items(), key=lambda pair: pair[1] not in ("ease", "als")):
        try:
            method = _method(name, options)
            train = method.prepare(task)
            if models is None and name == "ease" and min(task.train.matrix.shape) > _QUICK_EASE:
                raise InputError("EASE is slow on data this large. Name it in --models to run it.")
            prepared[label] = train, method.ranges
        except InputError as error:
            if named or name == "bivae":
                raise
            warnings.warn(f"Left out {label}. {error}", stacklevel=3)
    return {label: prepared[label] for label in asked if label in prepared}


def _method(name: str | Method, options: dict[str, Any]) -> Method:
    if name == "bivae":
        from tfbivae.baselines.variational import untuned

        return untuned(**options)
    return name if isinstance(name, Method) else baselines.method(name)
