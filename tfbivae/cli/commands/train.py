"""Train a model on a file of interactions, and save it."""

import argparse
import time
from dataclasses import asdict
from pathlib import Path

from tfbivae.cli import options
from tfbivae.cli.printing import print_json


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_data(parser)
    add = parser.add_argument
    add("--out", required=True, metavar="MODEL", help="a new folder, or a model to replace")
    add("--resume", action="store_true", help="go on with an interrupted run of the same command")
    add("--start", metavar="MODEL", help="begin with this model's weights and settings")
    options.add_training(parser)


def run(args: argparse.Namespace) -> None:
    from tfbivae import storage
    from tfbivae.recommender import load

    # Whatever can be refused is refused here, before the seconds that TensorFlow takes to load.
    start = time.perf_counter()
    storage.check_destination(args.out)
    settings = options.settings_from(args)
    saved = load(args.start, verify=True) if args.start else None
    data = options.read_data(args.data, args, saved.seen if saved else None)
    data.check_trainable()
    inputs = options.training_inputs(args, data) | {"resume": args.resume}
    inputs["start"] = saved

    from tfbivae.api import fit
    from tfbivae.training.distribution import is_chief

    checkpoint = f"{Path(args.out).expanduser().resolve()}.checkpoint"
    model = fit(data, settings=settings, verbose=not args.quiet, checkpoint=checkpoint, **inputs)
    if not is_chief():
        return
    model.save(args.out)
    storage.remove(checkpoint)
    seconds = time.perf_counter() - start
    if args.json:
        result = {"model": args.out, "seconds": seconds, "data": asdict(data.summary)}
        print_json(result | {"settings": model.settings, "training": model.record})
    else:
        users, items = model.seen.matrix.shape
        print(f"Saved {args.out}: {users:,} users and {items:,} items, in {seconds:.0f} s.")
