"""What an actor-critic epoch costs, in ordinary epochs of the same model. Neither is validated.

python benchmarks/ract.py SPLIT_FOLDER... [--preset paper] [--epochs 10]
"""

import argparse
import itertools
import statistics
import time
from pathlib import Path

import keras

from tfbivae import api
from tfbivae.data.splits import read_split
from tfbivae.training import ract
from tfbivae.training.loop import Loop


def seconds(loop: Loop, epochs: int) -> float:
    """The median time of an epoch, after a first one that compiles."""
    ends: list[float] = []
    clock = keras.callbacks.LambdaCallback(on_epoch_end=lambda *_: ends.append(time.perf_counter()))
    loop.run(int(loop.model.epoch.numpy()) + epochs + 1, [clock])
    return statistics.median(later - earlier for earlier, later in itertools.pairwise(ends))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("splits", nargs="+", type=Path, help="folders with a train file")
    parser.add_argument("--preset", default="paper")
    parser.add_argument("--epochs", type=int, default=10, help="how many of each kind to time")
    args = parser.parse_args()
    for path in args.splits:
        loop = Loop(api.prepare(read_split(path).train, preset=args.preset, holdout=0).build())
        plain = seconds(loop, args.epochs)
        steered = seconds(ract.phases(loop, [])[-1].loop, args.epochs)
        times = f"{1000 * plain:.0f} ms ordinary, {1000 * steered:.0f} ms actor-critic"
        print(f"{path.name}: {times}, ratio {steered / plain:.2f}", flush=True)


if __name__ == "__main__":
    main()
