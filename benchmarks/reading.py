"""Time reading beside the usual pandas recipe, each in a fresh process.

python benchmarks/reading.py FILE ...    # files with the columns user and item
python benchmarks/reading.py --rows N    # generated: 1,000,000 users, 200,000 items, ratings, dates
"""

import argparse
import multiprocessing
import resource
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
from scipy import sparse

from tfbivae.data.reading import read_interactions


def with_pandas(path):
    """Ids as text to a matrix. It reads no ratings or dates, and checks nothing."""
    pair = ["user", "item"]
    if path.suffix == ".parquet":
        frame = pd.read_parquet(path, columns=pair)
    else:
        separator = "\t" if ".tsv" in path.suffixes else ","
        frame = pd.read_csv(path, sep=separator, usecols=pair, dtype=str, na_filter=False)
    cells = tuple(pd.factorize(frame[side])[0] for side in pair)
    return sparse.csr_array((np.ones(len(frame), np.float32), cells))


def generate(folder, rows):
    random = np.random.default_rng(0)
    table = pa.table(
        {
            "user": random.integers(0, 1_000_000, rows),
            "item": (random.random(rows) ** 3 * 200_000).astype(int),
            "rating": random.integers(1, 6, rows),
            "date": random.integers(1e9, 1.7e9, rows).astype("datetime64[s]"),
        }
    )
    paths = folder / "generated.csv", folder / "generated.parquet"
    pyarrow.csv.write_csv(table, paths[0])
    pyarrow.parquet.write_table(table, paths[1])
    return paths


def measure(read, path):
    """Seconds, and peak gigabytes as Linux counts them."""
    start = time.perf_counter()
    read(path)
    return time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("files", type=Path, nargs="*")
    parser.add_argument("--rows", type=int)
    args = parser.parse_args()
    context = multiprocessing.get_context("spawn")
    with TemporaryDirectory() as folder, context.Pool(1, maxtasksperchild=1) as pool:
        generated = pool.apply(generate, (Path(folder), args.rows)) if args.rows else ()
        for path in (*args.files, *generated):
            ours, theirs = (
                pool.apply(measure, (read, path)) for read in (read_interactions, with_pandas)
            )
            print(
                f"{path.name}: {ours[0]:.2f} s and {ours[1]:.2f} GB; pandas {theirs[0]:.2f} s and "
                f"{theirs[1]:.2f} GB; {theirs[0] / ours[0]:.1f}x as fast"
            )


if __name__ == "__main__":
    main()
