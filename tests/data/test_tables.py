import pandas as pd
import pytest

from tfbivae.data.tables import read_keyed, read_titles


@pytest.mark.parametrize(
    "text",
    [
        'Price,Description,SKU\n1,"Jam, red",007\n2,,7.0\n3,Tea: green,7\n4,Lost,\n5,Old,007\n',
        "007::Jam, red::Food\n7::Tea: green::Drink\n",
        "title\tid\nJam, red\t007\nTea: green\t7\n",
    ],
)
def test_titles_are_keyed_by_the_id_column(tmp_path, text):
    (tmp_path / "products").write_text(text)
    assert read_titles(tmp_path / "products").to_dict() == {"007": "Jam, red", "7": "Tea: green"}


def test_side_information_is_text_indexed_by_the_sides_ids():
    frame = pd.DataFrame({"bio": ["a", None], "age": [30, 41], "CustomerID": [17850.0, 2.0]})
    assert read_keyed(frame, "user").to_dict("index") == {
        "17850": {"bio": "a", "age": "30"},
        "2": {"bio": "", "age": "41"},
    }
