"""Seconds for each feature, through the command line and through Python.

    python benchmarks/commands.py DATA

A command's time includes starting Python, importing and loading the model; the Python call's does
not. Training is run once, as a command, and the time that it reports stands for `fit`. serving.py
times gRPC.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import pandas as pd

import tfbivae
from tfbivae.data.splits import read_split


def seconds(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def measure(data: Path, folder: Path) -> dict[str, tuple[float, float]]:
    def command(line: str, *more: object) -> float:
        words = [sys.executable, "-m", "tfbivae", *line.split(), *map(str, more)]
        return seconds(lambda: subprocess.run(words, cwd=folder, check=True, capture_output=True))

    rows = {
        "read and split": (
            command("split --out split --format csv", data),
            seconds(lambda: tfbivae.random_split(tfbivae.read_interactions(data))),
        )
    }
    training = command("train split/train.csv --out model")
    model, split = tfbivae.load(folder / "model"), read_split(folder / "split")
    rows["train"] = training, model.record["seconds"]
    user, item = model.seen.users[0], model.seen.items[0]
    features = {
        "one user's list": (f"recommend model --user {user}", lambda: model.recommend(user)),
        "a history's list": (
            f"recommend model --history {item}",
            lambda: model.recommend_from_history([item]),
        ),
        "every user's list": ("recommend model --all --out all.csv", model.recommend),
        "similar items": (f"similar model --item {item}", lambda: model.similar_items(item)),
        "explain": (f"explain model --user {user}", lambda: model.explain(user)),
        "evaluate": ("evaluate model split/test.csv", lambda: tfbivae.evaluate(model, split.test)),
        "report": (
            "report model --out report.html",
            lambda: tfbivae.diagnose(model).save(folder / "again.html"),
        ),
        "export": ("export model served", lambda: model.export(folder / "served")),
    }
    rows |= {name: (command(line), seconds(call)) for name, (line, call) in features.items()}
    updating = command("update model split/validation.csv --out updated")
    rows["update"] = updating, tfbivae.load(folder / "updated").record["seconds"]
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    with tempfile.TemporaryDirectory() as folder:
        rows = measure(parser.parse_args().data.resolve(), Path(folder))
    table = pd.DataFrame(rows, index=["command", "Python"]).T
    print(table.to_string(float_format="{:.3g}".format))


if __name__ == "__main__":
    main()
