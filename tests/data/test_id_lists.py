import pandas as pd
import pytest

from tfbivae.data.id_lists import read_ids
from tfbivae.errors import InputError

KNOWN = pd.Index(["book", "007", "a,b c"])


@pytest.mark.parametrize(
    ("text", "ids"),
    [
        ("", []),
        ("a,b c\n\n007", ["a,b c", "007"]),
        ("book\n007\n", ["book", "007"]),
        ('\ufeff"StockCode"\r\n"007"\r\na,b c\r\n', ["007", "a,b c"]),
        ('Name,SKU,Stock\n"Jam, red",007,0\nLost,,0\n', ["007"]),
        ("CustomerID;StockCode\n1;007\n", ["007"]),
        ("StockCode,Stock\n", []),
    ],
)
def test_a_file_of_ids_is_lines_or_a_table(tmp_path, text, ids):
    (tmp_path / "ids").write_bytes(text.encode())
    assert read_ids(tmp_path / "ids", "item", KNOWN) == ids


def test_utf_16_is_refused_rather_than_matching_nothing(tmp_path):
    (tmp_path / "ids").write_text("007\n", "utf-16")
    with pytest.raises(InputError, match="not UTF-8"):
        read_ids(tmp_path / "ids", "item", KNOWN)
