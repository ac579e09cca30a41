"""Show which items of a history contribute most to a recommendation."""

import argparse

from tfbivae.cli import listing
from tfbivae.cli.options import add_ids, add_model


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model(parser)
    who = parser.add_mutually_exclusive_group(required=True)
    who.add_argument("--user", metavar="ID", help="a user that the model knows")
    add_ids(who, "--history", "ITEM", "someone new, who has these items")
    add_ids(parser, "--item", "ID", "the items to explain (default: the first of the list)")
    listing.add_output(parser, k=5)


def run(args: argparse.Namespace) -> None:
    from tfbivae.recommender import load

    model = load(args.model)
    table = model.explain(args.user, args.item, args.k, history=args.history, titles=args.titles)
    listing.show([table], args)
