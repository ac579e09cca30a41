"""`recommend_from_history` beside popularity, by the length of the history.

    python benchmarks/histories.py DATA [DATA ...] [--set NAME=VALUE ...]

A fifth of the users are left out of training. Each of them gives a random part of their items as a
history, and the rest are the targets. The figures are NDCG@50 with the history left out.
"""

import argparse

import numpy as np
import pandas as pd

import tfbivae
from tfbivae.evaluation import ndcg

LENGTHS = (1, 2, 3, 5, 10, 20)


def measure(path: str, changes: dict[str, str]) -> dict[int, str]:
    data, random = tfbivae.read_interactions(path), np.random.default_rng(0)
    new = (random.random(len(data.users)) < 0.2)[data.rows()]
    model = tfbivae.fit(data.select(~new), verbose=False, **changes)
    visitors = data.select(new)
    rows = visitors.rows()
    places = np.empty(len(rows), int)  # each entry's place in a random order of its user's
    places[np.lexsort((random.random(len(rows)), rows))] = (
        np.arange(len(rows)) - visitors.matrix.indptr[rows]
    )

    def figures(length: int) -> str:
        history, targets = (
            visitors.select(mask).aligned(data.users, model.seen.items)
            for mask in (places < length, places >= length)
        )
        users = np.flatnonzero(np.diff(targets.indptr))
        ours, popular = (
            ndcg(score, targets, history, 50, users)
            for score in (
                lambda some: model.history_scores(history[some]),
                lambda some: np.tile(model.popularity, (len(some), 1)),
            )
        )
        return f"{ours:.3f} ({popular:.3f})"

    return {n: figures(n) for n in LENGTHS if np.count_nonzero(places == n) >= 30}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", nargs="+")
    parser.add_argument("--set", nargs="+", default=[], metavar="NAME=VALUE")
    args = parser.parse_args()
    changes = dict(pair.split("=") for pair in args.set)
    print("NDCG@50 (and popularity's) by the number of items in the history")
    print(pd.DataFrame({path: measure(path, changes) for path in args.data}).T.to_string())


if __name__ == "__main__":
    main()
