from datetime import UTC, datetime, timedelta, timezone

import numpy as np
import pandas as pd
import pytest

from tfbivae.data.reading import read_interactions
from tfbivae.data.splits import random_split, time_split
from tfbivae.errors import InputError

MOMENTS = [datetime(2024, 1, 5, 8, 20, tzinfo=UTC) + timedelta(hours=131 * n) for n in range(20)]


def with_times(times, **options):
    frame = pd.DataFrame({"user": range(len(times)), "item": "tea", "InvoiceDate": times})
    return read_interactions(frame, **options)


WRITERS = {
    **{
        pattern: lambda moment, pattern=pattern: moment.strftime(pattern)
        for pattern in [
            "%Y-%m-%d %H:%M:%S",
            "%Y-%m-%dT%H:%M:%S.%fZ",
            " %Y-%m-%d %H:%M:%S UTC",
            "%Y/%m/%d %H:%M",
            "%d/%m/%Y %H:%M",
            "%m/%d/%Y %I:%M %p",
            "%d.%m.%Y %H:%M:%S",
            "%m/%d/%y %H:%M",
            "%d-%b-%Y %H:%M",
            "%B %d, %Y %H:%M",
        ]
    },
    "zone": lambda moment: moment.astimezone(timezone(timedelta(hours=moment.day % 5))).isoformat(),
    "seconds": lambda moment: int(moment.timestamp()),
    "milliseconds": lambda moment: str(int(moment.timestamp()) * 10**3),
    "nanoseconds": lambda moment: int(moment.timestamp()) * 10**9,
    "aware": lambda moment: pd.Timestamp(moment).tz_convert("Asia/Tokyo"),
    "naive": lambda moment: moment.replace(tzinfo=None),
}


@pytest.mark.parametrize("form", WRITERS)
def test_every_spelling_gives_the_same_times(form):
    data = with_times([WRITERS[form](moment) for moment in MOMENTS])
    expected = [moment.timestamp() for moment in MOMENTS]
    np.testing.assert_allclose(data.required_times(), expected, rtol=0, atol=1e-3)


def test_day_and_month_in_doubt_are_an_error_only_when_time_is_needed():
    dates = [f"{day}/2/2024" for day in range(1, 11)]
    assert len(random_split(with_times(dates)).train) == 8
    with pytest.raises(InputError, match=r"told apart in '1/2/2024'\. Pass --date-format"):
        time_split(with_times(dates))
    times = with_times(dates, date_format="%d/%m/%Y").required_times()
    assert times[0] == datetime(2024, 2, 1, tzinfo=UTC).timestamp()


@pytest.mark.parametrize(
    ("times", "cause"),
    [
        (["2024-01-31", "soon"], "'soon' cannot be read"),
        (["31/01/2024", "01/31/2024"], "like the others"),
        (["2024-01-31", ""], "1 interactions have no time"),
        (["", ""], "2 interactions have no time"),
    ],
)
def test_bad_times_are_named_when_needed(times, cause):
    data = with_times(times)
    with pytest.raises(InputError, match=cause):
        data.required_times()


def test_no_time_column_or_two_are_named_when_needed():
    frame = pd.DataFrame({"user": [1], "item": [2], "order_date": [3], "created_at": [4]})
    with pytest.raises(InputError, match="'order_date' or 'created_at'"):
        time_split(frame)
    with pytest.raises(InputError, match="no column of times"):
        time_split(frame[["user", "item"]])
