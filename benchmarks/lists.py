"""Time lists for all users beside implicit's batch `recommend`, and a one-user command.

    python benchmarks/lists.py                 the comparison; needs implicit
    python benchmarks/lists.py --command       `tfbivae recommend --user` on a million users

Both libraries rank the same random vectors and leave out the same seen items. implicit gets the
better of one BLAS thread and all of them, and returns bare arrays where tfbivae returns a DataFrame
of ids.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from scipy import sparse
from threadpoolctl import threadpool_limits

from tfbivae.data.interactions import Interactions, merge_entries
from tfbivae.recommender import Recommender, Vectors

SHAPES = {"ml-1m": (6_040, 3_706, 800_000), "gowalla": (29_858, 40_981, 810_000)}


def random_model(users: int, items: int, entries: int, dimensions: int) -> Recommender:
    random = np.random.default_rng(0)
    rows, columns = random.integers(users, size=entries), random.integers(items, size=entries)
    ids = (pd.Index(np.arange(count).astype(str), dtype=str) for count in (users, items))
    seen = Interactions(*ids, merge_entries(rows, columns, (users, items))[0])

    def vectors(count: int) -> Vectors:
        values = random.standard_normal((count, dimensions), np.float32)
        return Vectors(values, np.zeros(count, np.float32), np.ones_like(values))

    return Recommender(seen, vectors(users), vectors(items))


def seconds(job: Callable[[], object], runs: int) -> float:
    times = []
    for _ in range(runs):
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
    return min(times)


def compare(shape: str, dimensions: int, k: int, most_users: int | None, runs: int) -> dict:
    from implicit.cpu.als import AlternatingLeastSquares

    model = random_model(*SHAPES[shape], dimensions)
    users = model.seen.users[:most_users]
    with threadpool_limits(1):
        peer = AlternatingLeastSquares(factors=dimensions)
    peer.user_factors, peer.item_factors = model.users.values, model.items.values
    seen = sparse.csr_matrix(model.seen.matrix[: len(users)])
    ours = partial(model.recommend, users, k)
    theirs = partial(peer.recommend, np.arange(len(users)), seen, N=k)

    sample = model.recommend(users[:50], k)["score"].to_numpy().reshape(50, k)
    np.testing.assert_allclose(sample, peer.recommend(np.arange(50), seen[:50], N=k)[1], rtol=1e-4)
    our_time, their_time = seconds(ours, runs), seconds(theirs, runs)
    with threadpool_limits(1, "blas"):
        their_time = min(their_time, seconds(theirs, runs))
    case = {"shape": shape, "users": len(users), "dimensions": dimensions, "k": k}
    return case | {"tfbivae_s": our_time, "implicit_s": their_time, "ratio": their_time / our_time}


def time_command(users: int, dimensions: int, runs: int) -> dict:
    with tempfile.TemporaryDirectory() as folder:
        random_model(users, users // 5, 10 * users, dimensions).save(folder)
        command = [sys.executable, "-m", "tfbivae", "recommend", folder, "--user", "17"]
        taken = seconds(partial(subprocess.run, command, check=True, capture_output=True), runs)
    return {"users": users, "items": users // 5, "dimensions": dimensions, "seconds": taken}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=list(SHAPES))
    parser.add_argument("--dimensions", nargs="+", type=int, default=[20, 256])
    parser.add_argument("--k", nargs="+", type=int, default=[10, 100])
    parser.add_argument("--users", type=int, help="time at most this many users")
    parser.add_argument("--runs", type=int, default=3, help="report the fastest of this many")
    parser.add_argument("--command", action="store_true")
    args = parser.parse_args()
    if args.command:
        rows = [time_command(args.users or 10**6, size, args.runs) for size in args.dimensions]
    else:
        rows = [
            compare(shape, size, k, args.users, args.runs)
            for shape in args.shapes
            for size in args.dimensions
            for k in args.k
        ]
    print(pd.DataFrame(rows).to_string(index=False, float_format="{:.3f}".format))


if __name__ == "__main__":
    main()
