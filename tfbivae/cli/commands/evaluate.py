"""Measure a model's lists on a test file, beside popularity's."""

import argparse

from tfbivae.cli.listing import add_keep_seen
from tfbivae.cli.options import add_json, add_model, add_reading, read_beside
from tfbivae.cli.printing import print_json


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model(parser)
    add = parser.add_argument
    add("test", metavar="TEST", help="held-out interactions, read with the model's threshold")
    add("--k", type=int, action="extend", nargs="+", metavar="N", help="list lengths (10 and 50)")
    add("--exclude", metavar="FILE", help="more rows that count as seen: the validation file")
    add_keep_seen(parser, "leave seen items in the lists, as the BiVAE paper does")
    add("--history", metavar="FILE", help="score held-out users by fold-in from these rows")
    add("--known-only", action="store_true", help="leave out unknown users and items")
    add_json(parser)
    add_reading(parser, filters=False)


def run(args: argparse.Namespace) -> None:
    from tfbivae.evaluation.protocols import DEFAULT_K, evaluate
    from tfbivae.recommender import load

    model = load(args.model, verify=True)
    report = evaluate(
        model,
        read_beside(args.test, model.seen, args),
        args.k or DEFAULT_K,
        exclude=read_beside(args.exclude, model.seen, args),
        keep_seen=args.keep_seen,
        history=read_beside(args.history, model.seen, args),
        known_only=args.known_only,
    )
    if args.json:
        print_json(report.as_dict())
    else:
        print(report)
