"""Joining by id, coverage, and which reviews may be read."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from tfbivae.data.options import ReadOptions
from tfbivae.errors import InputError


def by_id(result, side="items"):
    return pd.DataFrame(getattr(result, side), getattr(result.data, side)).sort_index()


@pytest.fixture(scope="module")
def tables(shop):
    """Each kind of table, all of which put item number n with those of the same n % 4."""
    ids, numbers = shop.titles["item"], np.arange(len(shop.titles))
    pairs = [(f"i{a}", f"i{b}") for a in numbers for b in range(a % 4, a, 4)]
    return {
        "item_text": shop.titles,
        "item_graph": pd.DataFrame(pairs, columns=["source", "target"]),
        "item_attributes": pd.DataFrame({"item": ids, "department": numbers % 4}),
        "item_vectors": pd.DataFrame({"item": ids, "embedding": list(np.eye(4)[numbers % 4])}),
    }


@pytest.mark.parametrize("name", ["item_text", "item_graph", "item_attributes", "item_vectors"])
def test_rows_in_any_order_give_each_id_its_own_features(name, tables, featured):
    result = featured(**{name: tables[name].sample(frac=1, random_state=0)})

    departments = result.data.items.str[1:].astype(int).to_numpy() % 4
    alike, products = departments[:, None] == departments, result.items @ result.items.T
    assert products[alike].min() > products[~alike].max()
    assert result.users is None
    shuffled, ordered = by_id(result), by_id(featured(**{name: tables[name]}))
    np.testing.assert_allclose(shuffled @ shuffled.T, ordered @ ordered.T, atol=1e-3)


def test_missing_ids_get_nothing_and_extra_ids_follow_the_others(shop, featured):
    unplaceable = pd.DataFrame({"item": ["odd"], "text": ["zither"]})
    result = featured(item_text=pd.concat([shop.titles[12:], unplaceable]))

    assert list(result.data.items) == list(shop.titles["item"])
    assert list(result.items.any(axis=1)) == [False] * 12 + [True] * 44
    expected = np.pad(shop.data.matrix.toarray(), ((0, 0), (0, 8)))
    np.testing.assert_array_equal(result.data.matrix.toarray(), expected)
    assert result.notes == [
        "the DataFrame: text for 36 of 48 items (75.0%).",
        "Items known only by side information: 8.",
    ]


def test_each_source_describes_the_ids_that_the_other_lacks(tables, featured):
    result = featured(
        item_text=tables["item_text"][:24], item_attributes=tables["item_attributes"][24:48]
    )
    assert result.items.any(axis=1).all()
    assert [note.partition(": ")[2] for note in result.notes] == [
        "text for 24 of 48 items (50.0%).",
        "attributes for 24 of 48 items (50.0%).",
    ]


def test_graph_adds_only_an_id_that_points_into_the_catalogue(featured):
    edges = [("new", "i0"), ("i0", "elsewhere"), ("i1", "elsewhere"), ("far", "elsewhere")]
    result = featured(item_graph=pd.DataFrame(edges, columns=["source", "target"]))
    assert list(result.data.items[48:]) == ["new"]


def test_table_that_relates_nothing_is_refused(shop, featured):
    with pytest.raises(InputError, match="no two items share anything"):
        featured(item_text=shop.titles.assign(text=shop.titles["item"]))
    with pytest.raises(InputError, match="every vector is zero"):
        featured(item_vectors=shop.titles[["item"]].assign(a=0.0))


def test_prior_that_takes_no_features_says_so(shop, featured):
    result = featured(item_text=shop.titles, item_prior="mixture")
    assert result.items is None
    assert result.data.items.equals(shop.data.items)
    assert "side information is not used" in result.notes[0]


@pytest.mark.parametrize("dimensions", [3, 30])
def test_hprior_features_have_the_latent_dimension(dimensions, shop, featured):
    result = featured(item_text=shop.titles, item_prior="hprior", dimensions=dimensions)
    assert result.items.shape == (56, dimensions)


@pytest.mark.parametrize("side", ["user", "item"])
def test_only_reviews_of_training_interactions_are_read(side, shop, featured):
    data, random = shop.data, np.random.default_rng(0)
    users, items = data.users[data.rows()], data.items[data.matrix.indices]
    text = shop.titles["text"].to_numpy()[data.matrix.indices]
    reviews = pd.DataFrame({"user": users, "item": items, "text": text})
    reviews.loc[len(data)] = "stranger", "i55", "tent rope"
    test, held_out = random.random((2, len(data))) < 0.2
    train, held_out = data.select(~test), held_out[~test]
    trained_on = np.flatnonzero(~test)[~held_out]

    def features(table, held_out=held_out):
        result = featured(held_out, train, **{f"{side}_text": table})
        return by_id(result, f"{side}s"), result.notes

    expected, _ = features(reviews.iloc[trained_on])
    reviews.loc[~reviews.index.isin(trained_on), "text"] = "leak spade kettle pencil tent"
    found, notes = features(reviews)
    pd.testing.assert_frame_equal(found, expected, atol=1e-5)
    assert f"{len(trained_on):,} of {len(reviews):,} rows belong to training" in notes[0]
    assert not features(reviews, None)[0].equals(found)  # so the changed words would have shown


def test_side_information_does_not_bring_back_a_dropped_id(shop, featured):
    data = replace(shop.data, options=ReadOptions(drop_items=("i50",)))
    items = featured(data=data, item_text=shop.titles).data.items
    assert set(shop.titles["item"]) - set(items) == {"i50"}
