"""What Tables 4 and 5 share: side information from the original downloads, and their columns."""

import argparse
import ast
import gzip
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import paper

from tfbivae import Recommender, evaluate
from tfbivae.baselines.searching import Method, Stages, Task
from tfbivae.cli import side_information
from tfbivae.errors import InputError
from tfbivae.evaluation.activity import active_units
from tfbivae.features import SideInformation
from tfbivae.features.sources import Source


def table(
    description: str | None,
    rows: Callable[[dict[str, Source]], Mapping[str, Method]],
    against: list[str],
) -> None:
    """Read the command line, and print the `rows` that a data set's side information gives."""
    parser = paper.parser(description)
    side_information.add_arguments(parser)
    args = parser.parse_args()
    if len(args.data) > 1:
        raise InputError("Side information belongs to one data set. Run the script once for each.")
    [dataset] = paper.datasets(args)
    _, validation, test = dataset.split

    def columns(model: Recommender) -> dict[str, Any]:
        protocol = {"exclude": validation, "keep_seen": not args.keep_seen, "known_only": True}
        other = evaluate(model, test, paper.K, popularity=False, **protocol)[paper.METRICS[0]]
        units = active_units(model.record["unit_variance"])
        label = f"ndcg, seen {'left out' if args.keep_seen else 'kept'}"
        return {label: round(other, 4)} | {f"active {side}": n for side, n in units.items()}

    models = {label: _by_hundreds(row) for label, row in rows(sources(dataset, args)).items()}
    paper.run(dataset, models, args, against, columns)


def sources(dataset: paper.Dataset, args: argparse.Namespace) -> dict[str, Source]:
    """The side information that the flags name, and the data's own reviews as the users' text."""
    given = {name: _opened(path) for name in SideInformation.NAMES if (path := getattr(args, name))}
    if dataset.reviews is not None:
        given.setdefault("user_text", dataset.reviews)
    if not given:
        raise InputError(f"{dataset.name}: there is no side information. Pass --item-graph, say.")
    # It may add no users or items: every row of a table must rank the same catalogue.
    return {
        name: replace(source, introduces=np.zeros_like(source.introduces))
        for name, source in SideInformation(**given).read(dataset.split.train).given().items()
    }


def _by_hundreds(method: Method) -> Method:
    """Judged at 100, 200, ... 500 epochs, as in the paper. No prior is then stopped early."""

    def prepare(task: Task) -> Callable[..., Stages]:
        train = method.prepare(task)
        return lambda **settings: (stage for stage in train(**settings) if stage[0] % 100 == 0)

    return replace(method, prepare=prepare)


def _opened(path: str) -> Any:
    """Amazon's metadata and Epinions' trust file as tables of links; any other file as it is."""
    suffixes = Path(path).suffixes
    if suffixes[-1:] == [".bz2"]:
        return pd.read_csv(path, sep=r"\s+", names=["source", "target", "weight"], dtype=str)
    if ".json" not in suffixes:
        return path
    with (gzip.open if suffixes[-1] == ".gz" else open)(path, "rt", encoding="utf-8") as lines:
        try:
            links = [
                (product["asin"], other)
                for product in map(ast.literal_eval, lines)  # they are Python, despite the name
                for other in product.get("related", {}).get("also_viewed", ())
            ]
        except (SyntaxError, ValueError, KeyError, AttributeError):
            links = []
    if not links:
        raise InputError(f"{path}: found no also_viewed links. Pass Amazon's metadata of 2014.")
    return pd.DataFrame(links, columns=["source", "target"])
