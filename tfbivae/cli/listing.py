"""The flags and the output of the commands that give lists."""

import argparse
import sys
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import TYPE_CHECKING, Any

from tfbivae.cli.options import add_ids, add_json
from tfbivae.cli.printing import note, print_json, print_table
from tfbivae.data.summary import counted

if TYPE_CHECKING:
    import pandas as pd

    from tfbivae.data.interactions import Interactions

_MOST_ALIGNED_ROWS = 10_000


def add_id_list(group: argparse._ActionsContainer, name: str, text: str) -> None:
    """--NAME and --NAME-file, which `id_list` reads."""
    add_ids(group, f"--{name}", "ID", text)
    group.add_argument(f"--{name}-file", metavar="FILE", help=f"{text}: one a line, or a table")


def id_list(
    args: argparse.Namespace, name: str, seen: "Interactions", side: str
) -> list[str] | None:
    """The ids of both flags, which are of users or items (`side`); None if neither was given."""
    from tfbivae.data.id_lists import read_ids

    ids, path = getattr(args, name), getattr(args, f"{name}_file")
    return ids if path is None else [*(ids or []), *read_ids(path, side, getattr(seen, f"{side}s"))]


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


def list_options(args: argparse.Namespace, seen: "Interactions", side: str) -> dict[str, Any]:
    """The fields of `ListOptions` that `add_output` and `add_filters` gave, for lists of `side`."""
    options = {"keep_seen": args.keep_seen, "titles": args.titles}
    return options | {name: id_list(args, name, seen, side) for name in ("allow", "deny")}


def noting_unknown(tables: Iterable["pd.DataFrame"]) -> Iterator["pd.DataFrame"]:
    """Passes lists on, and then says how many of the ids that asked were unknown."""
    unknown = 0
    for table in tables:
        unknown += ((table["source"] == "popular") & (table["rank"] == 1)).sum()
        yield table
    if unknown:
        note(f"Gave the popular list to {counted(unknown, f'unknown {table.columns[0]}s')}.")


def show(tables: Iterable["pd.DataFrame"], args: argparse.Namespace, as_csv: bool = False) -> None:
    """Send lists where the flags say. Only a short result is aligned; a long one is CSV."""
    if args.out is not None:
        from tfbivae.recommender.output import write_lists

        rows = write_lists(tables, args.out)
        note(f"Wrote {counted(rows, 'rows')} to {args.out}.")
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
