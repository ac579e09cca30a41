"""How time and memory grow with the data, and what sampling the empty cells costs in accuracy.

    python benchmarks/scaling.py curve USERS ... [--set NAME=VALUE ...]
    python benchmarks/scaling.py whole USERS [--set NAME=VALUE ...]
    python benchmarks/scaling.py sampled SPLIT ... [--set NAME=VALUE ...]

`curve` and `whole` use the data of synthetic.py, with an item for every 5 users and 50 interactions
a user. `curve` times an epoch at each size, in a process of its own. `whole` runs `tfbivae train`
and `tfbivae export`. `sampled` trains with and without sampling on folders that `tfbivae split`
wrote. Memory is the largest resident size that any one process reached.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd

import tfbivae
from tfbivae.data.splits import read_split


def run(*words: object) -> tuple[str, dict[str, float]]:
    """What a new Python process prints, and what it cost."""
    start = time.perf_counter()
    with subprocess.Popen([sys.executable, *map(str, words)], stdout=subprocess.PIPE) as process:
        output = process.stdout.read().decode()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{words[:3]} failed with status {status}")
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    cost = {"seconds": time.perf_counter() - start, "CPU s": usage.ru_utime + usage.ru_stime}
    return output, cost | {"peak GB": peak / 1e9}


def generate(users: int, folder: str) -> Path:
    sizes = "--users", users, "--items", users // 5, "--entries", 50 * users
    run(Path(__file__).with_name("synthetic.py"), path := Path(folder, "data"), *sizes)
    return path


def epoch(path: str, settings: dict[str, str]) -> list[dict]:
    """The faster of two epochs, after the one that compiles."""
    from tfbivae.api import prepare
    from tfbivae.training.loop import Loop

    job = prepare(path, **settings)
    loop, seconds = Loop(job.build()), []
    for _ in range(3):
        start = time.perf_counter()
        loop.epoch()
        seconds.append(time.perf_counter() - start)
    row = {"interactions": len(job.data), "dimensions": job.settings.dimensions}
    return [row | {"epoch s": min(seconds[1:])}]


def curve(users: str, settings: dict[str, str]) -> list[dict]:
    with tempfile.TemporaryDirectory() as folder:
        path = generate(int(users), folder)
        output, cost = run(__file__, "epoch", path, "--json", *flags(settings))
    return [{"users": users} | json.loads(output)[0] | {"peak GB": cost["peak GB"]}]


def whole(users: str, settings: dict[str, str]) -> list[dict]:
    with tempfile.TemporaryDirectory() as folder:
        data, model, served = generate(int(users), folder), f"{folder}/model", f"{folder}/served"
        commands = {model: ("train", data, "--out", model, *flags(settings))}
        commands[served] = "export", model, served
        rows = []
        for written, words in commands.items():
            cost = run("-m", "tfbivae", *words)[1]
            size = sum(file.stat().st_size for file in Path(written).rglob("*"))
            rows.append({"command": words[0]} | cost | {"written GB": size / 1e9})
        trained = tfbivae.load(model)
        rows[0] |= {"dimensions": trained.settings["dimensions"]}
        rows[0] |= {"validation NDCG": trained.record.get("val_ndcg")}
    return rows


def sampled(folder: str, settings: dict[str, str]) -> list[dict]:
    train, validation, test = read_split(folder)
    rows = []
    for changes in ({"sampled_columns": 0}, {}):
        start = time.process_time()
        model = tfbivae.fit(train, validation, **settings | changes)
        row = {"set": Path(folder).name, "sampled_columns": model.settings["sampled_columns"]}
        row["CPU s"] = time.process_time() - start
        row["NDCG@50"] = tfbivae.evaluate(model, test, 50, exclude=validation)["ndcg@50"]
        rows.append(row)
    return [row | {"of exact": row["NDCG@50"] / rows[0]["NDCG@50"]} for row in rows]


def flags(settings: dict[str, str]) -> list[str]:
    return [f"--set={name}={value}" for name, value in settings.items()]


def main() -> None:
    measures = {measure.__name__: measure for measure in (curve, whole, sampled, epoch)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("measure", choices=measures)
    parser.add_argument("inputs", nargs="+")
    parser.add_argument("--set", action="extend", nargs="+", default=[], metavar="NAME=VALUE")
    parser.add_argument("--json", action="store_true")
    args = parser.parse_args()
    settings = dict(pair.split("=") for pair in args.set)
    rows = [row for given in args.inputs for row in measures[args.measure](given, settings)]
    table = pd.DataFrame(rows).to_string(index=False, float_format="{:.4g}".format, na_rep="")
    print(json.dumps(rows) if args.json else table)


if __name__ == "__main__":
    main()
