"""Updates, forgetting, and runs that start from a saved model."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import tfbivae
from tfbivae import api
from tfbivae.errors import InputError, ModelError, SettingsError
from tfbivae.training.warm_start import WarmStart

SETTINGS = {
    "default": {"dimensions": 16},
    "paper": {"dimensions": 8, "epochs": 60, "learning_rate": 0.01, "user_prior": "vamp"},
}
NEW_USERS = [f"u{number}" for number in range(0, 300, 10)]
NEW_ITEMS = [f"i{number}" for number in range(0, 400, 20)]
GONE = {"forget_users": ["u1", "u17"], "forget_items": ["i3", "shelved"]}


@pytest.fixture(scope="module")
def parts(split):
    """The training rows, as those known at first and those that come later."""
    data = split[0]
    late = data.users.isin(NEW_USERS)[data.rows()] | data.items.isin(NEW_ITEMS)[data.matrix.indices]
    return data.select(~late).compact(), data.select(late).compact()


@pytest.fixture(scope="module")
def vectors(planted):
    """Side information for every item, and for two that nobody has taken."""
    ids = pd.Index([*planted.items, "shelved", "unsold"], name="item")
    return pd.DataFrame(np.random.default_rng(0).standard_normal((len(ids), 4)), ids).reset_index()


@pytest.fixture(scope="module", params=SETTINGS)
def folder(request, parts, vectors, tmp_path_factory):
    known = vectors[~vectors["item"].isin(NEW_ITEMS)]
    settings = {"preset": request.param} | SETTINGS[request.param]
    tfbivae.fit(parts[0], item_vectors=known, **settings).save(path := tmp_path_factory.mktemp("m"))
    return path


@pytest.fixture(scope="module")
def old(folder):
    return tfbivae.load(folder)


@pytest.fixture(scope="module")
def updated(folder, parts, tmp_path_factory):
    tfbivae.update(folder, parts[1], **GONE).save(path := tmp_path_factory.mktemp("updated"))
    return tfbivae.load(path), path


def pairs(data):
    return set(zip(data.users[data.rows()], data.items[data.matrix.indices], strict=True))


def test_an_update_knows_old_and_new_rows_but_not_the_forgotten(updated, old, split):
    model = updated[0]
    expected = {(u, i) for u, i in pairs(split[0]) if u not in ("u1", "u17") and i != "i3"}
    assert pairs(model.seen) == expected
    assert model.record["update"]["added"]["interactions"] == len(expected - pairs(old.seen))
    assert model.record["update"]["removed"]["users"] == 2
    assert model.settings == old.settings


def test_forgotten_ids_leave_no_row_behind(updated, old):
    model, path = updated
    assert not {"u1", "u17", "i3", "shelved"} & {*model.seen.users, *model.seen.items}
    assert all(b"shelved" not in file.read_bytes() for file in path.rglob("*.*"))
    assert set(model.recommend("u1")["source"]) == {"popular"}
    sizes = dict(zip(old.seen.matrix.shape, model.seen.matrix.shape, strict=True))
    for name, array in old.weights.items():
        assert model.weights[name].shape == tuple(sizes.get(size, size) for size in array.shape)


def test_new_users_are_served_about_as_well_as_old_ones(updated, old, split):
    test = split[2]
    late = test.users.isin(NEW_USERS)[test.rows()]

    def ndcg(model, mask):
        return tfbivae.evaluate(model, test.select(mask), 50, known_only=True)["ndcg@50"]

    before = ndcg(old, ~late)
    assert ndcg(updated[0], ~late) > 0.9 * before
    assert ndcg(updated[0], late) > 0.7 * before


def test_old_vectors_keep_their_meaning(updated, old):
    at = updated[0].seen.users.get_indexer(old.seen.users)
    before, after = old.users.values[at >= 0], updated[0].users.values[at[at >= 0]]
    assert np.corrcoef(before.ravel(), after.ravel())[0, 1] > 0.9


def test_side_information_survives(updated, old):
    model = updated[0]
    kept = old.seen.items.difference(GONE["forget_items"])
    assert "unsold" in kept
    before, after = (
        m.weights["items.features"][m.seen.items.get_indexer(kept)] for m in (old, model)
    )
    assert before.any()
    np.testing.assert_array_equal(after, before)


def test_side_information_given_again_lands_on_the_saved_axes(old, split, vectors):
    twin = vectors[vectors["item"] == "i1"].assign(item="twin of i1")
    again = pd.concat([vectors, twin]).set_index("item").iloc[:, ::-1].reset_index()
    start = WarmStart(old, {"items": pd.Index(["shelved"])})
    job = api.prepare(split[0], start=start, item_vectors=again)
    features = pd.DataFrame(job.parts["item_features"], job.data.items)
    assert "shelved" not in features.index
    np.testing.assert_allclose(features.loc["twin of i1"], features.loc["i1"], atol=0.05)


def test_a_start_is_the_saved_model_whatever_the_order_of_ids(old):
    seen, table = old.seen, old.seen.matrix[::-1][:, ::-1].sorted_indices()
    data = replace(seen, users=seen.users[::-1], items=seen.items[::-1], matrix=table)
    job = api.prepare(data, start=old, epochs=0)
    assert job.held_out is None  # it has learned every entry, so none can judge it
    model = api.to_recommender(job.build())
    for side in "users", "items":
        at = getattr(model.seen, side).get_indexer(getattr(seen, side))
        for name, array in vars(getattr(old, side)).items():
            np.testing.assert_allclose(vars(getattr(model, side))[name][at], array, atol=1e-4)


def test_no_table_is_stored_twice(folder):
    entries = json.loads((folder / "tfbivae.json").read_text())["arrays"].values()
    tables = {e["file"]: e["crc32"] for e in entries if len(e["shape"]) == 2}
    assert len(set(tables.values())) == len(tables)


def test_an_interrupted_update_leaves_the_old_model_whole(cli, folder, planted_file, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    before = {file: file.read_bytes() for file in folder.rglob("*.*")}
    monkeypatch.setattr(WarmStart, "restore", interrupt)
    assert cli("update", folder, planted_file, "--out", folder).status == 130
    assert {file: file.read_bytes() for file in folder.rglob("*.*")} == before


def test_the_command_forgets_in_place(cli, old, tmp_path, monkeypatch, make_recommender):
    old.save(path := tmp_path / "model")
    (tmp_path / "gone").write_text("u2\nu3\n")
    assert "nothing to add" in cli("update", path, "--out", path).err
    # Training is tested above, and would only compile again here.
    monkeypatch.setattr(api, "fit", lambda seen, **_: make_recommender(seen=seen))
    words = "--forget-users", "u1", "--forget-users-file", tmp_path / "gone", "--json"
    result = cli("update", path, "--out", path, *words)
    assert json.loads(result.out)["removed"]["users"] == 3
    assert set(old.seen.users) - set(tfbivae.load(path).seen.users) == {"u1", "u2", "u3"}


@pytest.mark.parametrize("change", [{"dimensions": 5}, {"user_posterior": "free"}])
def test_a_start_cannot_change_shape(old, change):
    with pytest.raises(SettingsError, match="cannot change"):
        tfbivae.fit(old.seen, start=old, **change)


def test_forgetting_everyone_is_refused(old):
    with pytest.raises(InputError, match="Fewer than two"), pytest.warns(match="'nobody'"):
        tfbivae.update(old, forget_users=[*old.seen.users, "nobody"])


def test_a_model_without_weights_is_refused(recommender):
    with pytest.raises(ModelError, match="no weights"):
        tfbivae.update(recommender, epochs=1)
