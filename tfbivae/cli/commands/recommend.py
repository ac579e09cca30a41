"""List the best items for some users, for all of them, or for a history."""

import argparse

from tfbivae.cli import listing
from tfbivae.cli.options import add_ids, add_model


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model(parser)
    who = parser.add_mutually_exclusive_group(required=True)
    add_ids(who, "--user", "ID", "these users; an unknown one gets popular items")
    add_ids(who, "--history", "ITEM", "someone new, who has these items")
    who.add_argument("--all", action="store_true", help="every user; without --out, prints CSV")
    listing.add_output(parser)
    listing.add_filters(parser)
    add = parser.add_argument_group("uncertainty").add_argument
    add("--spread", action="store_true", help="add each score's posterior standard deviation")
    add(
        "--explore",
        type=float,
        nargs="?",
        const=1.0,
        default=0.0,
        metavar="X",
        help="rank by a draw from the posterior, with its spread multiplied by X (1 if left out)",
    )
    add("--seed", type=int, metavar="N", help="repeat an earlier draw")


def run(args: argparse.Namespace) -> None:
    from tfbivae.recommender import load

    model = load(args.model, verify=args.all)
    options = listing.list_options(args, model.seen, "item")
    options.update(spread=args.spread, explore=args.explore, seed=args.seed)
    if args.history is None:
        tables = model.recommend_in_batches(args.user, args.k, **options)
    else:
        tables = iter([model.recommend_from_history(args.history, args.k, **options)])
    listing.show(listing.noting_unknown(tables) if args.user else tables, args, as_csv=args.all)
