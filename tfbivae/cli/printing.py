"""Results go to standard output, and notes to standard error."""

import json
import math
import re
import sys
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def note(message: object) -> None:
    """Tell the person at the terminal something that is not the result."""
    print("\n".join(map(_printable, str(message).split("\n"))), file=sys.stderr, flush=True)


def print_json(result: Any) -> None:
    """Print strict JSON. NumPy values are allowed, and NaN becomes null."""
    print(json.dumps(_plain(result), indent=2))


def print_table(table: "pd.DataFrame", as_json: bool = False) -> None:
    """Print aligned columns, without the index; or a JSON list with one object per row."""
    if as_json:
        print_json(table.to_dict("records"))
        return
    columns = []
    for name, column in table.items():
        kind = column.dtype.kind
        cells = [f"{cell:.4f}" if kind == "f" else _printable(str(cell)) for cell in column]
        width = max(map(len, cells := [_printable(str(name)), *cells]))
        columns.append(
            [cell.rjust(width) if kind in "iuf" else cell.ljust(width) for cell in cells]
        )
    print("\n".join("  ".join(row).rstrip() for row in zip(*columns, strict=True)))


def _printable(text: str) -> str:
    """An id or a title must not be able to move the cursor or forge a row."""
    return _CONTROL.sub(lambda match: repr(match[0])[1:-1], text)


def _plain(value: Any) -> Any:
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
