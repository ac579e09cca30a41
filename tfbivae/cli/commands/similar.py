"""List items like an item, users like a user, or the users for an item."""

import argparse

from tfbivae.cli import listing
from tfbivae.cli.options import add_ids, add_model


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model(parser)
    what = parser.add_mutually_exclusive_group(required=True)
    add_ids(what, "--item", "ID", "the items nearest to these")
    add_ids(what, "--user", "ID", "the users nearest to these")
    add_ids(what, "--users-for", "ITEM", "the users most likely to take these items")
    what.add_argument("--all-items", action="store_true", help="the items nearest to every item")
    listing.add_output(parser)
    listing.add_filters(parser)


def run(args: argparse.Namespace) -> None:
    from tfbivae.recommender import load

    model = load(args.model)
    options = listing.list_options(
        args, model.seen, "user" if args.user or args.users_for else "item"
    )
    if args.user:
        table = model.similar_users(args.user, args.k, **options)
    elif args.users_for:
        table = model.users_for(args.users_for, args.k, **options)
    else:
        table = model.similar_items(args.item, args.k, **options)
    listing.show(listing.noting_unknown([table]), args, as_csv=args.all_items)
