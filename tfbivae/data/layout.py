"""Where the table in a text file starts, what separates its cells, and whether it has a header."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

from tfbivae.data import columns
from tfbivae.errors import InputError

_HEAD_BYTES = 1 << 20
_SAMPLE_LINES = 200
_TITLE_LINES = 30
UNIT = "\x1f"  # stands in for "::", as parsers take one character
_SEPARATORS = ("\t", UNIT, ";", ",", "|")  # the first of equals wins
_NOT_A_TABLE = re.compile(rb'[^\n]*\x00|\s*(\[?\s*\{\s*"|\[\s*\[|<[?!]|<html|%PDF|\x89PNG)')
_BOM = b"\xef\xbb\xbf"


@dataclass(frozen=True)
class Layout:
    """What the head of a file says about the rest."""

    path: Path
    separator: str
    quoted: bool
    padded: bool
    """Runs of spaces, or spaces before quotes, which Arrow would take for content."""
    titles: int
    """Lines with text above the table."""
    has_header: bool
    names: list[str]
    """Blank where there is no header, and then without empty columns at the end."""
    width: int
    start: int
    """The byte at which the data begins."""
    rows: int
    """An estimate."""


def find_layout(path: Path, expected: Sequence[str] = ()) -> Layout:
    """Read the head of a file. A row that holds one of the `expected` names is a header."""
    with pa.OSFile(str(path)) as file:
        stream = decompressed(file)
        head = stream.read(_HEAD_BYTES)
        share = file.tell() / max(1, path.stat().st_size)
    whole = len(head) < _HEAD_BYTES
    bom = len(_BOM) if head.startswith(_BOM) else 0
    if not head[bom:].strip():
        raise InputError(f"{path}: the file is empty. Export it again.")
    if _NOT_A_TABLE.match(head[bom:]):
        raise InputError(f"{path}: this is not a text table. Save it as UTF-8 CSV or as Parquet.")
    raw = head[bom:].splitlines(keepends=True)[: None if whole else -1]
    lines = [line.decode(errors="replace") for line in raw[:_SAMPLE_LINES]]
    separator = _find_separator(lines)
    if separator is None:
        raise InputError(
            f"{path}: this is not a table of two or more columns. Separate them with commas, "
            "tabs, semicolons, spaces or '::'."
        )
    quoted = separator != UNIT and (
        b'"' not in head or _quotes_pair_up(path, raw, separator, whole)
    )
    records = list(_records(lines, separator, quoted))
    at, is_header = _find_start([cells for cells, _, _ in records], expected)
    cells, first, last = records[at]
    padded = separator == " " or (
        quoted and records != list(_records(lines, separator, quoted, skip_spaces=False))
    )
    filled = max(place for row, _, _ in records[at:] for place, cell in enumerate(row, 1) if cell)
    names, start = (cells, last) if is_header else ([""] * min(filled, len(cells)), first)
    offset, rows = bom + sum(map(len, raw[:start])), int(len(raw) / share)
    return Layout(path, separator, quoted, padded, at, is_header, names, len(cells), offset, rows)


def decompressed(file: pa.NativeFile) -> pa.NativeFile:
    """The file's content, whether or not it is gzipped."""
    gzipped = file.read(2) == b"\x1f\x8b"
    file.seek(0)
    return pa.input_stream(file, compression="gzip" if gzipped else None)


def _records(
    lines: Sequence[str], separator: str, quoted: bool = True, skip_spaces: bool = True
) -> Iterator[tuple[list[str], int, int]]:
    """The cells of each row that is not blank, with the range of lines it takes."""
    reader = csv.reader(
        (line.replace("::", UNIT) if separator == UNIT else line for line in lines),
        delimiter=separator,
        quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
        skipinitialspace=skip_spaces,
    )
    first = 0
    # The csv module refuses a cell over 128 KB; the rows before it are sample enough.
    with suppress(csv.Error):
        for cells in reader:
            cells = [cell.strip() for cell in cells if cell or separator != " "]
            if any(cells):
                yield cells, first, reader.line_num
            first = reader.line_num


def _usual_width(rows: Iterable[list[str]]) -> tuple[int, int]:
    """The most common number of cells above one, and how many rows have it."""
    widths = Counter(len(cells) for cells in rows if len(cells) > 1)
    return max(reversed(widths.items()), key=lambda pair: pair[1], default=(0, 0))


def _find_separator(lines: Sequence[str]) -> str | None:
    support = {
        separator: _usual_width(cells for cells, _, _ in _records(lines, separator))[1]
        for separator in (*_SEPARATORS, " ")
    }
    # Titles and dates hold spaces, so spaces win only by a wide margin.
    support[" "] -= support[" "] // 2 if any(support[other] for other in _SEPARATORS) else 0
    best = max(support, key=support.__getitem__)
    return best if support[best] else None


def _quotes_pair_up(path: Path, lines: Sequence[bytes], separator: str, whole: bool) -> bool:
    """Whether quotes wrap cells. One that never closes would swallow the rows after it."""
    text = (line.decode(errors="replace") for line in lines)
    reader = csv.reader(text, delimiter=separator, skipinitialspace=True, strict=True)
    line = 0
    try:
        for _ in reader:
            line = reader.line_num
    except csv.Error as error:
        if "field limit" in str(error) or (not whole and reader.line_num == len(lines)):
            return True
        if separator == "\t":  # many writers of tabs never quote
            return False
        if reader.line_num > line + 1 or "end of data" in str(error):
            raise InputError(
                f"{path}: a quote on line {line + 1} never closes. Close it, or remove it."
            ) from None
    return True


def _find_start(rows: list[list[str]], expected: Sequence[str]) -> tuple[int, bool]:
    """The first row of the table, below any titles, and whether it is a header."""
    width, _ = _usual_width(rows)
    top = [(at, cells) for at, cells in enumerate(rows[:_TITLE_LINES]) if len(cells) > 1]
    for at, cells in top:
        if {"user", "item"} <= columns.roles_named(cells) and not any(map(_is_number, cells)):
            return at, True
    full = [at for at, cells in top if len(cells) == width and sum(map(bool, cells)) > 1]
    for at in full:
        if any(columns.named(rows[at], name) for name in expected if not name.isdecimal()):
            return at, True
    at = full[0] if full else next(at for at, cells in enumerate(rows) if len(cells) == width)
    return at, _is_header(rows[at], [cells for cells in rows[at + 1 :] if len(cells) == width])


def _is_number(cell: str) -> bool:
    return re.fullmatch(r"[-+]?\d[\d.,:/ -]*", cell) is not None


def _is_header(cells: list[str], below: list[list[str]]) -> bool:
    if cells == ["", *map(str, range(len(cells) - 1))]:  # pandas, with its index and no names
        return True
    if any(cell[:1].isdigit() for cell in cells):
        return False
    # One word such as "book" may be data; "book_id", or "book" beside "title", is not.
    if len(columns.roles_named(cells)) > 1 or any(
        re.fullmatch(r"(?i)user|item|id|[a-z]+[ _-]id", cell) for cell in cells
    ):
        return True
    return any(
        all(map(_is_number, values))
        or (not re.search(r"\d", name) and all(re.search(r"\d", value) for value in values))
        for name, *column in zip(cells, *below, strict=True)
        if name and (values := list(filter(None, column)))
    )
