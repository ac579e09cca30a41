"""Add a version of a model to a folder that TF Serving can serve."""

import argparse

from tfbivae.cli import options
from tfbivae.cli.printing import print_json


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_model(parser)
    parser.add_argument("directory", metavar="DIR", help="gets DIR/1, then DIR/2, ...")
    parser.add_argument("--vectors", action="store_true", help="also write the vectors as Parquet")
    options.add_json(parser)


def run(args: argparse.Namespace) -> None:
    from tfbivae.recommender import load

    folder = load(args.model, verify=True).export(args.directory, vectors=args.vectors)
    if args.json:
        print_json({"path": str(folder), "version": int(folder.name)})
    else:
        print(folder)
