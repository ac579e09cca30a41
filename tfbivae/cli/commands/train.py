"""Train a model on a file of interactions, and save it."""

import argparse
import time
from dataclasses import asdict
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
    add("--quiet", action="store_true", help="show no progress")
    options.add_json(parser)
    options.add_reading(parser)
    options.add_settings(parser)


def run(args: argparse.Namespace) -> None:
    from tfbivae.storage import check_destination

    # Whatever can be refused is refused here, before the seconds that TensorFlow takes to load.
    start = time.perf_counter()
    check_destination(args.out)
    settings = options.settings_from(args)
    data = options.read_data(args.data, args)
    data.check_trainable()
    inputs = _other_inputs(args, data)

    from tfbivae.api import fit

    model = fit(data, settings=settings, verbose=not args.quiet, **inputs)
    model.save(args.out)
    seconds = time.perf_counter() - start
    if args.json:
        result = {"model": args.out, "seconds": seconds, "data": asdict(data.summary)}
        print_json(result | {"settings": model.settings, "training": model.record})
    else:
        users, items = model.seen.matrix.shape
        print(f"Saved {args.out}: {users:,} users and {items:,} items, in {seconds:.0f} s.")


def _other_inputs(args: argparse.Namespace, data: "Interactions") -> dict[str, Any]:
    """The keywords of `fit` that are not settings."""
    return {"validation": options.read_beside(args.validation, data, args)}
