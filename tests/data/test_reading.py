import gzip
import io
from collections import Counter

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from scipy import sparse

from tfbivae.data import demo, limits
from tfbivae.data.reading import read_interactions, read_like
from tfbivae.errors import InputError

CLEAN = "user,item,rating\n1,007,5\n1,7,3\n2,007,4\n3,85123A,1\n"
PAIRS = {("1", "007"), ("1", "7"), ("2", "007"), ("3", "85123A")}
BODY = CLEAN.partition("\n")[2]


def pairs(data):
    return set(zip(data.users[data.rows()], data.items[data.matrix.indices], strict=True))


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        path = tmp_path / "orders.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_interactions(path, **options)

    return read


SAVED_AS = {
    **{f"separated by {mark!r}": CLEAN.replace(",", mark) for mark in ["\t", ";", " ", "::", "|"]},
    **{f"bare with {mark!r}": BODY.replace(",", mark) for mark in [",", "\t", ";", " ", "::"]},
    "aligned with spaces": " " + CLEAN.replace(",", "   ").replace("\n", " \n "),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "bom": "\ufeff" + CLEAN,
    "bom and no header": "\ufeff" + BODY,
    "gzip": gzip.compress(CLEAN.encode()),
    "gzip with '::'": gzip.compress(BODY.replace(",", "::").encode()),
    "no last newline": CLEAN.strip(),
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n  \n") + ",,\n",
    "title rows": "Sales of the year\nCustomer:,ACME\n\n" + CLEAN,
    "padded title rows": "Sales,,\n,,\n" + CLEAN,
    "title and no header": "Sales of the year\n\n" + BODY,
    "excel separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "quoted": "".join('"' + row.replace(",", '","') + '"\n' for row in CLEAN.split()),
    "quoted after spaces": "".join('"' + row.replace(",", '", "') + '"\n' for row in CLEAN.split()),
    "spaces after commas": CLEAN.replace(",", ", "),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "trailing separators and no header": BODY.replace("\n", ",,\n"),
    "two files joined": CLEAN + CLEAN,
    "decimal commas": CLEAN.replace(",", ";").replace(";5", ";4,5"),
    "ids with decimal commas": "user;item\n1,0;007\n1,0;7\n2,0;007\n3,0;85123A\n",
    "two columns": "1,007\n1,7\n2,007\n3,85123A\n",
    "two unknown names": "who,what\n1,007\n1,7\n2,007\n3,85123A\n",
    "latin-1 in an unused column": CLEAN.replace("\n", ",café\n").encode("latin-1"),
    "line break in an unused column": CLEAN.replace("\n", ',"a\nb"\n'),
    "stray quote between tabs": '1\t007\t5\t"12 in\n1\t7\t3\tx\n2\t007\t4\tx\n3\t85123A\t1\tx\n',
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_file_reads_the_same_however_it_was_saved(read, form):
    assert pairs(read(SAVED_AS[form])) == PAIRS


@pytest.mark.parametrize(
    "header",
    ["StockCode,CustomerID", "PRODUCT,userId", "movie_id , User ID", "item_id:token,user_id:token"],
)
def test_columns_are_found_by_name_in_any_order_and_the_choice_is_told(read, header):
    data = read(f"price,{header}\n3,tea,ann\n")
    assert pairs(data) == {("ann", "tea")}
    item, user = map(str.strip, header.split(","))
    assert f"user = {user}, item = {item}" in str(data.summary)


def test_an_ambiguous_column_is_refused_until_named(read):
    text = "CustomerID,StockCode,Product\nann,1,tea\n"
    with pytest.raises(InputError, match=r"item: 'StockCode' or 'Product'\. Pass --item-column"):
        read(text)
    for choice in ("Product", "product", 3):
        assert pairs(read(text, item_column=choice)) == {("ann", "tea")}


def test_words_in_a_first_row_are_data_unless_named_as_columns(read):
    text = "ann,book\nbob,tea\n"
    assert pairs(read(text)) == {("ann", "book"), ("bob", "tea")}
    assert pairs(read(text, user_column="ann")) == {("bob", "tea")}


def test_a_bare_third_column_of_timestamps_is_not_a_rating(read):
    data = read("1 2 881250949\n2 3 891717742\n", counts=True)
    assert data.matrix.data.tolist() == [1, 1]
    assert data.times.tolist() == [881250949, 891717742]


def test_ids_are_kept_exactly_but_for_a_trailing_point_zero(read):
    exact = ["NA", "null", "None", "nan", "1.1", "1.10", "007", "7", "Zoë", "a,b", "=1+1", "#1"]
    exact += ["9223372036854775807", "9223372036854775806", "1e5", "ann", "Ann"]
    data = read("user,item\n17850.0,x\n17850,x\n" + "".join(f'"{id_}",x\n' for id_ in exact))
    assert set(data.users) == {"17850", *exact}
    assert "Kept apart 1 user ids" in str(data.summary)


def test_every_row_is_accounted_for(read):
    rows = [",a,5", "1, ,5", "1,a,0", "1,a,-2", "1,a,NaN", "1,a,", "1,a,n/a", "1,a,inf", "1,b,2"]
    data = read("\n".join(["user,item,rating", *rows, "1,c,4", "1,c,5", "2,c,4"]), threshold=4)
    assert pairs(data) == {("1", "c"), ("2", "c")}
    assert list(data.items) == ["c"]
    assert data.matrix.data.tolist() == [1, 1]
    summary = data.summary
    assert (summary.rows, list(summary.dropped.values()), summary.merged) == (12, [2, 6, 1], 1)


def test_ratings_all_count_and_the_summary_names_the_threshold(read):
    assert "from 1 to 5 counts as a positive. Pass --threshold" in str(read(CLEAN).summary)


def test_counts_add_up_values_or_else_rows(read):
    assert read("user,item,qty\n1,a,2\n1,a,3\n1,a,-1\n", counts=True).matrix.data.tolist() == [5]
    assert read("user,item\n1,a\n1,a\n1,b\n", counts=True).matrix.data.tolist() == [2, 1]


def test_a_threshold_keeps_a_value_equal_to_it(read):
    assert pairs(read("user,item,rating\n1,a,3.7\n1,b,3.6\n", threshold=3.7)) == {("1", "a")}


@pytest.mark.parametrize("text", ['user,item,qty\n1,a,"1,200"\n', "user;item;qty\n1;a;1.200\n"])
def test_a_thousands_mark_is_refused_only_where_the_size_matters(read, text):
    assert len(read(text)) == 1
    with pytest.raises(InputError, match=r"'1[.,]200'"):
        read(text, counts=True)


def test_test_data_follows_the_threshold_and_columns_but_not_the_minimum_counts(read, tmp_path):
    text = "who,what,mark\n1,a,5\n1,b,5\n2,a,5\n3,a,1\n"
    names = {"user_column": "who", "item_column": "what", "value_column": "mark"}
    options = read(text, threshold=4, min_user_count=2, **names).options
    assert pairs(read_like(tmp_path / "orders.csv", options)) == {
        ("1", "a"),
        ("1", "b"),
        ("2", "a"),
    }
    assert len(read_like(pd.DataFrame({"user": [1], "item": ["a"]}), options)) == 1
    with pytest.raises(InputError, match="threshold=4"):
        read_like(read(CLEAN), options)


def test_later_files_are_not_told_of_a_threshold_that_they_cannot_choose(read, tmp_path):
    options = read(CLEAN).options
    assert "--threshold" not in str(read_like(tmp_path / "orders.csv", options).summary)


def test_dropped_ids_stay_out_of_later_files(read, tmp_path):
    with pytest.warns(UserWarning, match="to drop: 'typo'"):
        data = read(CLEAN + ",7,1\n", drop_users=3.0, drop_items=["7", "typo"])
    assert pairs(data) == {("1", "007"), ("2", "007")}
    assert list(data.summary.dropped.values()) == [1, 1, 1]
    assert pairs(read_like(tmp_path / "orders.csv", data.options)) == pairs(data)


def test_several_files_read_as_one_whatever_their_layout(tmp_path):
    texts = ["user,item,qty\n1,a,1\n1,b,1\n", "user,item,qty\n", "qty;item;user\n2;a;1.0\n-1;c;2"]
    paths = [tmp_path / f"{day}.csv" for day in range(3)]
    for path, text in zip(paths, texts, strict=True):
        path.write_text(text)
    data = read_interactions(paths, counts=True)
    assert (data.matrix.toarray().tolist(), data.summary.rows) == ([[3, 1]], 4)
    with pytest.raises(InputError, match=r"Name the files, as in .*\*\.csv"):
        read_interactions(tmp_path)
    paths[1].write_text("user,item\n3,a\n")
    with pytest.raises(InputError, match=r"1\.csv: there is no column 'qty'"):
        read_interactions(paths)


def test_one_user_can_be_read_but_not_trained_on(read):
    data = read("user,item\n1,a\n1,b\n")
    with pytest.raises(InputError, match=r"orders\.csv: there is only one user"):
        data.check_trainable()


REFUSED = {
    "the file is empty": ("", {}),
    "no rows of data": ("user,item\n", {}),
    "two or more columns": ("ann\nbob\n", {}),
    "not a text table": (b"PK\x03\x04\x14\x00\x06\x00", {}),
    "Save it as UTF-8": (CLEAN.encode("utf-16"), {}),
    "this is not a text": ('{"user": 1, "item": 2}\n{"user": 2, "item": 3}\n', {}),
    "is not UTF-8": ("user,item\nZoë,a\n".encode("latin-1"), {}),
    "'4,a' does not have": (CLEAN + "4,a\n", {}),
    "'4,Zo\ufffd' does not have": ((CLEAN + "4,Zoë\n").encode("latin-1"), {}),
    "'1,a,5,' does not have": ("item,user,rating\n1,a,5,\n2,b,4,\n", {}),
    "quote on line 2 never closes": ('user,item,note\n1,a,"big\n2,b,small\n', {}),
    "cannot be read": (gzip.compress(CLEAN.encode())[:-12], {}),
    "scientific notation": ("user,item\n1.23457E+18,a\n", {}),
    "at most 1,000 characters": (f"user,item\n{'x' * 1001},a\n", {}),
    "'good' is not a plain number": (CLEAN + "4,a,good\n", {}),
    "which column holds the user": (",0,1\n0,5,6\n1,7,8\n", {}),
    "no column 'buyer'": (CLEAN, {"user_column": "buyer"}),
    "named twice": (CLEAN, {"user_column": "user", "item_column": "user"}),
    "--threshold needs values": ("user,item\n1,a\n", {"threshold": 3}),
    "every row was dropped": (CLEAN, {"threshold": 6}),
    "Did you mean 'threshold'": (CLEAN, {"treshold": 3}),
    "--min-user-count must be": (CLEAN, {"min_user_count": 0}),
}


@pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize("cause", REFUSED)
def test_bad_input_gets_one_line_with_the_cause(read, cause):
    content, options = REFUSED[cause]
    with pytest.raises(InputError) as refusal:
        read(content, **options)
    assert cause in str(refusal.value)
    assert "\n" not in str(refusal.value)


def test_what_is_no_table_at_all_is_refused(tmp_path):
    sources = [tmp_path / "x", tmp_path, "", [1], pd.DataFrame()]
    causes = ["no such file", "no Parquet", "path is empty", "a list", "no columns"]
    for source, cause in zip(sources, causes, strict=True):
        with pytest.raises(InputError, match=cause):
            read_interactions(source)


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_file_past_a_limit_is_refused_from_its_head(read, monkeypatch, pack):
    content = pack(b"1000000,2000000\n" * 200_000 + b"never parsed")
    monkeypatch.setattr(limits, "memory_limit", lambda: 10**6)
    with pytest.raises(InputError, match=r"rows needs .* GB"):
        read(content)
    monkeypatch.setattr(limits, "MAX_ROWS", 1000)
    with pytest.raises(InputError, match="past the limit of 1,000"):
        read(content)


@pytest.mark.parametrize("ending", ["", '3\tc\tsix inch"\n'])
def test_a_stray_quote_late_in_a_file_of_tabs_never_swallows_rows(read, ending):
    text = "user\titem\tnote\n" + f"1\ta\t{'x' * 999}\n" * 1100 + '1\tb\t"big\n2\tb\tx\n' + ending
    with pytest.raises(InputError, match="quote before 'big'"):
        read(text)


def test_frames_and_parquet_read_like_the_file(tmp_path):
    frame = pd.read_csv(io.StringIO(CLEAN), dtype={"item": str})
    frame.to_parquet(tmp_path / "one.parquet")
    frame.to_parquet(tmp_path / "parts", partition_cols=["rating"])
    (tmp_path / "parts" / "_SUCCESS").touch()
    sources = [
        frame,
        frame.set_index(["user", "item"]),
        frame.set_axis([0, 1, 2], axis=1),
        frame.astype({"user": float, "item": "category", "rating": "Int64"}),
        frame.assign(user=pd.Series([1, "1", 2.0, "3.0"], dtype=object)),
        frame.assign(rating=True),
        pl.from_pandas(frame),
        pl.from_pandas(frame).cast({"item": pl.Categorical}),
        pa.Table.from_pandas(frame),
        tmp_path / "one.parquet",
        tmp_path / "parts",
    ]
    assert [pairs(read_interactions(source)) for source in sources] == [PAIRS] * len(sources)


def test_missing_ids_in_a_frame_are_dropped_and_rounded_ones_refused():
    frame = pd.DataFrame({"user": [17850.0, np.nan, 2.0], "item": ["a", "b", None]})
    assert pairs(read_interactions(frame)) == {("17850", "a")}
    with pytest.raises(InputError, match="as text"):
        read_interactions(frame.assign(user=2.0**53 + 2))


def test_parquet_files_that_disagree_on_a_type_are_refused(tmp_path):
    pq.write_table(pa.table({"user": [1], "item": [7]}), tmp_path / "a.parquet")
    pq.write_table(pa.table({"user": [1], "item": ["007"]}), tmp_path / "b.parquet")
    with pytest.raises(InputError, match="item"):
        read_interactions(tmp_path)


@pytest.mark.parametrize("kind", [sparse.csr_matrix, sparse.csc_array, sparse.lil_array])
def test_a_sparse_matrix_is_read_with_positions_for_ids(kind):
    data = read_interactions(kind(np.array([[0, 2, -1], [0, 0, 0], [3, 0, 0]])), counts=True)
    assert pairs(data) == {("0", "1"), ("2", "0")}
    assert data.matrix.data.tolist() == [2, 3]


def test_a_file_of_many_blocks_agrees_with_pandas(read):
    rows = np.random.default_rng(0).integers(10**9, 10**9 + 50_000, (120_000, 2))
    frame = pd.DataFrame(rows, columns=["user", "item"])
    expected = {(str(user), str(item)) for user, item in rows.tolist()}
    assert pairs(read(frame.to_csv(index=False))) == expected


@pytest.mark.parametrize("seed", range(40))
def test_random_logs_agree_with_a_plain_python_reading(read, seed):
    random = np.random.default_rng(seed)
    names = ["", "7", "007", "7.0", "NA", "é", "a b", 'q"r', "x,y", "s;t", "1.10", "1.1", "-"]
    log = [
        (*map(str, random.choice(names, 2)), int(random.integers(-1, 6)), int(random.integers(99)))
        for _ in range(250)
    ]
    frame = pd.DataFrame(log, columns=["Customer", "Product", "Quantity", "Timestamp"])
    text = frame[random.permutation(frame.columns)].to_csv(
        index=False, sep=str(random.choice(list(",;\t| "))), quoting=1 if seed % 2 else 2
    )
    threshold, least_user, least_item = map(int, random.integers(1, [4, 6, 6]))
    data = read(
        text, counts=True, threshold=threshold, min_user_count=least_user, min_item_count=least_item
    )

    expected = {}
    for *pair, value, time in log:
        pair = tuple("7" if id_ == "7.0" else id_ for id_ in pair)
        if all(pair) and value >= threshold:
            total, first = expected.get(pair, (0, time))
            expected[pair] = total + value, min(first, time)
    for _ in range(2 * len(names)):
        users, items = (Counter(side) for side in zip(*expected, strict=True))
        expected = {
            pair: entry
            for pair, entry in expected.items()
            if users[pair[0]] >= least_user and items[pair[1]] >= least_item
        }
    found = zip(data.users[data.rows()], data.items[data.matrix.indices], strict=True)
    assert dict(zip(found, zip(data.matrix.data, data.times, strict=True), strict=True)) == expected
    assert len(data) + data.summary.merged + sum(data.summary.dropped.values()) == len(log)


def test_minimum_counts_are_applied_until_all_hold(read):
    chain = "".join(f"u{n},i{n}\nu{n},i{n + 1}\n" for n in range(20))
    data = read(f"user,item\n{chain}a,x\na,y\nb,x\nb,y\n", min_user_count=2, min_item_count=2)
    assert pairs(data) == {("a", "x"), ("a", "y"), ("b", "x"), ("b", "y")}


def test_the_bundled_data_has_a_title_for_every_item():
    data, titles = demo.load()
    assert (data.matrix.shape, len(data)) == ((4074, 3145), 264_514)
    assert set(titles.index) == set(data.items)
