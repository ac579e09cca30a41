"""Files that list users or items, such as those out of stock."""

import csv
import os
import re
from pathlib import Path

import pandas as pd

from tfbivae.data import columns
from tfbivae.data.tables import explained, open_table


def read_ids(path: str | os.PathLike[str], side: str, known: pd.Index) -> list[str]:
    """The ids in a file with one a line, or in a table whose header names their column.

    A first line that is one of the `known` ids, such as "book", is no header.
    """
    with explained(str(path)):
        lines = Path(path).expanduser().read_text("utf-8-sig").split("\n")
    names = [name.strip(' "') for name in re.split(r"[,;\t|]", lines[0])]
    if columns.id_column(names, side) is None or lines[0].strip() in known:
        found = lines
    elif len(names) == 1:  # which has no separator to find
        found = [cell for row in csv.reader(lines[1:], delimiter="\t") for cell in row]
    else:
        table = open_table(path, names)
        key = columns.id_column(table.columns, side) or table.columns[0]
        found = table.cells([key])[key].to_pylist()
    return list(filter(str.strip, found))
