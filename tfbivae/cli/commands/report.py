"""Write one HTML page on a model: accuracy, coverage, sample lists, a map and learning curves."""

import argparse
from pathlib import Path

from tfbivae.cli.listing import add_keep_seen
from tfbivae.cli.options import add_json, add_model, add_reading, read_beside
from tfbivae.cli.printing import print_json
from tfbivae.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model(parser)
    add = parser.add_argument
    add("--out", default="report.html", metavar="FILE", help="the page to write (%(default)s)")
    add("--test", metavar="FILE", help="held-out interactions, for the sections on accuracy")
    add("--exclude", metavar="FILE", help="more rows that count as seen: the validation file")
    add("--titles", metavar="FILE", help="a table of item ids and titles")
    add("--k", type=int, default=10, metavar="N", help="list length (%(default)s)")
    add_keep_seen(parser, "leave seen items in the lists, as the BiVAE paper does")
    add_json(parser)
    add_reading(parser, filters=False)


def run(args: argparse.Namespace) -> None:
    if Path(args.out).suffix.lower() not in (".html", ".htm"):  # so that no data file is replaced
        raise InputError(f"{args.out}: the report is a web page. End --out with .html.")

    from tfbivae.recommender import load
    from tfbivae.report import diagnose

    model = load(args.model, verify=True)
    test, exclude = (read_beside(path, model.seen, args) for path in (args.test, args.exclude))
    page = diagnose(
        model, test, exclude=exclude, titles=args.titles, k=args.k, keep_seen=args.keep_seen
    )
    page.save(args.out)
    if args.json:
        print_json({"out": args.out} | page.as_dict())
    else:
        print(f"Wrote {args.out}.")
