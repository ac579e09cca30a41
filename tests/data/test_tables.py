import pandas as pd
import pytest

from tfbivae.data.tables import read_titles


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


def test_a_raw_logs_most_frequent_description_is_the_title():
    log = pd.DataFrame({"StockCode": 7, "Description": ["damaged", "Mug ", None, None, "Mug"]})
    assert read_titles(log).to_dict() == {"7": "Mug"}


def test_only_the_id_and_title_columns_are_decoded(tmp_path):
    (tmp_path / "products").write_bytes("SKU,Price,Name\n7,£2,Mug\n".encode("cp1252"))
    assert read_titles(tmp_path / "products").to_dict() == {"7": "Mug"}
