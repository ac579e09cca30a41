"""What side information adds to the default preset.

    python benchmarks/side_information.py SPLIT item_text=FILE [item_graph=FILE ...]
    python benchmarks/side_information.py SPLIT item_text=FILE --new-items

SPLIT is a folder that `tfbivae split` wrote; the files are tab-separated, with ids in the first
column. The figures are test NDCG@50 with seen items left out. With --new-items a tenth of the items
lose every interaction, and are ranked among themselves for the users who had them.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer

import tfbivae
from tfbivae.data.splits import Split, read_split
from tfbivae.evaluation import ndcg


def shuffled(name: str, table: pd.DataFrame) -> pd.DataFrame:
    """The same table about other ids."""
    columns = list(table.columns[: 2 if name.endswith("graph") else 1])
    ids = pd.unique(table[columns].to_numpy().ravel())
    other = pd.Series(np.random.default_rng(0).permutation(ids), ids)
    return table.assign(**{column: table[column].map(other) for column in columns})


def lift(split: Split, tables: dict[str, pd.DataFrame]) -> None:
    mixed = {name: shuffled(name, table) for name, table in tables.items()}
    for label, given in (("none", {}), ("real", tables), ("shuffled", mixed)):
        model = tfbivae.fit(split.train, split.validation, verbose=False, **given)
        report = tfbivae.evaluate(model, split.test, k=50, exclude=split.validation)
        print(f"{label:9}{report['ndcg@50']:.4f}", flush=True)


def new_items(split: Split, tables: dict[str, pd.DataFrame]) -> None:
    data = split.train.merged(split.validation).merged(split.test)
    held = (np.random.default_rng(0).random(len(data.items)) < 0.1)[data.matrix.indices]
    model = tfbivae.fit(data.select(~held), verbose=False, **tables)
    seen = model.seen
    new = np.flatnonzero(seen.item_degrees() == 0)
    targets = data.select(held).aligned(seen.users, seen.items)[:, new]
    users = np.flatnonzero(np.diff(targets.indptr))

    texts = tables["item_text"].set_index(tables["item_text"].columns[0]).iloc[:, 0]
    words = TfidfVectorizer(stop_words="english").fit_transform(
        texts.reindex(seen.items).fillna("")
    )
    for label, score in (
        ("tfbivae", lambda rows: model.scores(rows)[:, new]),
        ("TF-IDF", lambda rows: (seen.matrix[rows] @ words @ words[new].T).toarray()),
    ):
        print(f"{label:9}{ndcg(score, targets, None, 50, users):.4f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("split", type=Path)
    parser.add_argument("files", nargs="+", metavar="KIND=FILE")
    parser.add_argument("--new-items", action="store_true")
    args = parser.parse_args()
    tables = {
        name: pd.read_csv(path, sep="\t", dtype=str, na_filter=False)
        for name, path in (pair.split("=", 1) for pair in args.files)
    }
    (new_items if args.new_items else lift)(read_split(args.split), tables)


if __name__ == "__main__":
    main()
