"""The flags and the output of the commands that give lists."""

import argparse
import sys
from collections.abc import Iterable
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tfbivae.cli.options import add_json
from tfbivae.cli.printing import note, print_json, print_table

if TYPE_CHECKING:
    import pandas as pd

_MOST_ALIGNED_ROWS = 10_000


def add_ids(group: argparse._ActionsContainer, flag: str, metavar: str, text: str) -> None:
    """A flag that takes ids, and may be repeated."""
    group.add_argument(flag, action="extend", nargs="+", metavar=metavar, help=text)


def add_id_list(group: argparse._ActionsContainer, name: str, text: str) -> None:
    """--NAME and --NAME-file, which `id_list` reads."""
    add_ids(group, f"--{name}", "ID", text)
    group.add_argument(f"--{name}-file", metavar="FILE", help=f"{text}, one id a line")


def id_list(args: argparse.Namespace, name: str) -> list[str] | None:
    """The ids of both flags, or None if neither was given."""
    ids, path = getattr(args, name), getattr(args, f"{name}_file")
    if path is None:
        return ids
    lines = Path(path).read_text("utf-8-sig", errors="replace").split("\n")
    return [*(ids or []), *filter(str.strip, lines)]


def add_keep_seen(group: argparse._ActionsContainer, text: str) -> None:
    """`args.keep_seen` is None when the model's own setting is to decide."""
    group.add_argument("--keep-seen", action=argparse.BooleanOptionalAction, help=text)


def add_output(parser: argparse.ArgumentParser, k: int = 10) -> None:
    parser.add_argument("--k", type=int, default=k, metavar="N", help=f"list length (default {k})")
    parser.add_argument("--titles", metavar="FILE", help="a table of ids and titles to join on")
    parser.add_argument("--out", metavar="FILE", help="write a .csv, .tsv or .parquet file")
    add_json(parser)


def add_filters(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("filters")
    add_keep_seen(group, "list items that the user already has (default: as the model's --repeats)")
    for name, text in (("allow", "list only"), ("deny", "never list")):
        add_id_list(group, name, f"{text} these")


def list_options(args: argparse.Namespace) -> dict[str, Any]:
    """The fields of `ListOptions` that `add_output` and `add_filters` gave."""
    options = {"keep_seen": args.keep_seen, "titles": args.titles}
    return options | {name: id_list(args, name) for name in ("allow", "deny")}


def show(tables: Iterable["pd.DataFrame"], args: argparse.Namespace, as_csv: bool = False) -> None:
    """Send lists where the flags say. Only a short result is aligned; a long one is CSV."""
    if args.out is not None:
        from tfbivae.recommender.output import write_lists

        rows = write_lists(tables, args.out)
        note(f"Wrote {rows:,} rows to {args.out}.")
        if args.json:
            print_json({"out": args.out, "rows": rows})
        return
    tables = iter(tables)
    first = [table for table in (next(tables), next(tables, None)) if table is not None]
    if args.json:
        _stream_json(chain(first, tables))
    elif as_csv or len(first) > 1 or len(first[0]) > _MOST_ALIGNED_ROWS:
        from tfbivae.recommender.output import write_csv

        write_csv(chain(first, tables), sys.stdout.buffer)
    else:
        print_table(first[0])


def _stream_json(tables: Iterable["pd.DataFrame"]) -> None:
    parts = (table.to_json(orient="records", double_precision=7)[1:-1] for table in tables)
    sys.stdout.write("[")
    for number, part in enumerate(filter(None, parts)):
        sys.stdout.write(f",{part}" if number else part)
    print("]")
