"""Search for better settings than the preset's, and save the best model.

The first trial is the preset itself. A setting that is given stays fixed. Repeat the command to go
on after an interruption, or with a larger budget.
"""

import argparse
from pathlib import Path

from tfbivae.cli import options
from tfbivae.cli.printing import print_json, print_table


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_data(parser)
    add = parser.add_argument
    add("--out", required=True, metavar="DIR", help="a new folder, or a search to go on with")
    add("--trials", type=int, metavar="N", help="how many in all (30 if there is no --minutes)")
    add("--minutes", type=float, metavar="M", help="start no trial likely to end after this")
    options.add_training(parser)


def run(args: argparse.Namespace) -> None:
    settings = options.settings_from(args)
    data = options.read_data(args.data, args)
    data.check_trainable()
    inputs = options.training_inputs(args, data)

    from tfbivae.tuning import tune

    budget = {"trials": args.trials, "minutes": args.minutes}
    tuned = tune(data, out=args.out, settings=settings, verbose=not args.quiet, **budget, **inputs)
    if tuned is None:
        return
    table, folder = tuned.trials, Path(args.out)
    first, best = table.iloc[0], table.loc[table["ndcg"].idxmax()]
    if args.json:
        result = {"model": str(folder / "best"), "best_trial": best["trial"], "ndcg": best["ndcg"]}
        result |= {"default_ndcg": first["ndcg"], "settings": tuned.best.settings}
        print_json(result | {"trials": table.to_dict("records")})
        return
    print_table(table[["trial", "status", "ndcg", "seconds"]])
    against = f"has {first['ndcg']:.4f}" if first["status"] == "done" else "diverged"
    print(
        f"\nTrial {best['trial']} is the best, with validation NDCG@"
        f"{tuned.best.settings['validation_k']} of {best['ndcg']:.4f}; the preset {against}.\n"
        f"Saved {folder / 'best'}. To train with its settings: --config {folder / 'settings.json'}"
        f"\nEvery trial's settings are in {folder / 'trials.csv'}."
    )
