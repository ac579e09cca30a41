"""The command line: argument parsing and printing, nothing else."""

from tfbivae.cli.dispatch import main

__all__ = ["main"]
