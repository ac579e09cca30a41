"""What the scripts for the paper's tables share: its data, its protocol and its kind of table.

Truong, Salah and Lauw, "Bilateral Variational Autoencoder for Collaborative Filtering", WSDM 2021.
"""

import argparse
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from tfbivae import baselines
from tfbivae.baselines.searching import Method
from tfbivae.cli.printing import print_json
from tfbivae.comparison import Comparison, compare
from tfbivae.data.reading import read_interactions
from tfbivae.data.splits import Split, random_split, read_split, split_files
from tfbivae.errors import InputError, TfbivaeError

K = 50
METRICS = (f"ndcg@{K}", f"recall@{K}")
SIGNIFICANT = 0.01
# Section 4.1 searches only the learning rate and the epochs.
FIXED = {"dimensions": 20, "prior": 0.3, "kl_weight": 1.0, "dropout": 0.0}
RATINGS_FILES = ("u.data", "ratings.dat", "ratings.csv")  # in the MovieLens archives
REVIEW_FIELDS = {"reviewerID": "user", "asin": "item", "reviewText": "text"}


class Dataset(NamedTuple):
    name: str
    path: Path
    split: Split
    reviews: pd.DataFrame | None
    """The columns user, item and text, if the data is a file of Amazon reviews."""


def main(table: Callable[[], object]) -> None:
    """Run a script's body. A fault in its input is one line, and exit status 2."""
    try:
        table()
    except (TfbivaeError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)


def parser(description: str | None) -> argparse.ArgumentParser:
    """The arguments that every table takes."""
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add(
        "data",
        nargs="+",
        type=Path,
        help="folders of train, validation and test files; or, to be split 80/10/10, tables of "
        "interactions, unpacked MovieLens archives, Amazon ratings or reviews, Epinions ratings",
    )
    add("--min-count", type=int, default=1, help="5 for Amazon and Epinions, as in the paper")
    add("--models", nargs="+", metavar="LABEL", help="only these rows of the table")
    add("--trials", type=int, help="the most fits in each model's search (no limit)")
    add("--seed", type=int, default=0, help="of the split and of the models")
    add("--keep-seen", action=argparse.BooleanOptionalAction, default=True, help="as the paper")
    add("--json", action="store_true", help="print one JSON object for each data set")
    return parser


def datasets(args: argparse.Namespace) -> Iterator[Dataset]:
    """Each data set that the arguments name, split."""
    for path in args.data:
        if split_files(path):
            yield Dataset(path.name, path, read_split(path), None)
            continue
        source: Any = next((path / n for n in RATINGS_FILES if (path / n).exists()), path)
        reviews = None
        if ".json" in path.suffixes:
            with pd.read_json(path, lines=True, dtype=False, chunksize=100_000) as chunks:
                reviews = pd.concat(chunk.reindex(columns=list(REVIEW_FIELDS)) for chunk in chunks)
            reviews = reviews.rename(columns=REVIEW_FIELDS)
            source = reviews[["user", "item"]]
        elif path.suffix == ".bz2":
            source = pd.read_csv(path, sep=r"\s+", names=["user", "item", "rating"], dtype=str)
        least = {"min_user_count": args.min_count, "min_item_count": args.min_count}
        data = read_interactions(source, **least)
        print(data.summary, file=sys.stderr)
        yield Dataset(str(path), path, random_split(data, args.seed), reviews)


def baseline(name: str) -> Method:
    """A model of `tfbivae.baselines`, with the paper's search."""
    return _as_published(baselines.method(name))


def bivae(**options: Any) -> Method:
    """The paper preset with these keywords of `tfbivae.fit`, and the paper's search."""
    from tfbivae.baselines.variational import paper_bivae

    return _as_published(paper_bivae(**options))


def _as_published(method: Method) -> Method:
    return method.fixing(**{name: FIXED[name] for name in FIXED.keys() & method.ranges.keys()})


def run(
    dataset: Dataset,
    models: Mapping[str, Method],
    args: argparse.Namespace,
    against: Sequence[str] = (),
    columns: Callable[[Any], Mapping[str, Any]] = lambda model: {},
) -> Comparison:
    """Search, test and print the models. A star marks one that beats the best of `against`.

    `columns` gives further columns of a row, from its trained model.
    """
    if unknown := set(args.models or ()) - models.keys():
        raise InputError(f"--models: there is no row {unknown.pop()}. Choose from {list(models)}.")
    result = compare(
        dataset.split,
        {label: models[label] for label in args.models or models},
        k=K,
        trials=args.trials,
        seed=args.seed,
        keep_seen=args.keep_seen,
        known_only=True,
    )
    more = {label: dict(columns(entry.model)) for label, entry in result.entries.items()}
    if args.json:
        figures = result.as_dict()
        for label, row in more.items():
            figures["models"][label] |= row
        print_json({"data": dataset.name} | figures)
        return result

    def cell(label: str, metric: str) -> str:
        values = {name: entry.report[metric] for name, entry in result.entries.items()}
        rival = max(values.keys() & against, key=values.__getitem__, default=label)
        star = values[label] > values[rival] and result.p_value(label, rival, metric) < SIGNIFICANT
        return f"{values[label]:.4f}{'*' if star else ' '}"

    def chosen(settings: Mapping[str, float]) -> str:
        return " ".join(f"{name}={settings[name]:g}" for name in settings if name not in FIXED)

    table = pd.DataFrame(
        {"model": label}
        | {metric: cell(label, metric) for metric in METRICS}
        | more[label]
        | {"fits": len(entry.search.trials), "seconds": round(entry.search.seconds)}
        | {"chosen": chosen(entry.search.settings)}
        for label, entry in result.entries.items()
    )
    print(f"\n{dataset.name}: {result.as_dict()['protocol']}")
    print(table.to_string(index=False), flush=True)
    return result
