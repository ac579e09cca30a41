"""Kinds of model that the shared export is not, run eagerly and without TFRS, as on macOS."""

from dataclasses import replace

import keras
import numpy as np
import pandas as pd
import pytest
import tensorflow as tf

import tfbivae
from tfbivae.export import graph, retrieval
from tfbivae.export.head import save_head
from tfbivae.export.signatures import signatures, towers
from tfbivae.export.tables import Tables
from tfbivae.models.fold_in import FoldIn

HISTORY = ["i1", "i2", "i1", "i9", "i1"]


@pytest.fixture(autouse=True)
def without_tfrs(monkeypatch):
    monkeypatch.setattr(retrieval, "find_spec", lambda name: None)


def served(model, **changes):
    tables = Tables.of(model.seen, model.users, model.items, model.fold_in, model.repeats)
    return graph.ServedModel(replace(tables, **changes))


def assert_same(outputs, expected):
    filled = tf.sequence_mask(outputs["count"], outputs["scores"].shape[1])
    assert [id_.decode() for id_ in outputs["item_ids"][filled].numpy()] == expected.item.tolist()
    np.testing.assert_allclose(outputs["scores"][filled], expected.score, atol=1e-4)


def assert_same_for_a_history(model, **changes):
    inputs = map(tf.constant, ([HISTORY], [len(HISTORY)], [60]))
    outputs = served(model, **changes).from_history(*inputs, [])
    assert_same(outputs, model.recommend_from_history(HISTORY, 60))


@pytest.mark.parametrize("repeats", [False, True])
def test_seen_items_follow_the_repeats_setting(make_recommender, repeats):
    model = make_recommender(settings={"repeats": repeats})
    assert_same(
        served(model).recommend(tf.constant(["u1"]), tf.constant([60]), []),
        model.recommend("u1", 60),
    )
    assert_same_for_a_history(model)


def test_a_model_of_counts_weighs_a_repeated_item_more(recommender):
    once = recommender.recommend_from_history(HISTORY)
    options = replace(recommender.seen.options, counts=True)
    recommender.seen = replace(recommender.seen, options=options)
    assert not recommender.recommend_from_history(HISTORY).equals(once)
    assert_same_for_a_history(recommender)


def test_an_item_known_only_by_its_text_is_served_from_a_trained_model(make_interactions):
    random = np.random.default_rng(0)
    same_group = np.arange(80)[:, None] % 2 == np.arange(40) % 2
    data = make_interactions(same_group & (random.random((80, 40)) < 0.6))
    titles = pd.DataFrame({"item": [*data.items, "new"]})
    titles["text"] = np.where(titles.index % 2, "blue steel kettle", "red paper lantern")
    model = tfbivae.fit(data, item_text=titles, dimensions=4, epochs=2, holdout=0, verbose=False)
    expected = model.recommend("u0", 41)
    assert "new" in expected.item.tolist()
    assert_same(served(model).recommend(tf.constant(["u0"]), tf.constant([41]), []), expected)
    assert_same_for_a_history(model)


def test_working_in_small_blocks_changes_nothing(recommender, monkeypatch):
    monkeypatch.setattr(graph, "_BLOCK_FLOATS", 100)
    model, users = served(recommender), recommender.seen.users.tolist()
    outputs = model.recommend(tf.constant(users), tf.constant([5] * 40), [])
    assert_same(outputs, recommender.recommend(users, 5))
    items = ["i5", "i3", "i8"]
    outputs = model.rank(*map(tf.constant, (users, [items] * 40, [3] * 40)), [])
    assert_same(outputs, recommender.recommend(users, allow=items, keep_seen=True))


@pytest.mark.parametrize("size", [128, 333])
def test_a_shortlist_gives_the_exact_top_k_with_ties_by_position(size):
    random = np.random.default_rng(size)
    for levels, k in [(2, 4), (50, 3), (10**6, 4), (9, 1), (9, 0)]:
        scores = random.integers(levels, size=(size, 40)).astype(np.float32)
        scores[random.random(scores.shape) < np.linspace(0, 1, 40)] = -np.inf
        best, positions = retrieval.shortlisted_top_k(tf.constant(scores), tf.constant(k))
        expected = np.argsort(-scores, axis=0, kind="stable")[:k]
        np.testing.assert_array_equal(positions, expected.T)
        np.testing.assert_array_equal(best, np.take_along_axis(scores, expected, axis=0).T)


def test_a_model_without_an_encoder_has_no_history_signature(make_recommender):
    model = served(make_recommender(fold_in=None))
    assert {name.split("_")[0] for name in signatures(model)} == {"serving", "rank", "similar"}
    assert set(towers(model)) == {"user_tower", "item_tower"}


@keras.saving.register_keras_serializable("test_graph")
class Shrinking(keras.layers.Layer):
    def build(self, _):
        self.gain = self.add_weight(shape=[8])

    def call(self, pooled, degree):
        mean = pooled[:, :8] * self.gain / (1 + degree[:, None])
        return mean, keras.ops.ones_like(mean)


def test_a_custom_encoder_is_traced_where_its_class_is_known(recommender, tmp_path):
    layer = Shrinking()
    layer.build(None)
    config = {
        "layer": keras.saving.serialize_keras_object(layer)
        | {"build_config": {"input_shape": [None, 12]}}
    }
    weights = {"trained_0": np.arange(8, dtype=np.float32)}
    recommender.fold_in = FoldIn(recommender.fold_in.table, weights, config)
    save_head(recommender.fold_in, str(tmp_path))
    bare = FoldIn(recommender.fold_in.table, {}, {})
    assert_same_for_a_history(recommender, fold_in=bare, saved_head=str(tmp_path))
