"""Add new interactions to a saved model, or make it forget users or items."""

import argparse
import time
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tfbivae.cli import listing, options, side_information
from tfbivae.cli.printing import note, print_json
from tfbivae.data.summary import counted
from tfbivae.errors import InputError, NoRowsError

if TYPE_CHECKING:
    from tfbivae.recommender import Recommender

_KINDS = "users", "items", "interactions"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_model(parser)
    add = parser.add_argument
    add("data", nargs="*", metavar="DATA", help="new rows, read as the model's own data was")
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
    from tfbivae.updating import update

    start = time.perf_counter()
    storage.check_destination(args.out)
    model = load(args.model, verify=True)
    inputs = side_information.read(args, model.seen)
    for side in ("user", "item"):
        if ids := listing.id_list(args, f"forget_{side}s", model.seen, side):
            inputs[f"forget_{side}s"] = ids
    if not (args.data or inputs or args.forget_users_file or args.forget_items_file):
        raise InputError("there is nothing to add or to forget. Pass DATA, or --forget-users.")
    try:
        data = options.read_beside(args.data or None, model.seen, args)
    except NoRowsError as error:  # `update` would go on too, but the flags are applied here
        note(error)
        data = None

    inputs |= {"devices": options.devices(args), "verbose": not args.quiet}
    updated = update(model, data, epochs=args.epochs, **inputs)
    if updated is model:
        changes = _no_changes(model)
    else:
        from tfbivae.training.distribution import is_chief

        if not is_chief():
            return
        changes = updated.record["update"]
    if updated is not model or Path(args.out).resolve() != Path(args.model).resolve():
        updated.save(args.out)
    result = {"model": args.out, "seconds": time.perf_counter() - start, **changes}
    if args.json:
        print_json(result)
    elif updated is model:
        print(f"Nothing is new, so {args.out} holds the same model as before.")
    else:
        print(_in_words(result))


def _no_changes(model: "Recommender") -> dict[str, Any]:
    number, zeros = model.record.get("update", {}).get("number", 0), dict.fromkeys(_KINDS, 0)
    return {"number": number, "epochs": 0, "added": zeros, "removed": zeros}


def _in_words(result: dict[str, Any]) -> str:
    words = f"Saved {result['model']} in {result['seconds']:.0f} s."
    for change in ("added", "removed"):
        if counts := [counted(count, kind) for kind, count in result[change].items() if count]:
            words += f" {change.capitalize()} {', '.join(counts)}."
    return words
