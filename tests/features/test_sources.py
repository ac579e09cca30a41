"""What is read from each kind of table, against cells written out by hand."""

import gzip

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import tfbivae
from tfbivae.errors import InputError
from tfbivae.features import SideInformation


@pytest.fixture
def read(make_interactions, tmp_path):
    """`read(item_text=...)` -> each row's id, and the rows. A string is the content of a file."""
    items = ["007", "7", "17850", "NA"]

    def run(data=None, **given):
        [(name, source)] = given.items()
        if isinstance(source, str):
            (tmp_path / "side.csv").write_bytes(source.encode())
            source = tmp_path / "side.csv"
        data = data or make_interactions(np.eye(4), items=items)
        found = getattr(SideInformation(**{name: source}).read(data), name)
        values = found.values.toarray() > 0 if sparse.issparse(found.values) else found.values
        return list(found.ids[found.owners]), values.tolist()

    return run


CLEAN = "item,text\n007,red mug\n7,blue mug\n17850,red tea\nNA,tea\n"
IDS = ["007", "7", "17850", "NA"]
BLUE_MUG_RED_TEA = [[0, 1, 1, 0], [1, 1, 0, 0], [0, 0, 1, 1], [0, 0, 0, 1]]


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "::"),
        CLEAN.replace("\n", "\r\n\r\n"),
        "\ufeff" + CLEAN,
        "Products in March\n\n" + CLEAN,
        CLEAN.partition("\n")[2],
        CLEAN.replace("17850", "17850.0"),
        CLEAN + ",tea\n",
        "Description,STOCKCODE\nRED mug!,007\nthe blue mug,7\nred-tea,17850\nTea tea,NA\n",
        "id,title,colour,date\n007,mug,red,1\n7,mug,blue,2\n17850,tea,red,3\nNA,tea,,4\n",
    ],
)
def test_text_reads_the_same_however_it_was_saved(content, read):
    assert read(item_text=content) == (IDS, BLUE_MUG_RED_TEA)


def test_text_reads_the_same_from_any_container(read, tmp_path):
    frame = pd.DataFrame({"item": IDS, "text": ["red mug", "blue mug", "red tea", "tea"]})
    frame.to_parquet(tmp_path / "text.parquet")
    (tmp_path / "text.csv.gz").write_bytes(gzip.compress(CLEAN.encode()))
    series = pd.Series(frame["text"].to_numpy(), IDS)
    files = tmp_path / "text.parquet", tmp_path / "text.csv.gz"
    for source in (frame, frame.set_index("item"), series, series.to_frame("text"), *files):
        assert read(item_text=source) == (IDS, BLUE_MUG_RED_TEA)


def test_id_column_may_have_the_name_that_it_has_in_the_interactions(read):
    orders = pd.DataFrame({"who": ["a", "b"], "what": ["7", "NA"]})
    data = tfbivae.read_interactions(orders, user_column="who", item_column="what")
    found = read(data, item_text="words,what\nmug,7\ntea,NA\n")
    assert found == (["7", "NA"], [[1, 0], [0, 1]])


def test_words_keep_their_accents_and_scripts_without_spaces_are_cut_into_pairs(read):
    _, rows = read(item_text="item,text\n007,CAFÉ\n7,cafe\u0301\n17850,緑茶碗\nNA,緑茶\n")
    assert rows == [[1, 0, 0], [1, 0, 0], [0, 1, 1], [0, 1, 0]]


def test_edges_count_both_ways_and_distrust_is_no_edge(read):
    ids, rows = read(user_graph="to,from,weight\nu1,u0,1\nu1,u0,1\nu2,u1,2\nu3,u0,-1\n")
    links = {(ids[a], ids[b]) for a, b in zip(*np.nonzero(rows), strict=True)}
    edges = {("u0", "u1"), ("u1", "u2")}
    assert links == edges | {edge[::-1] for edge in edges} | {(u, u) for u in ("u0", "u1", "u2")}


def test_attributes_are_categories_and_lists_of_them(read):
    _, rows = read(item_attributes="item,genres,brand\n007,Drama|War,12\n7,war,12\nNA,,30\n")
    assert rows == [[1, 1, 1, 0], [0, 1, 1, 0], [0, 0, 0, 1]]


def test_near_quantities_are_alike_and_near_codes_are_not(read):
    def shared(column):
        table = pd.DataFrame({"item": range(40), column: np.arange(40) * 1.5})
        rows = np.array(read(item_attributes=table)[1], int)
        return (rows @ rows[0])[[1, 5, 39]].tolist()

    assert shared("price") == [2, 1, 0]
    assert shared("zip") == [0, 0, 0]


@pytest.mark.parametrize(
    "write",
    [
        lambda price: f"${price:,.2f}",
        lambda price: f"{price:.2f} €".replace(".", ","),
        lambda price: f"{price:,.2f}".translate(str.maketrans(",.", ".,")),
    ],
)
def test_prices_as_a_spreadsheet_shows_them_are_still_quantities(write, read):
    prices = pd.DataFrame({"item": range(40), "price": np.arange(40) * 130.5})
    shown = prices.assign(price=prices["price"].map(write))
    prices.loc[3, "price"], shown.loc[3, "price"] = np.nan, "on request"
    separator = "," if "$" in write(0) else ";"
    found = read(item_attributes=shown.to_csv(sep=separator, index=False))
    assert found == read(item_attributes=prices)


def test_vectors_are_columns_of_numbers_or_one_column_of_lists(read):
    numbers = np.array([[0.5, -1], [2, 1e-3]], np.float32)
    for source in (
        "item,a,b\n7,0.5,-1\nNA,2,1e-3\n",
        "item, a, b,\n7, 0.5, -1,\n,,,\nNA, 2, 1e-3,\n",
        ",item,0,1\n0,7,0.5,-1\n1,NA,2,1e-3\n",
        "item;a;b\n7;0,5;-1\nNA;2;0,001\n",
        'item,embedding\n7,"[0.5, -1]"\nNA,[ 2.  0.001]\n',
        pd.DataFrame({"item": ["7", "NA"], "embedding": list(numbers)}),
        pd.DataFrame({"item": ["7", "NA"], "embedding": numbers.tolist()}),
        pd.DataFrame(numbers, ["7", "NA"]),
    ):
        assert read(item_vectors=source) == (["7", "NA"], numbers.tolist())


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("item_text", "item,text\nx,mug\ny,tea\n", r"none of its ids \('x' and 'y'\).*'007'"),
        ("user_graph", "source,target\n007,7\n", "none of its ids.*among the users"),
        ("item_vectors", "item,a\n07,1\n", "none of its ids"),
        ("user_text", "user,item,text\nu0,7,good\n", "no such pair"),
        ("user_text", "u0,007,good\nu0,7,bad\nu1,7,fine\n", "whether these are reviews"),
        ("item_text", "item,date\n7,2020-01-01\n", "no column of text"),
        ("item_text", "item,text\n7,the\nNA,!\n", "no words"),
        ("item_text", "item,text\n", "no rows"),
        ("item_text", "", "empty"),
        ("item_vectors", "item,a\n,1\n,2\n", "every id is blank"),
        ("item_vectors", "item,a\n7,1\nNA,mug\n", "column 'a'.*must hold a number"),
        ("item_vectors", "item,a\n7,1\nNA,inf\n", "missing or infinite"),
        ("item_vectors", "item,a\n7,[1 2 3]\nNA,[1]\n", "one length"),
    ],
)
def test_unusable_table_is_one_line_that_names_the_file_and_the_cause(name, content, cause, read):
    with pytest.raises(InputError, match=rf"side\.csv.*{cause}") as error:
        read(**{name: content})
    assert "\n" not in str(error.value)
