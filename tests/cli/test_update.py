import json
import sys
from types import SimpleNamespace

import pytest

from tfbivae import load, read_interactions

HEADER = "CustomerID,StockCode,Quantity\n"


@pytest.fixture
def updates(monkeypatch, make_recommender, tmp_path):
    """Saves `model` in the working folder, and records each call of `update` without training."""
    calls = []

    def update(model, data, **keywords):
        calls.append(keywords | {"data": data})
        added, removed = {"users": 1, "items": 0, "interactions": 2}, {"users": 0}
        model.record["update"] = {"epochs": 2, "added": added, "removed": removed}
        return model

    monkeypatch.setitem(sys.modules, "tfbivae.updating", SimpleNamespace(update=update))
    distribution = SimpleNamespace(is_chief=lambda: True)
    monkeypatch.setitem(sys.modules, "tfbivae.training.distribution", distribution)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "all.csv").write_text(HEADER + "1,a,1\n2,b,1\n2,POST,1\n")
    make_recommender(seen=read_interactions("all.csv", drop_items="POST")).save("model")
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
    assert [(call["data"], call["forget_users"]) for call in updates] == [(None, ["2"])]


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
    assert [len(call["data"]) for call in updates] == [2]
    assert result.out.endswith(" s. Added 1 user, 2 interactions.\n")


def test_known_pairs_still_add_to_counts(cli, updates, make_recommender):
    make_recommender(seen=read_interactions("all.csv", counts=True)).save("model")
    cli("update", "model", "all.csv", "--out", "model")
    assert len(updates) == 1
