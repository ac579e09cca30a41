"""Train on a real shop's orders, and show what one customer is recommended."""

import argparse

from tfbivae.cli import options
from tfbivae.cli.printing import note, print_json, print_table

_SHOWN = 8
_K = 10


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--user", metavar="ID", help="the customer to show")
    parser.add_argument("--out", metavar="MODEL", help="also save the model, to try other commands")
    options.add_json(parser)
    options.add_settings(parser)


def run(args: argparse.Namespace) -> None:
    import numpy as np
    import pandas as pd

    from tfbivae.data import demo
    from tfbivae.data.ids import lookup
    from tfbivae.data.splits import random_split
    from tfbivae.errors import InputError
    from tfbivae.evaluation import evaluate
    from tfbivae.recommender.titles import with_titles
    from tfbivae.storage import check_destination

    if args.out is not None:
        check_destination(args.out)
    settings = options.settings_from(args)
    data, titles = demo.load()
    train, validation, test = random_split(data, seed=0)
    # Unless one is named, the first customer whose purchases just fill the table.
    rows = np.flatnonzero(train.user_degrees() == _SHOWN)
    row = rows[0] if args.user is None else lookup(train.users, args.user)[0]
    if row < 0:
        raise InputError(f"the demo has no customer {args.user!r}. Try {train.users[rows[0]]}.")
    note(demo.CREDIT)
    note(f"Training on {len(train):,} of {len(data):,} purchases; the rest test the model.")

    from tfbivae.api import fit

    model = fit(train, validation, settings=settings)
    if args.out is not None:
        model.save(args.out)
    user = train.users[row]
    bought = pd.DataFrame({"item": train.items.take(train.matrix[[row]].indices)})
    bought = with_titles(bought, "item", titles)
    best = model.recommend(user, _SHOWN, titles=titles)[["rank", "item", "title"]]
    report = evaluate(model, test, _K, exclude=validation)
    if args.json:
        lists = {"bought": bought.to_dict("records"), "recommended": best.to_dict("records")}
        print_json({"user": user, **lists, "evaluation": report.as_dict()})
        return
    print(f"\nCustomer {user} bought {len(bought)} products:")
    print_table(bought.head(2 * _SHOWN))
    print("\nRecommended next:")
    print_table(best)
    ours, popular = report.metrics[f"ndcg@{_K}"], report.popularity[f"ndcg@{_K}"]
    print(f"\nNDCG@{_K} on held-out purchases: {ours:.3f}, against {popular:.3f} for popularity.")
    print(f"Protocol: random 80/10/10 split; {report.protocol}.")
    print("\nWith your own data: tfbivae train orders.csv --out model")
