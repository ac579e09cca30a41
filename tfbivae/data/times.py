"""A column of dates or timestamps, as Unix seconds. Times with no zone are taken as UTC."""

from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tfbivae.data.values import is_text, trimmed
from tfbivae.errors import InputError

_CLOCKS = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")
_DAYS = ("%Y %m %d", "%d %m %Y", "%m %d %Y", "%d %b %Y", "%b %d %Y")
_CURE = "Pass --date-format, such as '%d/%m/%Y %H:%M', or write dates as 2024-01-31."


def parse_times(column: pa.ChunkedArray, date_format: str | None = None) -> np.ndarray:
    """float64 seconds, NaN where missing. Dates that can be read in two ways are an error."""
    if date_format is not None and (is_text(column) or pa.types.is_integer(column.type)):
        text = column.cast(pa.string())
        # A model's format also meets later files, which may hold plain timestamps.
        if not np.isnan(_read(trimmed(text[:100]), [date_format])).all():
            return _from_text(text, date_format)
    if (seconds := _unambiguous(column)) is not None:
        return seconds
    if not is_text(column):
        raise InputError(f"{column.type} is not a time. Pass another --time-column.")
    return _from_text(column, date_format)


def _from_text(column: pa.ChunkedArray, date_format: str | None) -> np.ndarray:
    distinct = pc.unique(column)
    return _only_reading(trimmed(distinct), date_format)[pc.index_in(column, distinct).to_numpy()]


def _unambiguous(column: pa.ChunkedArray) -> np.ndarray | None:
    """Numbers, timestamps and ISO 8601 text; None for anything else."""
    for kind in (pa.float64(), pa.timestamp("us", "UTC"), pa.timestamp("ns"), pa.timestamp("us")):
        with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
            column.slice(0, 100).cast(kind, safe=False)  # a failing cast is slow: fail early
            return _seconds(column.cast(kind, safe=False))
    return None


def _seconds(column: pa.ChunkedArray) -> np.ndarray:
    times = column.to_numpy(zero_copy_only=False)
    if pa.types.is_timestamp(column.type):
        return (times - np.datetime64(0, "s")) / np.timedelta64(1, "s")
    times = np.where(np.isfinite(times), times, np.nan)
    # Seconds reach 1e11 in the year 5138, so anything larger is in a finer unit.
    while (finer := times >= 1e11).any() and np.nanmax(times) < 1e20:
        np.divide(times, 1000, out=times, where=finer)
    return times


def _only_reading(text: pa.Array, date_format: str | None) -> np.ndarray:
    if date_format is not None:
        readings = [_read(text, [date_format])]
    elif (seconds := _unambiguous(pc.replace_substring_regex(text, " UTC$", ""))) is not None:
        return seconds
    else:
        readings = _readings(text)
    present = text.is_valid().to_numpy(zero_copy_only=False)
    unread = [np.flatnonzero(present & np.isnan(seconds)) for seconds in readings]
    whole = [seconds for seconds, rows in zip(readings, unread, strict=True) if not len(rows)]
    if not whole:
        example = text[int(min(unread, key=len)[0])].as_py()
        raise InputError(f"{example[:40]!r} cannot be read as a date like the others. {_CURE}")
    for other in whole[1:]:
        if len(differing := np.flatnonzero(present & (other != whole[0]))):
            example = text[int(differing[0])].as_py()
            raise InputError(f"day and month cannot be told apart in {example!r}. {_CURE}")
    return whole[0]


def _readings(text: pa.Array) -> list[np.ndarray]:
    """The times under each order of day, month and year that fits the first date."""
    text = pc.replace_substring_regex(text, r"(:\d\d)\.\d+", r"\1")
    text = pc.replace_substring_regex(text, r"[-./,\s]+", " ")
    text = pc.replace_substring_regex(text, r"(\d)T(\d)", r"\1 \2")
    first = text.drop_null()[:1]
    year = "%Y" if pc.match_substring_regex(first, r"\d{4}")[0].as_py() else "%y"
    layouts = [[day.replace("%Y", year) + clock for clock in _CLOCKS] for day in _DAYS]
    fitting = [formats for formats in layouts if not np.isnan(_read(first, formats)[0])]
    return [_read(text, formats) for formats in fitting or layouts[:1]]


def _read(text: pa.Array, formats: list[str]) -> np.ndarray:
    times = (pc.strptime(text, format_, "s", error_is_null=True) for format_ in formats)
    return _seconds(pc.coalesce(*times))
