"""Train a model on a file of interactions, and save it."""

import argparse
import time
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tfbivae.cli import options
from tfbivae.cli.printing import print_json

if TYPE_CHECKING:
    from tfbivae.data.interactions import Interactions


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("data", metavar="DATA", help="a table with a row for each user and item")
    add("--out", required=True, metavar="MODEL", help="a new folder, or a model to replace")
    add("--validation", metavar="FILE", help="picks the best epoch; neither trained on nor seen")
    add("--resume", action="store_true", help="go on with an interrupted run of the same command")
    add("--devices", nargs="+", metavar="D", help="how many GPUs, or which, such as GPU:0 GPU:1")
    add("--quiet", action="store_true", help="show no progress")
    options.add_json(parser)
    options.add_reading(parser)
    settings = options.add_settings(parser)
    options.add_setting(settings, "ract", action="store_true", help="fine-tune on a ranking critic")


def run(args: argparse.Namespace) -> None:
    from tfbivae import storage

    # Whatever can be refused is refused here, before the seconds that TensorFlow takes to load.
    start = time.perf_counter()
    storage.check_destination(args.out)
    settings = options.settings_from(args)
    data = options.read_data(args.data, args)
    data.check_trainable()
    inputs = _other_inputs(args, data)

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


def _other_inputs(args: argparse.Namespace, data: "Interactions") -> dict[str, Any]:
    """The keywords of `fit` that are not settings."""
    devices = args.devices
    if devices and len(devices) == 1 and devices[0].isdecimal():
        devices = int(devices[0])
    validation = options.read_beside(args.validation, data, args)
    return {"validation": validation, "devices": devices, "resume": args.resume}
