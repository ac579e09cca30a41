"""Titles, joined onto lists by id."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from tfbivae.data.ids import normalise
from tfbivae.data.tables import read_titles


def as_titles(source: Any) -> pd.Series:
    """Titles by id, from a file, a DataFrame, a Series or a dict."""
    if not isinstance(source, Mapping | pd.Series):
        return read_titles(source)
    titles = pd.Series(source, dtype=object).dropna().astype(str)
    titles.index = normalise(titles.index)
    return titles[~titles.index.duplicated()]


def with_titles(table: pd.DataFrame, column: str, titles: pd.Series) -> pd.DataFrame:
    """The table with a column `title` for the ids of `column`; "" where there is none."""
    return table.assign(title=titles.reindex(table[column], fill_value="").array)
