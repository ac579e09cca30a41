import json
import shutil
from dataclasses import replace

import keras
import pandas as pd
import pytest

import tfbivae
from tfbivae.config import read_settings
from tfbivae.errors import DivergedError, InputError, ModelError, SettingsError
from tfbivae.tuning.ranges import RANGES


def at_trial(numbers, action):
    """A callback that calls `action(model)` at the start of these trials."""

    class AtTrial(keras.callbacks.Callback):
        trial = 0

        def on_train_begin(self, logs=None):
            self.trial += 1
            if self.trial in numbers:
                action(self.model)

    return [AtTrial()]


def poison(model):
    model.items.table.values.assign(model.items.table.values * float("nan"))


def test_best_model_is_saved_and_is_no_worse_than_the_default(tune, hypermodel, shop, tmp_path):
    best, trials = tune(out=tmp_path, trials=6)

    default = hypermodel.space().values
    assert trials.loc[0, list(default)].to_dict() == default
    assert len(trials.drop_duplicates(list(default))) == 6
    scored = tfbivae.evaluate(tfbivae.load(tmp_path / "best"), shop.validation, k=50)["ndcg@50"]
    assert scored == pytest.approx(trials["ndcg"].max(), abs=1e-6)
    assert len(best.seen) == len(shop.train)

    settings = tfbivae.Settings.from_mapping(read_settings(tmp_path / "settings.json"))
    winner = trials.loc[trials["ndcg"].idxmax()]
    assert settings == hypermodel.job.settings.with_changes(**winner[list(default)])
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "trials.csv"), trials)
    names = {"best", "settings.json", "trials.csv", "search.json"}
    assert {entry.name for entry in tmp_path.iterdir()} == names


def test_interrupted_search_ends_as_an_unbroken_one_does(tune, hypermodel, tmp_path):
    def interrupt(model):
        raise KeyboardInterrupt

    whole = tune(out=tmp_path / "whole", trials=5)
    with pytest.raises(KeyboardInterrupt):
        tune(out=tmp_path / "broken", trials=5, callbacks=at_trial({3}, interrupt))
    hypermodel.release()
    assert tfbivae.load(tmp_path / "broken/best").record["val_ndcg"] == whole.trials.ndcg[:2].max()
    for file in (tmp_path / "broken/.tfbivae-scratch").rglob("*.json"):
        file.write_text("{")  # as a kill can leave keras-tuner's own files

    # A fourth trial would mean that a finished one was run again.
    resumed = tune(out=tmp_path / "broken", trials=5, callbacks=at_trial({4}, interrupt))
    tables = (search.trials.drop(columns="seconds") for search in (resumed, whole))
    pd.testing.assert_frame_equal(*tables)
    assert resumed.best.recommend().equals(whole.best.recommend())
    assert len(tune(out=tmp_path / "broken", trials=2, callbacks=at_trial({1}, interrupt))[1]) == 5


def test_preset_is_run_even_if_other_workers_had_used_up_the_budget(tune, tmp_path):
    whole = tune(out=tmp_path, trials=2).trials.drop(columns="seconds")
    state = json.loads((tmp_path / "search.json").read_text())
    (tmp_path / "search.json").write_text(json.dumps(state | {"trials": state["trials"][1:]}))
    resumed = tune(out=tmp_path, trials=1).trials.drop(columns="seconds")
    pd.testing.assert_frame_equal(resumed, whole)


def test_minutes_end_a_search_and_count_across_runs(tune, tmp_path):
    assert len(tune(out=tmp_path, minutes=1e-9).trials) == 1
    state = json.loads((tmp_path / "search.json").read_text())
    (tmp_path / "search.json").write_text(json.dumps(state | {"seconds": 3600}))
    assert len(tune(out=tmp_path, minutes=59).trials) == 1
    assert len(tune(out=tmp_path, minutes=120, trials=3).trials) == 3


def test_diverged_trials_are_listed_and_the_search_goes_on(tune, tmp_path):
    best, trials = tune(out=tmp_path / "some", trials=5, callbacks=at_trial({1, 2, 3}, poison))
    assert list(trials["status"]) == ["diverged"] * 3 + ["done"] * 2
    assert best.record["val_ndcg"] == trials["ndcg"].max()

    with pytest.raises(DivergedError, match="every trial diverged"):
        tune(out=tmp_path / "all", trials=2, callbacks=at_trial({1, 2}, poison))
    assert not (tmp_path / "all/best").exists()


def test_other_failure_stops_the_search_with_its_own_error(tune, tmp_path):
    def fail(model):
        raise ModelError("no space")

    with pytest.raises(ModelError, match="no space"):
        tune(out=tmp_path, trials=3, callbacks=at_trial({2}, fail))
    assert len(pd.read_csv(tmp_path / "trials.csv")) == 1


def test_search_is_not_resumed_on_anything_else(tune, shop, tmp_path, monkeypatch):
    tune(out=tmp_path, trials=1)
    monkeypatch.undo()
    before = (tmp_path / "search.json").read_bytes()
    renamed = replace(shop.train, items=shop.train.items[::-1])
    fewer = shop.validation.select(shop.validation.rows() > 0)
    for cause, data, validation, options in (
        ("data", renamed, shop.validation, {}),
        ("validation data", shop.train, fewer, {}),
        ("validation data", shop.train, None, {}),
        ("seed", shop.train, shop.validation, {"seed": 1}),
        ("fixed settings", shop.train, shop.validation, {"epochs": 3}),
    ):
        with pytest.raises(InputError, match=f"had different {cause}"):
            tfbivae.tune(data, validation, out=tmp_path, dimensions=8, **options)
    assert (tmp_path / "search.json").read_bytes() == before


def test_folder_that_holds_something_else_is_left_alone(tune, saved_model, tmp_path):
    (tmp_path / "mine").mkdir()
    shutil.copytree(saved_model, tmp_path / "mine/best")
    for folder in (saved_model, tmp_path / "mine"):
        before = sorted(folder.rglob("*"))
        with pytest.raises(InputError, match="is not a search"):
            tune(out=folder)
        assert sorted(folder.rglob("*")) == before
    (tmp_path / "search.json").write_text("[]")
    with pytest.raises(InputError, match="damaged"):
        tune(out=tmp_path)


@pytest.mark.parametrize("flag", ["--trials=0", "--minutes=0", "--minutes=nan", "--set=dropuot=0"])
def test_bad_budget_or_setting_is_one_line_and_leaves_nothing(flag, cli, shop, tmp_path):
    result = cli("tune", shop.files[0], "--out", tmp_path / "search", flag)
    assert result.status == 2
    assert flag.strip("-").partition("=")[0] in result.err.splitlines()[-1]
    assert not (tmp_path / "search").exists()


def test_nothing_left_to_search_is_refused(shop, tmp_path):
    fixed = dict.fromkeys(RANGES["paper"], 0.5)
    with pytest.raises(SettingsError, match="is fixed"):
        tfbivae.tune(shop.train, out=tmp_path, preset="paper", **fixed)


def test_command_without_validation_saves_a_model_of_every_row(cli, shop, tmp_path):
    words = "tune", shop.files[0], "--out", tmp_path, "--preset=paper", "--epochs=3", "--trials=2"
    result = cli(*words, "--json")
    assert result.status == 0, result.err
    printed, best = json.loads(result.out), tfbivae.load(tmp_path / "best")
    assert printed["ndcg"] == max(trial["ndcg"] for trial in printed["trials"])
    assert printed["default_ndcg"] == printed["trials"][0]["ndcg"]
    assert printed["settings"] == best.settings
    assert (best.seen.matrix != shop.train.matrix).nnz == 0
    assert [phase["after"] for phase in best.record["phases"]] == [0, 3]
    assert len(best.record["history"]["loss"]) > 3

    lines = cli(*words).out.splitlines()
    assert lines[0].split()[:4] == ["trial", "status", "ndcg", "seconds"]
    assert lines[4].startswith(f"Trial {printed['best_trial']} is the best")
