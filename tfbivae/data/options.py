"""How a table is to be read."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields
from difflib import get_close_matches
from typing import Any

import numpy as np

from tfbivae.errors import InputError


@dataclass(frozen=True)
class ReadOptions:
    """The options of `read_interactions`. Every field is JSON.

    A column is given by name or by position from 1, and is found by its name when left out.
    A value or time column of "none" is not read.
    """

    user_column: str | None = None
    item_column: str | None = None
    value_column: str | None = None
    time_column: str | None = None
    threshold: float | None = None
    """The lowest value that counts as a positive. By default anything above zero does."""
    counts: bool = False
    """Keep values, added up over repeats of a pair, where otherwise every entry is 1."""
    min_user_count: int = 1
    min_item_count: int = 1
    drop_users: tuple[str, ...] = ()
    drop_items: tuple[str, ...] = ()
    """Ids whose rows are never read, such as a code for postage."""
    date_format: str | None = None
    """A strptime pattern, for dates that can be read in more than one way."""

    def __post_init__(self) -> None:
        if self.threshold is not None and not (
            isinstance(self.threshold, int | float) and math.isfinite(self.threshold)
        ):
            raise InputError(f"--threshold must be a number, not {self.threshold!r}.")
        for side, count in (("user", self.min_user_count), ("item", self.min_item_count)):
            if not isinstance(count, int) or count < 1:
                raise InputError(f"--min-{side}-count must be 1 or more, not {count!r}.")

    @classmethod
    def from_mapping(cls, options: Mapping[str, Any]) -> "ReadOptions":
        """Options by name; None leaves one at its default."""
        from tfbivae.data.ids import normalise  # pandas would slow down `tfbivae --help`

        names = [option.name for option in fields(cls)]
        plain: dict[str, Any] = {}
        for name, value in options.items():
            if name not in names:
                (nearest,) = get_close_matches(name, names, n=1, cutoff=0)
                raise InputError(f"There is no reading option {name!r}. Did you mean {nearest!r}?")
            if value is not None and name.startswith("drop_"):
                plain[name] = tuple(normalise(value))
            elif value is not None:
                value = value.item() if isinstance(value, np.generic) else value
                plain[name] = str(value) if name.endswith("_column") else value
        return cls(**plain)

    def columns(self) -> dict[str, str | None]:
        """The column asked for in each role."""
        return {role: getattr(self, f"{role}_column") for role in ("user", "item", "value", "time")}
