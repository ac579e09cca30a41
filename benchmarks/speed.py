"""Seconds an epoch at the paper's settings, beside Cornac's BiVAE in the same run.

    python benchmarks/speed.py DATA [DATA ...] [--set NAME=VALUE ...]

DATA is anything that `tfbivae train` reads. Needs the `peers` extra. Neither side's start-up is
counted as epoch time; ours, which is mostly compiling, is shown beside it.
"""

import argparse
import itertools
import statistics
import time
from collections.abc import Callable

import numpy as np
import pandas as pd

import tfbivae
from tfbivae.api import prepare
from tfbivae.training.loop import Loop


def seconds_each(epoch: Callable[[], object], budget: float) -> float:
    """The median of as many calls as fit in `budget` seconds, and of at least one."""
    times: list[float] = []
    while sum(times) < budget:
        start = time.perf_counter()
        epoch()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def cornac_seconds(
    data: tfbivae.Interactions, budget: float, gpu: bool = False, every: int = 1
) -> float:
    """Cornac's epoch, timed through the progress bar that its loop iterates over.

    With `every`, only one batch in that many runs, and the time is multiplied by it.
    """
    import cornac
    from cornac.models.bivaecf import bivae

    users, items = data.matrix.shape
    ids = ({number: number for number in range(size)} for size in (users, items))
    entries = data.rows(), data.matrix.indices, np.ones(len(data))
    times: list[float] = []

    class TimedError(Exception):
        """Ends `fit` before its closing pass over the data, which is no part of an epoch."""

    class Clock:
        def __iter__(self):
            while sum(times) < budget:
                start = time.perf_counter()
                yield
                times.append(time.perf_counter() - start)
            raise TimedError

        def set_postfix(self, **logs):
            pass

    bivae.trange = lambda *args, **kwargs: Clock()
    model = cornac.models.BiVAECF(
        k=20, encoder_structure=[40], act_fn="tanh", likelihood="pois", batch_size=128, use_gpu=gpu
    )

    class Thinned(cornac.data.Dataset):
        def idx_iter(self, *args, **kwargs):
            return itertools.islice(super().idx_iter(*args, **kwargs), every - 1, None, every)

    try:
        model.fit(Thinned(users, items, *ids, entries))
    except TimedError:
        return every * statistics.median(times)
    raise RuntimeError("Cornac's loop no longer uses trange")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", nargs="+")
    parser.add_argument("--set", nargs="+", default=[], metavar="NAME=VALUE")
    parser.add_argument("--seconds", type=float, default=3, help="how long to time each side")
    parser.add_argument("--every", type=int, default=1, help="run one in N of Cornac's batches")
    parser.add_argument("--gpu", action="store_true", help="put Cornac on the GPU")
    args = parser.parse_args()
    changes = {"preset": "paper"} | dict(pair.split("=") for pair in args.set)
    rows = []
    for path in args.data:
        data = tfbivae.read_interactions(path)
        start = time.perf_counter()
        loop = Loop(prepare(data, **changes).build())
        loop.epoch()
        start_up = time.perf_counter() - start
        ours = seconds_each(loop.epoch, args.seconds)
        theirs = cornac_seconds(data, args.seconds, args.gpu, args.every)
        rows.append((path, len(data), start_up, ours, theirs, theirs / ours))
    columns = ["data", "entries", "start-up s", "tfbivae s", "Cornac s", "ratio"]
    print(pd.DataFrame(rows, columns=columns).to_string(index=False, float_format="{:.4g}".format))


if __name__ == "__main__":
    main()
