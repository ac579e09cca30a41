"""Users and items that have side information and no interactions, through training."""

import numpy as np
import pandas as pd
import pytest

import tfbivae
from tfbivae.api import prepare

NEW_ITEMS = [f"i{n}" for n in range(48, 56)]


def department(ids):
    return ids.str[1:].astype(int) % 4


@pytest.fixture(
    scope="module",
    params=[
        {"preset": "default", "dimensions": 8},
        {"preset": "paper", "epochs": 300, "learning_rate": 0.01, "feature_dimensions": 8},
    ],
    ids=lambda settings: settings["preset"],
)
def model(request, shop, tmp_path_factory):
    """It knows users u120 to u123, and `NEW_ITEMS`, by side information alone."""
    tastes = pd.DataFrame(np.eye(4)[np.arange(124) % 4], [f"u{n}" for n in range(124)])
    sources = {"item_text": shop.titles, "user_vectors": tastes}
    folder = tmp_path_factory.mktemp("placed") / "model"
    tfbivae.fit(shop.data, verbose=False, **sources, **request.param).save(folder)
    return tfbivae.load(folder)


def test_new_items_are_recommended_to_those_who_buy_their_kind(model):
    lists = model.recommend(k=2, allow=NEW_ITEMS)
    assert len(lists) == 2 * 124
    assert (department(lists["user"]) == department(lists["item"])).mean() > 0.95
    history = model.recommend_from_history([f"i{n}" for n in range(1, 48, 4)], 2, allow=NEW_ITEMS)
    assert set(history["item"]) == {"i49", "i53"}


def test_new_items_rank_among_the_known_ones(model):
    lists = model.recommend(k=12)
    new = lists[lists["item"].isin(NEW_ITEMS)]
    own = new[department(new["user"]) == department(new["item"])]
    assert own["user"].nunique() > 0.9 * 124


def test_new_users_get_lists_of_their_own(model):
    lists = model.recommend([f"u{n}" for n in range(120, 124)], k=5)
    assert set(lists["source"]) == {"model"}
    assert list(department(lists["user"])) == list(department(lists["item"]))


def test_training_hides_the_reviews_of_the_slice_that_it_holds_out(shop):
    data = shop.data
    pairs = {"user": data.users[data.rows()], "item": data.items[data.matrix.indices]}
    job = prepare(data, holdout=0.2, user_text=pd.DataFrame(pairs | {"text": pairs["item"]}))
    kept = np.count_nonzero(~job.held_out)
    assert kept < len(data)
    assert any(f"{kept:,} of {len(data):,} rows belong to training" in note for note in job.notes)


def test_command_reports_coverage_and_refuses_other_ids(cli, shop, tmp_path):
    orders, titles, out = tmp_path / "orders.csv", tmp_path / "titles.csv", tmp_path / "model"
    tfbivae.write_interactions(shop.data, orders)
    shop.titles.assign(item="x" + shop.titles["item"]).to_csv(titles, index=False)
    words = "train", orders, "--out", out, "--item-text", titles, "--set", "dimensions=8"
    refused = cli(*words)
    assert refused.status == 2
    assert "titles.csv: none of its ids" in refused.err.splitlines()[-1]
    assert not out.exists()

    shop.titles[12:].to_csv(titles, index=False)
    assert "titles.csv: text for 36 of 48 items (75.0%)." in cli(*words, "--epochs", "0").err
    assert "i55" in cli("recommend", out, "--user", "u3", "--k", "56").out
