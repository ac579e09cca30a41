"""An update beside a fresh model: NDCG and training time, once and after many updates in a row.

    python benchmarks/updating.py DATA --new users|month [--updates 30] [--set NAME=VALUE ...]

DATA is split at random, 80/10/10. Of the training rows, those of a tenth of the users, or those of
the last 30 days, arrive late. NDCG@50 is on the test rows, with seen and validation items left
out: on all of them, and on those of the new users or the new month. "Epochs s" leaves start-up
aside by counting the first epoch, which compiles, as long as the second. "Whole s" is the call.
"""

import argparse
import time

import keras
import numpy as np
import pandas as pd

import tfbivae

MONTH = 30 * 86400


class Clock(keras.callbacks.Callback):
    """Each epoch's seconds, validation included."""

    def __init__(self) -> None:
        super().__init__()
        self.seconds: list[float] = []

    def on_epoch_begin(self, epoch: int, logs: dict | None = None) -> None:
        self.start = time.perf_counter()

    def on_epoch_end(self, epoch: int, logs: dict | None = None) -> None:
        self.seconds.append(time.perf_counter() - self.start)


def arrival(part: tfbivae.Interactions, data: tfbivae.Interactions, new: str) -> np.ndarray:
    """When each entry of `part` arrives: up to 0 for an old one, and up to 1 for the newest."""
    if new == "month":
        return 1 - (data.required_times().max() - part.required_times()) / MONTH
    order = np.random.default_rng(0).permutation(len(data.users))
    return (1 - 10 * order / len(order))[data.users.get_indexer(part.users)][part.rows()]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data")
    parser.add_argument("--new", choices=("users", "month"), required=True)
    parser.add_argument(
        "--updates", type=int, default=0, help="also add the rows in this many parts"
    )
    parser.add_argument("--set", nargs="+", default=[], metavar="NAME=VALUE")
    args = parser.parse_args()
    settings = dict(pair.split("=") for pair in args.set)
    data = tfbivae.read_interactions(args.data)
    train, validation, test = tfbivae.random_split(data, seed=0)
    when = arrival(train, data, args.new)
    tests = {
        "NDCG@50": test,
        "of the new": test.select(arrival(test, data, args.new) > 0).compact(),
    }
    rows = {}

    def between(first: float, last: float) -> tfbivae.Interactions:
        return train.select((first < when) & (when <= last)).compact()

    def measure(label: str, function, *inputs, **keywords) -> tfbivae.Recommender:
        clock, start = Clock(), time.perf_counter()
        model = function(*inputs, callbacks=[clock], verbose=False, **keywords)
        whole, seconds = time.perf_counter() - start, clock.seconds
        rows[label] = {
            name: tfbivae.evaluate(model, part, 50, exclude=validation)["ndcg@50"]
            for name, part in tests.items()
        } | {"Epochs s": sum(seconds[1:]) + seconds[1], "Whole s": whole}
        return model

    model = tfbivae.fit(between(-np.inf, 0), verbose=False, **settings)
    measure("fresh", tfbivae.fit, train, **settings)
    measure("one update", tfbivae.update, model, between(0, 1))
    for number in range(1, args.updates + 1):
        part = between((number - 1) / args.updates, number / args.updates)
        model = measure(f"update {number}", tfbivae.update, model, part)
    table = pd.DataFrame(rows).T
    table = table.join(table / table.loc["fresh"], rsuffix=" / fresh")
    print(table.to_string(float_format="{:.4g}".format))


if __name__ == "__main__":
    main()
