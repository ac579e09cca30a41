from dataclasses import replace

import numpy as np
import pytest

from tfbivae import load
from tfbivae.errors import InputError
from tfbivae.evaluation.vectors import Decoded


@pytest.fixture
def decoded(recommender):
    random = np.random.default_rng(0)

    def decode(side):
        shapes = (len(side.values), 5), (8, 5), 5
        return Decoded(*vars(side).values(), *(random.standard_normal(s, "f") for s in shapes))

    return replace(recommender, users=decode(recommender.users), items=decode(recommender.items))


def test_a_saved_neural_decoder_adds_its_hidden_layer(decoded, recommender, check_scorer, tmp_path):
    decoded.save(tmp_path)
    check_scorer(loaded := load(tmp_path))
    items, rows = decoded.items, np.arange(40)
    layer = np.maximum((decoded.users.values @ items.query_kernel)[:, None] + items.hidden, 0)
    expected = recommender.scores(rows) + layer @ items.readout
    np.testing.assert_allclose(loaded.scores(rows), expected, atol=1e-4)
    assert loaded.users_for("i1").equals(decoded.users_for("i1"))


def test_what_needs_an_inner_product_refuses_a_neural_decoder(decoded, tmp_path):
    for call in (
        lambda: decoded.export(tmp_path),
        lambda: decoded.explain("u1"),
        lambda: decoded.recommend("u1", spread=True),
        lambda: decoded.recommend("u1", explore=1),
    ):
        with pytest.raises(InputError, match="inner product"):
            call()
