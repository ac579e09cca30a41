"""docs/reference.md lists everything that is public, and nothing that is not there."""

import inspect
import pkgutil
import re
from dataclasses import fields
from pathlib import Path

import pytest

import tfbivae
from tfbivae import errors
from tfbivae.cli import commands
from tfbivae.cli.dispatch import build_parser

PAGE = (Path(__file__).parents[2] / "docs/reference.md").read_text(encoding="utf-8")
COMMANDS = {module.name for module in pkgutil.iter_modules(commands.__path__)}


def section(heading):
    return re.search(rf"^#+ {heading}\n(.*?)(?=^#|\Z)", PAGE, re.MULTILINE | re.DOTALL)[1]


def entries(heading):
    """What the first column of a section's tables names, each with the arguments shown."""
    cells = " ".join(re.findall(r"^\| (`.*?) \|", section(heading), re.MULTILINE))
    found = re.findall(r"`(\w+)(?:\((.*?)\))?[^`]*`", cells)
    return {name: set(re.findall(r"\w+", arguments)) for name, arguments in found}


def flags(text):
    return set(re.findall(r"--[a-z][a-z-]*", text))


def assert_arguments_exist(owner, listed):
    for name, arguments in listed.items():
        if arguments:
            assert arguments <= set(inspect.signature(getattr(owner, name)).parameters), name


def test_it_lists_every_command_with_its_flags(capsys):
    assert set(entries("Commands")) == COMMANDS
    shared, real = flags(section("Shared flags")), {"--version"}
    for command in COMMANDS:
        with pytest.raises(SystemExit):
            build_parser(command).parse_args([command, "--help"])
        taken = flags(capsys.readouterr().out.partition("\n\n")[0])
        own = flags(re.search(rf"^\| `{command}\b.*", section("Commands"), re.MULTILINE)[0])
        assert taken - shared <= own <= taken, command
        real |= taken
    assert shared <= real


def test_it_lists_every_public_name():
    assert set(entries("Python")) == set(tfbivae.__all__)
    assert_arguments_exist(tfbivae, entries("Python"))


def test_it_lists_every_member_of_a_recommender():
    members = {*dir(tfbivae.Recommender), *(field.name for field in fields(tfbivae.Recommender))}
    assert set(entries("Recommender")) == {name for name in members if not name.startswith("_")}
    assert_arguments_exist(tfbivae.Recommender, entries("Recommender"))


def test_it_lists_every_error():
    assert set(entries("Errors")) == set(dict(inspect.getmembers(errors, inspect.isclass)))
