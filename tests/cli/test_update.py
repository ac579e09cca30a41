import json

import numpy as np
import pytest

from tfbivae import Settings, load, read_interactions, update

HEADER = "CustomerID,StockCode,Quantity\n"
TRAINED = {
    "epochs": 4,
    "learning_rate": 1,
    "table_learning_rate": 1,
    "warm_rounds": 1,
    "holdout": 0,
}


@pytest.fixture
def save(make_recommender, tmp_path, monkeypatch):
    """Saves `model` in the working folder, with its data read under these options."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "all.csv").write_text(HEADER + "1,a,1\n2,b,1\n2,POST,1\n9,a,1\n9,b,1\n")
    fields = {"settings": Settings.from_mapping(TRAINED).as_dict(), "weights": {"w": np.ones(1)}}
    return lambda **options: make_recommender(
        seen=read_interactions("all.csv", **options), **fields
    ).save("model")


@pytest.fixture
def updates(monkeypatch, make_recommender, save):
    """The data that each update trains on, recorded in place of the training."""
    calls = []

    def fit(seen, **_):
        calls.append(seen)
        return make_recommender(seen=seen)

    monkeypatch.setattr("tfbivae.api.fit", fit)
    save(drop_items="POST")
    return calls


@pytest.mark.parametrize("rows", ["", "1,b,-1\n,a,1\n", "1.0,a,3\n", "1,POST,1\n"])
def test_a_day_with_nothing_new_succeeds_without_training(cli, updates, tmp_path, rows):
    (tmp_path / "day.csv").write_text(HEADER + rows)
    before = (tmp_path / "model/tfbivae.json").read_text()
    assert cli("update", "model", "day.csv", "--out", "model").out.startswith("Nothing is new")
    assert (tmp_path / "model/tfbivae.json").read_text() == before
    result = json.loads(cli("update", "model", "day.csv", "--out", "next", "--json").out)
    assert (result["epochs"], result["added"]["interactions"], updates) == (0, 0, [])
    assert load("next").recommend().equals(load("model").recommend())


def test_a_quiet_day_still_forgets(cli, updates, tmp_path):
    (tmp_path / "day.csv").write_text(HEADER)
    (tmp_path / "gone.csv").write_text("Asked,CustomerID\n2011-12-05,2\n")
    cli("update", "model", "day.csv", "--out", "model", "--forget-users-file", "gone.csv")
    assert [list(seen.users) for seen in updates] == [["1", "9"]]


def test_nobody_to_forget_today_is_no_fault(cli, updates, tmp_path):
    (tmp_path / "gone.txt").touch()
    assert cli("update", "model", "--out", "model", "--forget-users-file", "gone.txt").status == 0
    assert updates == []


def test_a_file_of_no_bytes_is_a_failed_export(cli, updates, tmp_path):
    (tmp_path / "day.csv").touch()
    assert cli("update", "model", "day.csv", "--out", "model").status == 2


def test_missed_days_go_into_one_update(cli, updates, tmp_path):
    (tmp_path / "1.csv").write_text(HEADER + "3,a,1\n")
    (tmp_path / "2.csv").write_text(HEADER + "3,b,1\n")
    result = cli("update", "model", "1.csv", "2.csv", "--out", "model")
    assert [len(seen) for seen in updates] == [4 + 2]
    assert result.out.endswith(" s. Added 1 user, 2 interactions.\n")


def test_known_pairs_still_add_to_counts(cli, updates, save):
    save(counts=True)
    cli("update", "model", "all.csv", "--out", "model")
    assert [set(seen.matrix.data) for seen in updates] == [{2}]


def test_python_skips_a_quiet_day_too(updates, tmp_path):
    (tmp_path / "day.csv").write_text(HEADER + "1,b,-1\n")
    model = load("model")
    with pytest.warns(match="day.csv"):
        assert update(model, "day.csv") is model
    assert update(model, "all.csv") is model


def test_a_run_from_a_saved_model_reads_as_that_model_did(cli, updates):
    cli("train", "all.csv", "--start", "model", "--out", "next", "--min-user-count", 1)
    assert [list(seen.items) for seen in updates] == [["a", "b"]]
