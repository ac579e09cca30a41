"""Seconds for each feature through the command line, Python and gRPC, beside implicit's ALS.

    python benchmarks/commands.py DATA

A command's time includes starting Python, importing and loading the model; a call's does not.
Training and updating run once, as commands, and their Python column is the training loop's own
time. Calls that take under a second are the best of three. ALS has as many dimensions as the
model, and is fitted once, untuned, with implicit's defaults.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from implicit.cpu.als import AlternatingLeastSquares
from scipy import sparse
from threadpoolctl import threadpool_limits

import tfbivae
from tfbivae.data.splits import read_split

Calls = dict[str, Callable[[], object]]


def seconds(call: Callable[[], object], runs: int = 3) -> float:
    start = time.perf_counter()
    call()
    taken = time.perf_counter() - start
    return min(taken, seconds(call, runs - 1)) if runs > 1 and taken < 1 else taken


def timed(calls: Calls) -> dict[str, float]:
    return {name: seconds(call) for name, call in calls.items()}


def command(folder: Path, line: str, *more: object) -> float:
    words = [sys.executable, "-m", "tfbivae", *line.split(), *map(str, more)]
    return seconds(lambda: subprocess.run(words, cwd=folder, check=True, capture_output=True), 1)


def served_features(model, user: str, item: str, users: pd.Index) -> Calls:
    """What a `Recommender` and a `Client` both answer."""
    return {
        "One user's list": lambda: model.recommend(user),
        "With a deny list": lambda: model.recommend(user, deny=[item]),
        "A history's list": lambda: model.recommend_from_history([item]),
        "Every user's list": lambda: model.recommend(users),
        "Similar items": lambda: model.similar_items(item),
    }


def peer(model: tfbivae.Recommender) -> dict[str, float]:
    seen = sparse.csr_matrix(model.seen.matrix, copy=True)  # the mapped arrays are read-only
    with threadpool_limits(1, "blas"):
        als = AlternatingLeastSquares(model.settings["dimensions"], random_state=0)
        fitting = seconds(lambda: als.fit(seen, show_progress=False), 1)
    history = sparse.csr_matrix(([np.float32(1)], ([0], [0])), (1, seen.shape[1]))
    return {"Train": fitting} | timed(
        {
            "One user's list": lambda: als.recommend(0, seen[0]),
            "With a deny list": lambda: als.recommend(0, seen[0], filter_items=[0]),
            "A history's list": lambda: als.recommend(0, history, recalculate_user=True),
            "Every user's list": lambda: als.recommend(np.arange(seen.shape[0]), seen),
            "Similar items": lambda: als.similar_items(0),
            "Similar users": lambda: als.similar_users(0),
            "Explain": lambda: als.explain(0, seen, 0),
        }
    )


def measure(data: Path, folder: Path) -> pd.DataFrame:
    run = partial(command, folder)
    commands = {
        "Read and split": run("split --out split --format csv", data),
        "Train": run("train split/train.csv --out model"),
    }
    model, split = tfbivae.load(folder / "model"), read_split(folder / "split")
    user, item = model.seen.users[0], model.seen.items[0]
    lines = {
        "One user's list": f"recommend model --user {user}",
        "With a deny list": f"recommend model --user {user} --deny {item}",
        "Sampled, with spread": f"recommend model --user {user} --spread --explore",
        "A history's list": f"recommend model --history {item}",
        "Every user's list": "recommend model --all --out all.csv",
        "Similar items": f"similar model --item {item}",
        "Similar users": f"similar model --user {user}",
        "Users for an item": f"similar model --users-for {item}",
        "Explain": f"explain model --user {user}",
        "Evaluate": "evaluate model split/test.csv",
        "Report": "report model --out report.html",
        "Export": "export model served",
        "Update": "update model split/validation.csv --out updated",
    }
    commands |= {name: run(line) for name, line in lines.items()}

    python = timed(
        served_features(model, user, item, model.seen.users)
        | {
            "Read and split": lambda: tfbivae.random_split(tfbivae.read_interactions(data)),
            "Sampled, with spread": lambda: model.recommend(user, spread=True, explore=1),
            "Similar users": lambda: model.similar_users(user),
            "Users for an item": lambda: model.users_for(item),
            "Explain": lambda: model.explain(user, item),
            "Evaluate": lambda: tfbivae.evaluate(model, split.test),
            "Report": lambda: tfbivae.diagnose(model).save(folder / "again.html"),
            "Export": lambda: model.export(folder / "served"),
        }
    )
    python["Train"] = model.record["seconds"]
    python["Update"] = tfbivae.load(folder / "updated").record["seconds"]
    als = peer(model)
    with tfbivae.Server(folder / "served", port=0) as server, tfbivae.Client(server.address) as ask:
        grpc = timed(served_features(ask, user, item, model.seen.users))

    print(f"{model.seen}, {model.settings['dimensions']} dimensions")
    columns = {"Command": commands, "Python": python, "gRPC": grpc, "implicit": als}
    table = pd.DataFrame(columns, list(commands))
    return table.assign(**{"implicit / Python": table["implicit"] / table["Python"]})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    with tempfile.TemporaryDirectory() as folder:
        table = measure(parser.parse_args().data.resolve(), Path(folder))
    print(table.to_string(float_format="{:.3g}".format, na_rep=""))


if __name__ == "__main__":
    main()
