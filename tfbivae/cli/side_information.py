"""The flags that name side information, for every command that trains."""

import argparse
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tfbivae.data.interactions import Interactions

_HELP = {
    "text": "{side} ids and text; or reviews, with a user and an item column",
    "graph": "links between {side}s: source, target",
    "attributes": "{side} ids, and a column for each attribute",
    "vectors": "{side} ids and numbers, such as sentence embeddings",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("side information")
    for kind, text in _HELP.items():
        for side in ("item", "user"):
            group.add_argument(f"--{side}-{kind}", metavar="FILE", help=text.format(side=side))


def read(args: argparse.Namespace, data: "Interactions") -> dict[str, Any]:
    """The files that were named, read and checked against `data`, as keywords of `fit`."""
    from tfbivae.features import SideInformation

    paths = {name: getattr(args, name) for name in SideInformation.NAMES}
    return SideInformation(**paths).read(data).given()
