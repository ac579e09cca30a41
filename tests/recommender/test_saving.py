import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import tfbivae
from tfbivae.errors import ModelError
from tfbivae.storage import MANIFEST

# Really trained, with side information. A change that needs new files here needs a new version.
FORMAT_1 = Path(__file__).with_name("format_1")


def test_everything_survives_a_round_trip(make_recommender, tmp_path):
    rows = {"user": ["007", "7", "é,ü"], "item": ["NA", "😀", "x"], "rating": 5, "timestamp": 10**9}
    seen = tfbivae.read_interactions(pd.DataFrame(rows), threshold=4)
    weights = {
        "by_user.a/b": np.ones((4, 3), np.float16).T,
        "step": np.int64(7),
        "none": np.ones(0),
    }
    record = {"history": {"loss": [np.float32(0.5)]}}
    model = make_recommender(seen=seen, settings={"repeats": True}, record=record, weights=weights)
    model.save(tmp_path / "a" / "model")
    loaded = tfbivae.load(tmp_path / "a" / "model")

    users = ["007", "7", "é,ü", "nobody"]
    for ask in (
        lambda model: model.recommend(users, spread=True),
        lambda model: model.recommend_from_history(["😀"]),
        lambda model: model.users_for("NA"),
    ):
        pd.testing.assert_frame_equal(ask(loaded), ask(model))
    assert (loaded.repeats, loaded.record) == (True, record)
    assert (loaded.seen.options, loaded.seen.summary) == (seen.options, seen.summary)
    np.testing.assert_equal(loaded.seen.times, seen.times)
    np.testing.assert_equal(loaded.weights, weights)


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_a_model_of_format_version_1_still_gives_its_lists(preset):
    model = tfbivae.load(FORMAT_1 / preset)
    known = model.recommend(["007", "é"], 3, spread=True)
    folded = model.recommend_from_history({"basket": ["a", "c"]}, 3, spread=True)
    expected = pd.read_csv(FORMAT_1 / "lists.csv").query("preset == @preset")
    for name, column in pd.concat([known, folded]).items():
        assert column.tolist() == pytest.approx(expected[name].tolist(), abs=1e-4)


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_a_model_of_format_version_1_can_still_be_updated(preset):
    saved = tfbivae.load(FORMAT_1 / preset)
    model = tfbivae.update(saved, pd.DataFrame({"user": "new", "item": ["a", "c"]}), epochs=0)
    assert model.weights.keys() >= saved.weights.keys()
    np.testing.assert_allclose(model.users.values[:-1], saved.users.values, atol=1e-4)
    assert set(model.recommend("new", 2)["item"]) <= set("egikmoq")  # the group of a and c


def test_a_loaded_model_can_be_saved_over_itself(recommender, saved_model):
    loaded = tfbivae.load(saved_model)
    replace(loaded, fold_in=None).save(saved_model)
    assert tfbivae.load(saved_model).fold_in is None
    assert loaded.recommend().equals(recommender.recommend())
    assert tfbivae.load(saved_model).recommend().equals(recommender.recommend())


def test_tables_are_mapped_rather_than_read(saved_model):
    model = tfbivae.load(saved_model)
    for array in model.users.values, model.seen.matrix.indices, model.fold_in.table:
        assert not array.flags.owndata
        assert not array.flags.writeable


@pytest.mark.parametrize(
    "damage",
    [
        lambda path: path.unlink(),
        lambda path: path.write_bytes(b""),
        lambda path: path.write_bytes(path.read_bytes()[:-9]),
        lambda path: path.write_bytes(path.read_bytes()[:-1] + b"\xaa"),
        lambda path: path.write_bytes(path.read_bytes().replace(b"}", b"(", 1)),
    ],
    ids=["missing", "empty", "cut short", "one byte", "header"],
)
def test_damage_to_any_file_is_a_clear_error(saved_model, damage):
    for path in [saved_model / MANIFEST, *saved_model.glob("*/*.npy")]:
        whole = path.read_bytes()
        damage(path)
        with pytest.raises(ModelError, match=r"damaged|not a model"):
            tfbivae.load(saved_model)
        path.write_bytes(whole)


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda manifest: manifest.update(format_version=2), "version 2.*Upgrade"),
        (lambda manifest: manifest.pop("content"), "damaged"),
        (lambda manifest: manifest["arrays"].pop("items.bias"), "damaged"),
        (lambda manifest: manifest["content"].update(settings=None), "damaged"),
    ],
)
def test_a_newer_or_incomplete_manifest_is_a_clear_error(saved_model, edit, message):
    manifest = json.loads((saved_model / MANIFEST).read_text())
    edit(manifest)
    (saved_model / MANIFEST).write_text(json.dumps(manifest))
    with pytest.raises(ModelError, match=message):
        tfbivae.load(saved_model)
