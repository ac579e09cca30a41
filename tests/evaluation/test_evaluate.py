import json
import math
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from tfbivae import evaluate, read_interactions
from tfbivae.errors import InputError
from tfbivae.evaluation import ndcg, ranking


def pairs(data):
    rows, columns = data.matrix.nonzero()
    return set(zip(data.users[rows], data.items[columns], strict=True))


def frame(*rows):
    return pd.DataFrame(rows, columns=["user", "item", "rating"][: len(rows[0])])


def textbook(listed, relevant, k):
    places = [place for place, item in enumerate(listed[:k], 1) if item in relevant]
    best = min(k, len(relevant))
    ideal = sum(1 / math.log2(place + 1) for place in range(1, best + 1))
    return {
        "ndcg": sum(1 / math.log2(place + 1) for place in places) / ideal,
        "recall": len(places) / len(relevant),
        "precision": len(places) / k,
        "map": sum(found / place for found, place in enumerate(places, 1)) / best,
        "mrr": 1 / places[0] if places else 0,
        "hit_rate": float(bool(places)),
    }


def oracle(seen, scores, test, exclude, k, keep_seen, repeats, known_only):
    """Per-user metrics and coverage, from sets and a sort."""
    owned = {(u, i) for u, i in pairs(seen) | exclude if u in seen.users and i in seen.items}
    wanted = test if repeats and keep_seen else test - owned
    if known_only:
        wanted = {(u, i) for u, i in wanted if u in seen.users and i in seen.items}
    values, shown = {}, set()
    for user in {user for user, _ in wanted}:
        listed = []
        if user in seen.users:
            order = seen.items[np.argsort(-scores[seen.users.get_loc(user)], kind="stable")]
            listed = [item for item in order if keep_seen or (user, item) not in owned]
        values[user] = textbook(listed, {i for u, i in wanted if u == user}, k)
        shown.update(listed[:k])
    return pd.DataFrame(values).T.add_suffix(f"@{k}"), len(shown) / len(seen.items)


@pytest.mark.parametrize("seed", range(16))
def test_metrics_equal_their_definitions(make_recommender, make_interactions, monkeypatch, seed):
    monkeypatch.setattr(ranking, "_LIST_CELLS", 120)
    keep_seen, repeats, known_only, excludes = (bool(seed >> bit & 1) for bit in range(4))
    random = np.random.default_rng(seed)
    model = make_recommender(15, 25, seed=seed, settings={"repeats": repeats})
    test, exclude = (make_interactions(random.random((18, 29)) < 0.15) for _ in range(2))
    options = {"keep_seen": keep_seen, "known_only": known_only}
    report = evaluate(model, test, [40, 1, 7], exclude=exclude if excludes else None, **options)

    popular = np.tile(model.seen.matrix.toarray().sum(axis=0), (15, 1))
    given = pairs(test), pairs(exclude) if excludes else set()
    for k in (1, 7, 40):
        for means, scores in (report.popularity, popular), (report, model.scores(np.arange(15))):
            expected, coverage = oracle(model.seen, scores, *given, k, repeats=repeats, **options)
            assert means[f"coverage@{k}"] == pytest.approx(coverage)
            assert [means[name] for name in expected] == pytest.approx(expected.mean().tolist())
        assert len(report.per_user) == len(expected)
        np.testing.assert_allclose(report.per_user.loc[expected.index, expected.columns], expected)


@pytest.fixture
def small(make_recommender, make_interactions):
    return make_recommender(seen=make_interactions([[1, 0, 0], [0, 1, 0]]))


def test_unknown_and_overlapping_rows_are_counted(small):
    test = frame(("u0", "i0"), ("u0", "i1"), ("u0", "new"), ("stranger", "i1"), ("u1", "i1"))
    report = evaluate(small, test, 3)
    assert report.counts == {
        "test_rows": 5,
        "scored_rows": 3,
        "scored_users": 2,
        "overlapping_rows": 2,
        "unknown_rows": 2,
        "unknown_users": 1,
        "unknown_items": 1,
    }
    assert report.per_user["recall@3"].to_dict() == {"u0": 0.5, "stranger": 0}
    assert "seen items left out" in str(report)
    assert json.loads(json.dumps(report.as_dict()))["protocol"] == report.protocol


def test_the_evaluator_follows_the_switch_for_repeats(small):
    test = frame(("u0", "i0"), ("u1", "i2"))
    assert "paper" in evaluate(small, test, 3, keep_seen=True).protocol
    assert evaluate(small, test, 3, keep_seen=True).counts["scored_rows"] == 1
    small.settings["repeats"] = True
    report = evaluate(small, test, 3)
    assert (report.counts["scored_rows"], report["recall@3"]) == (2, 1)
    assert "repeats" in report.protocol


def test_the_training_threshold_applies_to_the_test_rows(make_recommender):
    seen = read_interactions(frame(("a", "x", 5), ("b", "y", 4), ("b", "z", 5)), threshold=4)
    model, test = make_recommender(seen=seen), frame(("a", "y", 2), ("a", "z", 4))
    assert evaluate(model, test).counts["test_rows"] == 1
    with pytest.raises(InputError, match="threshold"):
        evaluate(model, read_interactions(test))


def test_held_out_users_get_the_lists_of_their_histories(recommender, make_interactions):
    random = np.random.default_rng(0)
    draw, names = random.random((9, 60)), [f"new{row}" for row in range(9)]
    history, test = make_interactions(draw < 0.1, names), make_interactions(draw > 0.8, names)
    report = evaluate(recommender, test, 10, history=history)
    assert "fold-in" in report.protocol
    assert report.counts["unknown_rows"] == 0
    for name in names:
        mine, wanted = ({i for u, i in pairs(part) if u == name} for part in (history, test))
        listed = recommender.recommend_from_history(mine, 10)["item"].tolist()
        expected = textbook(listed, wanted, 10)["ndcg"]
        assert report.per_user.loc[name, "ndcg@10"] == pytest.approx(expected)


def test_the_training_loops_ndcg_equals_the_reports(recommender, make_interactions):
    seen = recommender.seen.matrix
    held_out = make_interactions(
        (np.random.default_rng(3).random((40, 60)) < 0.03) > seen.toarray()
    )
    values = evaluate(recommender, held_out, 10).per_user["ndcg@10"]
    assert ndcg(recommender.scores, held_out.matrix, seen, 10) == pytest.approx(values.mean())
    some = ndcg(recommender.scores, held_out.matrix, seen, 10, rows=np.arange(20))
    assert some == pytest.approx(values.reindex(held_out.users[:20]).mean())
    assert ndcg(recommender.scores, held_out.matrix, seen, 10, rows=np.arange(0)) == 0


def test_a_test_set_that_cannot_be_scored_is_an_error(small):
    with pytest.raises(InputError, match="has seen every test row"):
        evaluate(small, small.seen)
    with pytest.raises(InputError, match="--user-column"):
        evaluate(small, frame(("i0", "u0")))
    with pytest.raises(InputError, match="cannot score a history"):
        plain = SimpleNamespace(seen=small.seen, scores=small.scores)
        evaluate(plain, frame(("u0", "i1")), history=small.seen)


@pytest.mark.parametrize("k", [0, -1, 2.5, [], "10", None])
def test_a_bad_k_is_an_error(small, k):
    with pytest.raises(InputError, match=r"^k "):
        evaluate(small, frame(("u0", "i1")), k)
