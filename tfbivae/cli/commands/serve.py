"""Serve an export over TF Serving's gRPC protocol, for where there is no Docker."""

import argparse
import logging
import signal
import sys

from tfbivae.cli import options
from tfbivae.cli.printing import print_json


def add_arguments(parser: argparse.ArgumentParser) -> None:
    from tfbivae.export.protocol import MODEL_NAME, PORT

    add = parser.add_argument
    add("directory", metavar="DIR", help="the folder that was given to `tfbivae export`")
    add("--port", type=int, default=PORT, metavar="N", help=f"default {PORT}; 0 picks a free one")
    add("--host", default="127.0.0.1", help="default %(default)s; there is no authentication")
    add("--name", default=MODEL_NAME, help="the model's name in requests; default %(default)s")
    options.add_json(parser)


def run(args: argparse.Namespace) -> None:
    from tfbivae.export.server import Server

    logging.getLogger("tfbivae.export").setLevel(logging.INFO)
    with Server(args.directory, args.port, args.host, args.name) as server:
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
        if args.json:
            print_json({"name": server.name, "version": server.version, "address": server.address})
        else:
            print(f"Serving version {server.version} of {server.name!r} on {server.address}")
        sys.stdout.flush()
        server.wait()
