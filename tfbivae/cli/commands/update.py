"""Add new interactions to a saved model, or make it forget users or items."""

import argparse
import time

from tfbivae.cli import listing, options, side_information
from tfbivae.cli.printing import print_json
from tfbivae.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_model(parser)
    add = parser.add_argument
    add("data", nargs="?", metavar="DATA", help="new rows, read as the model's own data was")
    add("--out", required=True, metavar="MODEL", help="a new folder, or a model to replace")
    add("--epochs", type=int, metavar="N", help="passes over all rows (a quarter of the model's)")
    for side in ("users", "items"):
        listing.add_id_list(parser, f"forget-{side}", f"remove these {side}")
    options.add_running(parser)
    options.add_reading(parser, filters=False)
    side_information.add_arguments(parser)


def run(args: argparse.Namespace) -> None:
    from tfbivae import storage
    from tfbivae.recommender import load

    start = time.perf_counter()
    storage.check_destination(args.out)
    model = load(args.model, verify=True)
    data = options.read_beside(args.data, model.seen, args)
    forget = {name: listing.id_list(args, name) or () for name in ("forget_users", "forget_items")}
    inputs = side_information.read(args, model.seen)
    if data is None and not any(forget.values()) and not inputs:
        raise InputError("there is nothing to add or to forget. Pass DATA, or --forget-users.")

    from tfbivae.training.distribution import is_chief
    from tfbivae.updating import update

    inputs |= forget | {"devices": options.devices(args), "verbose": not args.quiet}
    model = update(model, data, epochs=args.epochs, **inputs)
    if not is_chief():
        return
    model.save(args.out)
    result = {"model": args.out, "seconds": time.perf_counter() - start, **model.record["update"]}
    if args.json:
        print_json(result)
        return
    added, removed = (
        ", ".join(f"{count:,} {name}" for name, count in result[change].items())
        for change in ("added", "removed")
    )
    print(f"Saved {args.out} in {result['seconds']:.0f} s. Added {added}. Removed {removed}.")
