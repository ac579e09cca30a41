"""Train BiVAE and other models on one split, and measure them side by side.

DATA is split at random, unless it is a folder that `tfbivae split` wrote or --test is given.
The settings and side information are those of the model bivae, which is not tuned.
Every other model is tuned on the validation part.
"""

import argparse

from tfbivae.baselines import DEFAULT_MODELS, DEFAULT_TRIALS, NAMES, canonical
from tfbivae.cli import options
from tfbivae.cli.printing import print_json
from tfbivae.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("data", nargs="+", metavar="DATA", help="tables of interactions, or the folder of a split")
    add(
        "--models",
        action="extend",
        nargs="+",
        metavar="NAME",
        help=f"of {', '.join(NAMES)}, or all; the others are tested against the first "
        f"(default: {' '.join(DEFAULT_MODELS)})",
    )
    add("--test", metavar="FILE", help="held-out interactions; DATA is then the training part")
    add("--k", type=int, action="extend", nargs="+", metavar="N", help="list lengths (10 and 50)")
    add(
        "--trials",
        type=int,
        default=DEFAULT_TRIALS,
        metavar="N",
        help="the most fits in each model's search (%(default)s)",
    )
    add("--keep-seen", action="store_true", help="leave seen items in lists, as the paper does")
    add("--known-only", action="store_true", help="leave out unknown users and items")
    options.add_training(parser)


def run(args: argparse.Namespace) -> None:
    from tfbivae.comparison import compare
    from tfbivae.config import Settings
    from tfbivae.data.splits import split_files
    from tfbivae.evaluation.protocols import DEFAULT_K

    models = args.models and (NAMES if "all" in args.models else [*map(canonical, args.models)])
    changes = dict(options.settings_from(args).as_dict().items() - Settings().as_dict().items())
    if len(args.data) == 1 and (files := split_files(folder := args.data[0])):
        if args.validation or args.test:
            raise InputError(f"{folder}: it holds a split. Leave out --validation and --test.")
        args.data, args.validation, args.test = map(str, files)
    data = options.read_data(args.data, args)
    inputs = options.training_inputs(args, data)
    result = compare(
        data,
        models,
        test=options.read_beside(args.test, data, args),
        k=args.k or DEFAULT_K,
        trials=args.trials,
        keep_seen=args.keep_seen,
        known_only=args.known_only,
        verbose=not args.quiet,
        **{name: value for name, value in inputs.items() if value is not None} | changes,
    )
    if args.json:
        print_json(result.as_dict())
    else:
        print(result)
