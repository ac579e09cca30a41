import json
import os
import subprocess
import sys
from types import SimpleNamespace

import pytest

from tfbivae import load, storage


@pytest.fixture
def fitted(monkeypatch, make_recommender):
    """Records the call of `fit`, for tests of what the flags ask for."""
    call = {}

    def fit(data, settings, **keywords):
        call.update(keywords, data=data, settings=settings)
        storage.write(keywords["checkpoint"], {}, {})
        return make_recommender(seen=data, settings=settings.as_dict())

    monkeypatch.setitem(sys.modules, "tfbivae.api", SimpleNamespace(fit=fit))
    distribution = SimpleNamespace(is_chief=lambda: call.get("is_chief", True))
    monkeypatch.setitem(sys.modules, "tfbivae.training.distribution", distribution)
    return call


def test_flags_override_set_which_overrides_the_config(cli, fitted, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "data.csv").write_text("who,what,rating\na,x,5\nb,y,4\nb,x,1\n")
    (tmp_path / "settings.toml").write_text("epochs = 1\nseed = 1\ndimensions = 7\n")
    result = cli(
        *["train", "data.csv", "--out", "model", "--validation", "data.csv", "--json"],
        *["--user-column", "who", "--item-column", "what", "--threshold", 4, "--repeats"],
        *["--epochs", 3, "--set", "epochs=2", "seed=2", "--config", "settings.toml"],
    )
    settings = fitted["settings"]
    assert (settings.epochs, settings.seed, settings.dimensions) == (3, 2, 7)
    assert len(fitted["data"]) == len(fitted["validation"]) == 2
    assert json.loads(result.out)["data"]["rows"] == 3
    assert "user = who" in result.err
    assert load("model").repeats


@pytest.mark.parametrize(
    ("words", "devices", "is_chief", "left"),
    [
        (["2"], 2, True, "model"),
        (["GPU:0", "GPU:1"], ["GPU:0", "GPU:1"], False, "model.checkpoint"),
    ],
)
def test_only_the_chief_turns_the_checkpoint_into_a_model(
    cli, fitted, tmp_path, words, devices, is_chief, left
):
    fitted["is_chief"] = is_chief
    (data := tmp_path / "data.csv").write_text("user,item\na,x\nb,y\n")
    cli("train", data, "--out", f"{tmp_path}/model/", "--resume", "--ract", "--devices", *words)
    assert (fitted["devices"], fitted["resume"], fitted["settings"].ract) == (devices, True, True)
    assert {path.name for path in tmp_path.iterdir()} == {"data.csv", left}


def test_the_demo_beats_popularity_with_no_log_noise(tmp_path):
    environment = {name: value for name, value in os.environ.items() if not name.startswith("TF_")}
    words = ["demo", "--json", "--out", tmp_path, "--epochs", "3", "--set", "dimensions=64"]
    result = subprocess.run(
        [sys.executable, "-m", "tfbivae", *words], capture_output=True, text=True, env=environment
    )
    assert result.returncode == 0, result.stderr
    for noise in "tensorflow", "absl", "cuda", "onednn", "xla", "warning", ".cc:":
        assert noise not in result.stderr.lower()
    assert "CC BY 4.0" in result.stderr
    shown = json.loads(result.stdout)
    report = shown["evaluation"]
    assert report["metrics"]["ndcg@10"] > report["popularity"]["ndcg@10"]
    listed = load(tmp_path).recommend(shown["user"], len(shown["recommended"]))
    assert [row["item"] for row in shown["recommended"]] == listed["item"].tolist()
    assert all(row["title"] for row in shown["bought"] + shown["recommended"])


def test_side_information_reaches_fit(cli, fitted, tmp_path):
    (data := tmp_path / "data.csv").write_text("user,item\na,x\nb,y\n")
    (text := tmp_path / "text.csv").write_text("item,text\nx,red lamp\ny,red mug\n")
    assert cli("train", data, "--out", tmp_path / "model", "--item-text", text).status == 0
    assert "item_text" in fitted
