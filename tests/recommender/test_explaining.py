import numpy as np
import pytest

from tfbivae.errors import InputError


def history_of(model, user):
    row = model.seen.users.get_loc(user)
    return model.seen.items[model.seen.matrix[[row]].indices].tolist()


def score(model, history, item):
    return model.recommend_from_history(history, allow=[item], keep_seen=True)["score"].item()


def test_a_contribution_is_the_fall_in_score_without_that_item(recommender):
    history = history_of(recommender, "u1")
    table = recommender.explain("u1", ["i5", "i6"], k=100)
    assert table["rank"].tolist() == list(range(1, len(history) + 1)) * 2
    assert table["contribution"][: len(history)].is_monotonic_decreasing
    for item, because, _, contribution in table.values:
        rest = [other for other in history if other != because]
        fall = score(recommender, history, item) - score(recommender, rest, item)
        assert contribution == pytest.approx(fall, abs=1e-4)


def test_removing_the_named_items_lowers_the_score_more_than_removing_others(recommender):
    random = np.random.default_rng(0)
    for user in recommender.seen.users[:15]:
        history, table = set(history_of(recommender, user)), recommender.explain(user, k=3)
        item, named = table["item"][0], set(table["because"])
        others = set(random.permutation(sorted(history - named))[:3])
        assert item == recommender.recommend(user, 1)["item"].item()
        without_named = score(recommender, history - named, item)
        assert without_named < score(recommender, history - others, item)


def test_a_bare_history_of_one_item_is_explained(recommender):
    top = recommender.recommend_from_history(["i3"], 1)["item"].item()
    table = recommender.explain(history=["i3"], titles={"i3": "Lamp", top: "Bulb"})
    named = table[["item", "item_title", "because", "title"]]
    assert named.values.tolist() == [[top, "Bulb", "i3", "Lamp"]]


@pytest.mark.parametrize(
    "arguments",
    [
        {},
        {"user": "nobody"},
        {"user": "u1", "items": "gone"},
        {"history": []},
        {"user": ["u1", "u2"]},
    ],
)
def test_what_cannot_be_explained_is_an_error(recommender, arguments):
    with pytest.raises(InputError):
        recommender.explain(**arguments)
