"""The untuned default BiVAE beside EASE and implicit's ALS, both tuned on the same validation data.

    python benchmarks/accuracy.py SPLITS [--sets NAME ...] [--k 50]

SPLITS holds a folder for each data set, with the train, validation and test files that
`tfbivae split` writes. The figures are test NDCG with seen items left out. Seconds cover every fit
of a search, compilation and validation, but not reading files or importing libraries.
"""

import argparse
import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd

from tfbivae.comparison import compare
from tfbivae.data.splits import read_split, split_files

RIVALS = ("ease", "als")


def measure(folder: Path, args: argparse.Namespace) -> dict:
    split, metric = read_split(folder), f"ndcg@{args.k}"
    models = ["bivae", "popularity", *args.rivals]
    result = compare(split, models, k=args.k, trials=args.trials, seed=args.seed, verbose=False)
    print(f"{folder.name}\n{result}\n", file=sys.stderr, flush=True)
    scores = {name: entry.report[metric] for name, entry in result.entries.items()}
    best = max(args.rivals, key=scores.__getitem__)
    row = {"set": folder.name} | scores | {"ratio": scores["bivae"] / scores[best]}
    row["p"] = result.p_value("bivae", best, metric)
    row |= {f"{name}_s": result.entries[name].search.seconds for name in ("bivae", *args.rivals)}
    return row | {f"{name}_fits": len(result.entries[name].search.trials) for name in args.rivals}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("splits", type=Path)
    add("--sets", nargs="+", help="only these folders of SPLITS")
    add("--rivals", nargs="+", choices=RIVALS, default=RIVALS)
    add("--k", type=int, default=50)
    add("--trials", type=int, help="the most fits in a rival's search (no limit)")
    add("--seed", type=int, default=0)
    add("--json", action="store_true")
    args = parser.parse_args()
    folders = [args.splits / name for name in args.sets or ()]
    folders = folders or sorted(filter(split_files, args.splits.iterdir()))
    if not folders:
        parser.error(f"{args.splits} holds no folder with train, validation and test files")
    table = pd.DataFrame(measure(folder, args) for folder in folders)
    mean, least = np.exp(np.log(table["ratio"]).mean()), table["ratio"].min()
    if args.json:
        print(json.dumps({"sets": table.to_dict("records"), "mean_ratio": mean}, indent=2))
        return
    seconds = {name: "{:.1f}".format for name in table if name.endswith("_s")}
    print(table.to_string(index=False, float_format="{:.4f}".format, formatters=seconds))
    print(f"Ratio to the better rival: geometric mean {mean:.3f}, least {least:.3f}.")


if __name__ == "__main__":
    main()
