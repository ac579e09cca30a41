"""Split interactions into training, validation and test files."""

import argparse
from dataclasses import asdict
from pathlib import Path

from tfbivae.cli import options, printing
from tfbivae.errors import InputError

# Each method's function in `tfbivae.data.splits`, and the keywords it takes.
_METHODS = {
    "random": ("random_split", {"seed", "validation", "test"}),
    "time": ("time_split", {"validation", "test"}),
    "last": ("leave_last_out", {"seed"}),
    "users": ("user_split", {"seed", "validation", "test", "held_out"}),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_data(parser)
    add = parser.add_argument
    add("--out", required=True, type=Path, metavar="DIR", help="the folder for the parts")
    add(
        "--method",
        choices=_METHODS,
        default="random",
        help="hold out random rows (the default), the latest rows, each user's last, or users",
    )
    add("--validation", type=float, metavar="SHARE", help="the share for validation (0.1)")
    add("--test", type=float, metavar="SHARE", help="the share for testing (0.1)")
    add("--held-out", type=float, metavar="SHARE", help="a held-out user's items to find (0.2)")
    add("--seed", type=int, metavar="N", help="the same seed gives the same split (0)")
    add("--format", choices=["csv", "tsv", "parquet"], default="csv", help="of the parts (csv)")
    add("--overwrite", action="store_true", help="replace parts that are already in DIR")
    options.add_reading(parser)
    options.add_json(parser)


def run(args: argparse.Namespace) -> None:
    import pandas as pd

    from tfbivae.data import splits
    from tfbivae.data.writing import write_together

    function, accepted = _METHODS[args.method]
    given = {name for name in _METHODS["users"][1] if getattr(args, name) is not None}
    if unused := sorted(given - accepted - {"seed"}):
        flag = unused[0].replace("_", "-")
        raise InputError(f"--{flag} has no meaning for --method {args.method}. Leave it out.")
    names = (splits.UserSplit if args.method == "users" else splits.Split)._fields
    paths = [args.out / f"{name}.{args.format}" for name in names]
    for path in filter(Path.exists, paths):
        if path.resolve() in (Path(source).resolve() for source in args.data):
            raise InputError(f"{path}: this would replace the input. Choose another --out.")
        if not args.overwrite:
            raise InputError(f"{path}: it exists. Choose another --out, or pass --overwrite.")

    data = options.read_data(args.data, args)
    keywords = {name: getattr(args, name) for name in given & accepted}
    parts = dict(zip(paths, getattr(splits, function)(data, **keywords), strict=True))
    write_together(parts)
    train = parts[paths[0]]
    # Held-out users are unknown by design, so only their items can be.
    by_user = args.method == "users"
    rows = [
        {
            "file": str(path),
            "interactions": len(part),
            "users": len(part.users),
            "items": len(part.items),
            "unknown": len(part)
            - part.aligned((part if by_user else train).users, train.items).nnz,
        }
        for path, part in parts.items()
    ]
    if args.json:
        written = dict(zip(names, rows, strict=True))
        printing.print_json({"method": args.method, "read": asdict(data.summary), "parts": written})
    else:
        printing.print_table(pd.DataFrame(rows))
