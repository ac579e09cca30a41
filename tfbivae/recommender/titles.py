"""Titles, joined onto lists by id."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from tfbivae.data.ids import normalise
from tfbivae.data.tables import read_titles


def as_titles(source: Any, side: str = "item") -> pd.Series:
    """Titles by id, from a file, a DataFrame, a Series or a dict."""
    if not isinstance(source, Mapping | pd.Series):
        return read_titles(source, side)
    titles = pd.Series(source, dtype=object).dropna().astype(str)
    titles.index = normalise(titles.index)
    return titles[~titles.index.duplicated()]


def with_titles(
    table: pd.DataFrame, column: str, titles: pd.Series, name: str = "title"
) -> pd.DataFrame:
    """The table with a column `name` for the ids of `column`; "" where there is no title."""
    return table.assign(**{name: titles.reindex(table[column], fill_value="").array})
