"""What each ingredient of the default preset is worth.

    python benchmarks/ablations.py SPLIT [SPLIT ...]

A SPLIT is a folder that `tfbivae split` wrote. The figures are changes in validation NDCG@50, with
seen items left out, when one setting is neutral and the others stay as they are.
"""

import argparse
from pathlib import Path

import pandas as pd

from tfbivae.api import prepare
from tfbivae.data.splits import read_split
from tfbivae.training.loop import Loop
from tfbivae.training.schedule import train

NEARLY_0 = 1e-9  # at 0 the model would be compiled again
NEUTRAL = {
    "whitening": 0,
    "table_learning_rate": NEARLY_0,
    "residual_decay": 0,
    "warm_rounds": 1,
    "echo_removal": NEARLY_0,
    "column_power": 0,
    "degree_power": 0,
    "norm_power": 0,
    "degree_bias": 0,
    "positive_weight": 1,
    "kl_weight": 0,
    "final_rate": 1,
}


def measure(folder: Path) -> dict[str, str]:
    split = read_split(folder)
    job = prepare(split.train, split.validation)
    loop = Loop(job.build())
    record = train(loop, job.validation)
    scores = {"calibrate=false": max(record["history"]["val_ndcg"])}
    for name, value in NEUTRAL.items():
        loop.model.reset(job.settings.with_changes(**{name: value}))
        scores[f"{name}={round(value)}"] = train(loop, job.validation)["val_ndcg"]
    whole = record["val_ndcg"]
    return {"default": f"{whole:.4f}"} | {n: f"{s / whole - 1:+.1%}" for n, s in scores.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("splits", type=Path, nargs="+")
    folders = parser.parse_args().splits
    print(pd.DataFrame({folder.name: measure(folder) for folder in folders}).to_string())


if __name__ == "__main__":
    main()
