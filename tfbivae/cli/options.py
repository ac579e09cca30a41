"""Groups of flags that several commands share, each with the function that reads it."""

import argparse
from dataclasses import fields, replace
from typing import TYPE_CHECKING, Any

from tfbivae.cli import side_information
from tfbivae.cli.printing import note
from tfbivae.data.options import ReadOptions
from tfbivae.errors import SettingsError

if TYPE_CHECKING:
    from tfbivae.config import Settings
    from tfbivae.data.interactions import Interactions

_SETTING = "setting_"


def add_json(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print the result as JSON")


def add_model(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a folder that `tfbivae train` wrote")


def add_data(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "data", nargs="+", metavar="DATA", help="tables with a row each time a user took an item"
    )


def add_ids(group: argparse._ActionsContainer, flag: str, metavar: str, text: str) -> None:
    """A flag that takes ids, and may be repeated."""
    group.add_argument(flag, action="extend", nargs="+", metavar=metavar, help=text)


def add_reading(parser: argparse.ArgumentParser, filters: bool = True) -> None:
    """How to read a table. Without `filters`, only the flags that find and parse its columns."""
    group = parser.add_argument_group("reading")
    add = group.add_argument
    for role in ("user", "item", "value", "time"):
        add(f"--{role}-column", metavar="C", help=f"the {role}'s column, by name or number from 1")
    add("--date-format", metavar="PATTERN", help="how dates are written, such as %%d/%%m/%%Y")
    if filters:
        add("--threshold", type=float, metavar="X", help="the lowest rating that is a positive")
        add("--counts", action="store_true", default=None, help="keep values as counts")
        for side in ("user", "item"):
            add(f"--min-{side}-count", type=int, metavar="N", help=f"drop {side}s with fewer")
            add_ids(group, f"--drop-{side}s", "ID", f"skip these {side}s' rows, in updates too")


def reading_options(args: argparse.Namespace) -> dict[str, Any]:
    """The keywords for `read_interactions` that were given."""
    given = {field.name: getattr(args, field.name, None) for field in fields(ReadOptions)}
    return {name: value for name, value in given.items() if value is not None}


def read_data(
    path: str | list[str], args: argparse.Namespace, like: "Interactions | None" = None
) -> "Interactions":
    """Read a table as the flags say, and otherwise as `like` was read. Note what was read."""
    from tfbivae.data.reading import read_interactions, read_like

    given = reading_options(args)
    data = read_like(path, like.options, **given) if like else read_interactions(path, **given)
    note(data.summary)
    return data


def read_beside(
    path: str | list[str] | None, data: "Interactions", args: argparse.Namespace
) -> "Interactions | None":
    """Read a validation or test file, if there is one, by the same rules as `data`."""
    from tfbivae.data.reading import read_like

    if path is None:
        return None
    other = read_like(path, replace(data.options, **reading_options(args)))
    note(other.summary)
    return other


def add_settings(parser: argparse.ArgumentParser) -> argparse._ArgumentGroup:
    """The model's settings. Returns their group, for further calls of `add_setting`."""
    group = parser.add_argument_group("settings")
    add_setting(group, "preset", metavar="default|paper", help="the settings to start from")
    add_setting(group, "epochs", type=int, metavar="N", help="passes over the data")
    add_setting(group, "seed", type=int, metavar="N", help="the same seed gives the same model")
    add_setting(group, "repeats", action="store_true", help="recommend items a user already has")
    group.add_argument("--config", metavar="FILE", help="settings in JSON or TOML")
    group.add_argument(
        "--set",
        action="extend",
        nargs="+",
        default=[],
        metavar="NAME=VALUE",
        help="any setting; it overrides --config",
    )
    return group


def add_setting(group: argparse._ArgumentGroup, name: str, **keywords: Any) -> None:
    """A flag for the field of `Settings` with this name."""
    group.add_argument(
        f"--{name.replace('_', '-')}", dest=_SETTING + name, default=None, **keywords
    )


def settings_from(args: argparse.Namespace) -> "Settings":
    """The settings of --config, then of --set, then of the named flags."""
    from tfbivae.config import Settings, read_settings

    chosen = dict(read_settings(args.config)) if args.config else {}
    for assignment in args.set:
        name, equals, value = assignment.partition("=")
        if not equals:
            raise SettingsError(f"--set {assignment}: there is no '='. Write NAME=VALUE.")
        chosen[name.strip()] = value.strip()
    for name, value in vars(args).items():
        if name.startswith(_SETTING) and value is not None:
            chosen[name.removeprefix(_SETTING)] = value
    return Settings.from_mapping(chosen)


def add_running(parser: argparse.ArgumentParser) -> None:
    """Where training runs, and what it prints."""
    add = parser.add_argument
    add("--devices", nargs="+", metavar="D", help="how many GPUs, or which, such as GPU:0 GPU:1")
    add("--quiet", action="store_true", help="show no progress")
    add_json(parser)


def devices(args: argparse.Namespace) -> int | list[str] | None:
    """The count or the names that --devices gave."""
    given = args.devices
    return int(given[0]) if given and len(given) == 1 and given[0].isdecimal() else given


def add_training(parser: argparse.ArgumentParser) -> None:
    """Every flag that says what to train on and how, for `read_data` and `settings_from` too."""
    add = parser.add_argument
    add("--validation", metavar="FILE", help="picks the best epoch; neither trained on nor seen")
    add_running(parser)
    add_reading(parser)
    side_information.add_arguments(parser)
    settings = add_settings(parser)
    add_setting(settings, "ract", action="store_true", help="fine-tune on a ranking critic")


def training_inputs(args: argparse.Namespace, data: "Interactions") -> dict[str, Any]:
    """The keywords of `fit` that are not settings: validation, devices and side information."""
    validation = read_beside(args.validation, data, args)
    return {"validation": validation, "devices": devices(args), **side_information.read(args, data)}
