"""Which column holds what, from the names people give them."""

import re
from collections.abc import Iterable, Sequence

from tfbivae.errors import InputError

_USER = (
    "user|u|customer|cust|client|member|visitor|account|shopper|buyer|reviewer|listener|reader"
    "|viewer|subscriber|player|student|person"
)
_ITEM = (
    "item|i|product|prod|stock|sku|asin|isbn|article|movie|film|anime|video|book|artist|track"
    "|song|game|business|venue|recipe|course|content"
)
_KEY = "(id|uuid|code|no|number|key|idx|index)?"
_COUNT = "(play|click|view|listen|purchase)?counts?|plays|clicks|views|purchases"
_EVENT = (
    "invoice|order|purchase|transaction|sale|event|click|view|visit|review|unixreview|rating"
    "|interaction|created|purchased|ordered|rated|viewed|clicked|watched|played|unix"
)
# A later pattern of a role is tried only when no column matches an earlier one.
_NAMES = {
    "user": (f"({_USER}){_KEY}", f"({_USER})(name|email)", f"(session|playlist|profile){_KEY}"),
    "item": (f"({_ITEM}){_KEY}", f"({_ITEM})(name|title)"),
    "value": (
        f"({_ITEM}|{_USER}|order)?(rating|stars|overall|quantity|qty)|{_COUNT}",
        "value|weight|score|label|amount|liked|clicked|purchased",
    ),
    "time": (
        f"({_EVENT})?(timestamp|datetime|date|at|ts)(utc|ms)?",
        f"({_EVENT})?time(utc|ms)?|.*timestamp",
    ),
    "title": (f"({_ITEM})?(title|name)", f"({_ITEM})?(description|text)"),
    "other": ("id|genres?|source|target|from|to",),
}


def _key(name: str) -> str:
    # RecBole's files add a type to each name, as in "user_id:token".
    return re.sub(r":(token|float)$|[\W_]", "", name.casefold())


def candidates(columns: Iterable[str], role: str, ids_only: bool = False) -> list[str]:
    """The columns whose names fit a role best. `ids_only` leaves out names and titles."""
    keys = {name: _key(name) for name in columns}
    for pattern in _NAMES[role][: 1 if ids_only else None]:
        if found := [name for name, key in keys.items() if re.fullmatch(pattern, key)]:
            return found
    return []


def id_column(columns: Sequence[str], side: str) -> str | None:
    """The column whose name says that it holds the ids, in a table about users or items."""
    plain = [name for name in columns if name.casefold() == "id"]
    return next(iter(plain + candidates(columns, side, ids_only=True)), None)


def roles_named(cells: Sequence[str]) -> set[str]:
    """The roles that a row's cells would name, were it a header."""
    return {role for role in _NAMES if candidates(cells, role)}


def named(columns: Sequence[str], wanted: str) -> str | None:
    """The column a caller means: by exact name, then in any case, then by position from 1."""
    if wanted in columns:
        return wanted
    if len(alike := [name for name in columns if _key(name) == _key(wanted)]) == 1:
        return alike[0]
    if wanted.isdecimal() and 1 <= int(wanted) <= len(columns):
        return columns[int(wanted) - 1]
    return None


def listing(columns: Sequence[str], conjunction: str = "and") -> str:
    """Names for a one-line message."""
    shown = [repr(name[:40]) for name in columns[:12]]
    if len(columns) > len(shown):
        shown.append(f"{len(columns) - len(shown):,} more")
    return f" {conjunction} ".join(filter(None, [", ".join(shown[:-1]), shown[-1]]))


def choose(source: str, columns: Sequence[str], wanted: dict[str, str | None]) -> dict[str, str]:
    """The column of each role that has one. `wanted` holds the caller's choices, or None."""
    if not columns:
        raise InputError(f"{source}: there are no columns. Give one of users and one of items.")
    chosen: dict[str, str] = {}
    for role, name in wanted.items():
        if name is None or (name == "none" and role in ("value", "time")):
            continue
        if (column := named(columns, name)) is None:
            raise InputError(
                f"{source}: there is no column {name!r}. Give --{role}-column one of "
                f"{listing(columns, 'or')}."
            )
        if column in chosen.values():
            raise InputError(f"{source}: {column!r} is named twice. Change --{role}-column.")
        chosen[role] = column
    for role in (role for role, name in wanted.items() if name is None):
        found = candidates((name for name in columns if name not in chosen.values()), role)
        if len(found) == 1:
            chosen[role] = found[0]
        elif found and role != "time":  # which is an error only when time is needed
            raise InputError(f"{source}: {undecided(role, found)}")
    free = [name for name in columns if name not in chosen.values()]
    for role in ("user", "item"):
        if role not in chosen:
            if len(columns) != 2 or not free or chosen.keys() - {"user", "item"}:
                raise InputError(f"{source}: {undecided(role, free or columns)}")
            chosen[role] = free.pop(0)
    return {role: chosen[role] for role in wanted if role in chosen}


def undecided(role: str, columns: Sequence[str]) -> str:
    """The cause and cure when a role's column cannot be chosen."""
    return (
        f"cannot tell which column holds the {role}: {listing(columns, 'or')}. "
        f"Pass --{role}-column."
    )
