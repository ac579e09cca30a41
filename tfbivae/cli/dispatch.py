"""Finds the command, runs it, and turns its outcome into an exit status."""

import argparse
import os
import pkgutil
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Any, NoReturn

from tfbivae.cli import commands
from tfbivae.cli.printing import note
from tfbivae.cli.quiet import only_our_messages
from tfbivae.errors import InputError, TfbivaeError


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See `{self.prog} --help`.")


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> None:
        from importlib.metadata import version

        print(f"tfbivae {version('tfbivae')}")
        parser.exit()


def build_parser(only: str | None = None) -> argparse.ArgumentParser:
    """The parser of every command; or, if `only` names one, of that command alone."""
    parser = _Parser(prog="tfbivae", description="Recommendations from a log of who took what.")
    parser.add_argument("--version", action=_Version, nargs=0, help="print the version")
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND")
    names = [module.name for module in pkgutil.iter_modules(commands.__path__)]
    for name in [only] if only in names else names:
        module = import_module(f"{commands.__name__}.{name}")
        summary = (module.__doc__ or "").partition("\n")[0]
        command = subparsers.add_parser(name, help=summary, description=module.__doc__)
        module.add_arguments(command)
        command.add_argument(
            "--debug", action="store_true", help="show TensorFlow's logs, and tracebacks"
        )
        command.set_defaults(run=module.run, refuse=command.error)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command. The status is 0, 2 for a fault in the input, or 130 after Ctrl-C."""
    argv = sys.argv[1:] if argv is None else [str(word) for word in argv]
    if "--debug" in argv:
        return _run(argv)
    try:
        with only_our_messages():
            return _run(argv)
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        # Python flushes standard output once more on exit, which would fail again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except TfbivaeError as error:
        problem = str(error)
    except OSError as error:
        problem = f"{error.filename}: {error.strerror}." if error.filename else str(error)
    except MemoryError:
        problem = "out of memory. Use less data or fewer dimensions, or a larger machine."
    note(f"tfbivae: error: {' '.join(problem.splitlines())}")
    return 2


def _run(argv: list[str]) -> int:
    parser = build_parser(argv[0] if argv else None)
    args, unknown = parser.parse_known_args(argv)
    if unknown:  # argparse would point to the help of the program, not of the command
        getattr(args, "refuse", parser.error)(f"unrecognized arguments: {' '.join(unknown)}")
    if "run" in args:
        args.run(args)
    else:
        parser.print_help()
    sys.stdout.flush()
    return 0
