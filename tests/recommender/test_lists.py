from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from tfbivae import read_interactions
from tfbivae.errors import InputError
from tfbivae.evaluation import ranking


def logits(model):
    return model.users.values @ model.items.values.T + model.items.bias


def best(ids, scores, k, hidden=()):
    return [ids[at] for at in np.argsort(-scores, kind="stable") if at not in hidden][:k]


def owned(model, row):
    return model.seen.matrix[[row]].indices


def test_lists_are_the_highest_unseen_logits(recommender, monkeypatch):
    monkeypatch.setattr(ranking, "_LIST_CELLS", 50)
    table = recommender.recommend(k=5)
    assert list(table) == ["user", "item", "rank", "score", "source"]
    assert table["user"].tolist() == recommender.seen.users.repeat(5).tolist()
    assert table["rank"].tolist() == [1, 2, 3, 4, 5] * 40
    items = recommender.seen.items
    for row, scores in enumerate(logits(recommender)):
        mine = table[table["user"] == f"u{row}"]
        assert mine["item"].tolist() == best(items, scores, 5, owned(recommender, row))
        np.testing.assert_allclose(mine["score"], scores[items.get_indexer(mine["item"])], 1e-5)


def test_saturated_probabilities_keep_their_order(recommender):
    sure = replace(recommender, items=replace(recommender.items, bias=recommender.items.bias + 50))
    assert sure.recommend(k=3)["item"].equals(recommender.recommend(k=3)["item"])


def test_an_unknown_user_gets_popular_items_and_the_batch_goes_on(recommender):
    table = recommender.recommend(["u3", "nobody", "u39", "u3"], 4)
    counts = recommender.seen.matrix.toarray().sum(axis=0)
    assert table["source"].tolist() == ["model"] * 4 + ["popular"] * 4 + ["model"] * 8
    assert table["item"][4:8].tolist() == best(recommender.seen.items, counts, 4)
    assert table["item"][8:12].tolist() == recommender.recommend("u39", 4)["item"].tolist()
    assert table["item"][:4].tolist() == table["item"][12:].tolist()


@pytest.mark.parametrize("asked", [17850, "17850", 17850.0, "17850.0", np.array([17850])])
def test_every_spelling_of_an_id_finds_the_user(make_recommender, make_interactions, asked):
    model = make_recommender(seen=make_interactions(np.eye(2), ["7", "17850"]))
    assert model.recommend(asked)[["user", "item", "source"]].values.tolist() == [
        ["17850", "i0", "model"]
    ]


def test_lists_are_short_rather_than_padded(make_recommender, make_interactions):
    model = make_recommender(seen=make_interactions([[1, 1, 1], [1, 0, 0]]))
    assert model.recommend(k=10**30)["user"].tolist() == ["u1", "u1"]
    for empty in model.recommend("u0"), model.recommend([]), model.recommend(k=0):
        assert empty.shape == (0, 5)


def test_repeats_are_listed_when_the_model_or_the_call_says_so(recommender):
    new = len(recommender.recommend("u0", 60))
    assert new < len(recommender.recommend("u0", 60, keep_seen=True)) == 60
    recommender.settings["repeats"] = True
    assert len(recommender.recommend("u0", 60)) == 60
    assert len(recommender.recommend_from_history(["i1"], 60)) == 60
    assert len(recommender.recommend("u0", 60, keep_seen=False)) == new


def test_a_history_is_encoded_and_left_out(recommender):
    with pytest.warns(UserWarning, match="1 unknown.*'gone'"):
        table = recommender.recommend_from_history(["i4", "gone", "i9", "i4"], 60)
    pooled = recommender.fold_in.table[[4, 9]].sum(axis=0, keepdims=True)
    vector = recommender.fold_in.head(pooled, np.float32([2]))[0][0]
    scores = recommender.items.values @ vector + recommender.items.bias
    assert table["item"].tolist() == best(recommender.seen.items, scores, 60, {4, 9})
    assert set(table["source"]) == {"history"}


def test_many_histories_give_the_lists_of_each(recommender):
    histories = {"al": ["i1", "i2"], "bo": [], "cy": ["i7"]}
    table = recommender.recommend_from_history(histories, 3)
    for name, items in histories.items():
        alone = recommender.recommend_from_history(items, 3)
        assert table[table["user"] == name]["item"].tolist() == alone["item"].tolist()
    assert table["source"].tolist() == ["history"] * 3 + ["popular"] * 3 + ["history"] * 3
    rows = pd.DataFrame({"user": ["al", "al", "cy"], "item": ["i1", "i2", "i7"]})
    read = recommender.recommend_from_history(read_interactions(rows), 3)
    assert read["item"].tolist() == table[table["user"] != "bo"]["item"].tolist()


def test_allow_and_deny_lists_filter_before_the_cut(recommender):
    users, allow, deny = ["u1", "nobody"], [f"i{n}" for n in range(30)], ["i3", "i7", "i50"]
    whole = recommender.recommend(users, 60)
    expected = whole[whole["item"].isin(set(allow) - set(deny))].groupby("user").head(6)
    table = recommender.recommend(users, 6, allow=allow, deny=deny)
    assert table["item"].tolist() == expected["item"].tolist()
    assert recommender.recommend(users, allow=[]).empty
    with pytest.warns(UserWarning, match="deny list: 'typo'"):
        assert recommender.recommend(users, 60, deny="typo").equals(whole)


def test_titles_are_joined_by_id(make_recommender, make_interactions):
    model = make_recommender(seen=make_interactions(np.eye(3), items=["1", "2", "3"]))
    for titles in {3: "=1+1", 9: "extra"}, pd.DataFrame({"item": [9, 3], "title": ["x", "=1+1"]}):
        table = model.recommend("u0", titles=titles)
        assert dict(table[["item", "title"]].values) == {"2": "", "3": "=1+1"}


def test_a_user_never_gets_the_title_of_an_item_with_the_same_id(recommender):
    with pytest.raises(InputError, match="list of users"):
        recommender.users_for("i1", titles=pd.DataFrame({"SKU": ["u1"], "Name": ["Mug"]}))
    names = pd.DataFrame({"Name": ["Ann"], "CustomerID": ["u1"]})
    assert recommender.similar_users("u0", allow="u1", titles=names)["title"].tolist() == ["Ann"]


def test_spread_matches_simulation(recommender):
    table = recommender.recommend(["u2", "nobody"], 3, spread=True)
    random = np.random.default_rng(0)

    def draws(side, row):
        return random.normal(side.values[row], side.spread[row], (40_000, 8))

    for item, spread in table[["item", "spread"]][:3].values:
        products = draws(recommender.users, 2) * draws(recommender.items, int(item[1:]))
        assert spread == pytest.approx(products.sum(axis=1).std(), rel=0.02)
    assert table["spread"][3:].isna().all()


@pytest.mark.parametrize("users", [["u2"], ["u2", "u3"]])
@pytest.mark.parametrize("width", [1, None])
def test_explored_lists_are_draws_from_the_posterior(recommender, users, width):
    recommender.items = replace(recommender.items, spread=recommender.items.spread[:, :width])

    def draw(seed, **options):
        return recommender.recommend(users, 60, explore=1, seed=seed, **options).query(
            "user == 'u2'"
        )

    assert draw(1).equals(draw(1))
    assert draw(1)["item"].tolist() != draw(2)["item"].tolist()
    plain = recommender.recommend("u2", 60, spread=True).set_index("item")
    scores = pd.concat(draw(seed) for seed in range(150)).groupby("item")["score"]
    assert set(scores.groups) == set(plain.index)
    assert ((scores.mean() - plain["score"]) / plain["spread"]).abs().max() < 0.35
    assert (scores.std() / plain["spread"]).mean() == pytest.approx(1, abs=0.06)


@pytest.mark.parametrize("side", ["item", "user"])
def test_similar_is_by_cosine_and_skips_itself(recommender, side):
    ids, values = getattr(recommender.seen, f"{side}s"), getattr(recommender, f"{side}s").values
    unit = values / np.linalg.norm(values, axis=1, keepdims=True)
    values[8] = unit[8] = 0
    table = getattr(recommender, f"similar_{side}s")([ids[5], "nobody"], 100)
    mine = table[table[side] == ids[5]]
    assert mine[f"similar_{side}"].tolist() == best(ids, unit @ unit[5], 100, {5})
    np.testing.assert_allclose(mine["score"], np.sort(unit @ unit[5])[-2::-1], atol=1e-6)
    assert table["source"][len(mine) :].tolist() == ["popular"] * len(ids)


def test_users_for_an_item_mirror_items_for_a_user(recommender, make_interactions):
    seen = recommender.seen
    turned = make_interactions(seen.matrix.T.toarray(), seen.items, seen.users)
    mirror = replace(recommender, seen=turned, users=recommender.items, items=recommender.users)
    asked = ["i9", "gone", "i2", "i9"]
    table = recommender.users_for(asked, 40)
    assert list(table)[:2] == ["item", "user"]
    assert table.values.tolist() == mirror.recommend(asked, 40).values.tolist()


@pytest.mark.parametrize(
    "call",
    [
        lambda model: model.recommend("u0", -1),
        lambda model: model.recommend("u0", 2.5),
        lambda model: model.recommend("u0", explore=float("nan")),
        lambda model: model.recommend("u0", explore=1, seed=-1),
        lambda model: model.recommend(pd.DataFrame({"user": ["u0"]})),
        lambda model: model.recommend_from_history(pd.DataFrame({"item": ["i0"]})),
        lambda model: model.recommend_from_history([["i0"], ["i1", "i2"]]),
        lambda model: model.similar_items("i0", spread=True),
        lambda model: replace(model, fold_in=None).recommend_from_history(["i0"]),
    ],
)
def test_a_bad_argument_is_an_input_error(recommender, call):
    with pytest.raises(InputError):
        call(recommender)
