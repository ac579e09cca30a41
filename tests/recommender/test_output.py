import csv

import numpy as np
import pandas as pd
import pytest

from tfbivae.errors import InputError
from tfbivae.evaluation import ranking
from tfbivae.recommender.output import write_lists

IDS = ["007", "7", "=1+1", 'a,"b"', "é\tü", "NA", "-3", "9007199254740993123"]


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".parquet"])
def test_streamed_lists_read_back_exactly(
    make_recommender, make_interactions, tmp_path, monkeypatch, suffix
):
    monkeypatch.setattr(ranking, "_LIST_CELLS", 1)
    seen = np.eye(8)
    seen[0] = 1  # so the first batch is empty
    model, path = make_recommender(seen=make_interactions(seen, IDS, IDS)), tmp_path / f"x{suffix}"
    assert write_lists(model.recommend_in_batches(k=2), path) == 14
    if suffix == ".parquet":
        table = pd.read_parquet(path)
    else:
        types = {"user": str, "item": str, "score": np.float32}
        table = pd.read_csv(
            path, sep="," if suffix == ".csv" else "\t", dtype=types, na_filter=False
        )
    assert table.to_dict("list") == model.recommend(k=2).to_dict("list")


def test_titles_are_safe_in_a_spreadsheet_and_ids_are_exact(tmp_path):
    titles = ["=1+1", "+A1", "-2", "@SUM(A1)", "\t=1", "a\n=1", "Tea - green", ""]
    write_lists(
        pd.DataFrame({"item": IDS, "title": titles, "item_title": titles}), tmp_path / "x.csv"
    )
    with (tmp_path / "x.csv").open(newline="", encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    assert [row["item"] for row in rows] == IDS
    assert [row["title"] for row in rows] == [f"'{title}" for title in titles[:5]] + titles[5:]
    assert all(row["item_title"] == row["title"] for row in rows)


def test_an_interrupted_write_leaves_the_earlier_file(recommender, tmp_path):
    def tables():
        yield recommender.recommend()
        raise KeyboardInterrupt

    (path := tmp_path / "x.csv").write_text("earlier")
    with pytest.raises(KeyboardInterrupt):
        write_lists(tables(), path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["earlier"]


def test_an_unknown_format_is_refused(recommender, tmp_path):
    with pytest.raises(InputError, match=r"\.csv"):
        write_lists(recommender.recommend(), tmp_path / "x.xlsx")
