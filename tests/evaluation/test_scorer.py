from types import SimpleNamespace

import numpy as np
import pytest

from tfbivae import load
from tfbivae.evaluation import Popularity


def test_a_recommender_keeps_the_contract(check_scorer, recommender, saved_model):
    check_scorer(recommender)
    check_scorer(load(saved_model))


def test_popularity_keeps_the_contract(check_scorer, recommender):
    check_scorer(Popularity(recommender.seen))


def test_popularity_counts_users_not_purchases(make_interactions):
    seen = make_interactions([[9, 1, 0], [0, 1, 0]])
    assert Popularity(seen).scores(np.array([1])).tolist() == [[1, 2, 0]]


def test_the_contract_catches_a_scorer_that_shares_its_memory(check_scorer, recommender):
    table = recommender.scores(np.arange(40))
    with pytest.raises(AssertionError):
        check_scorer(SimpleNamespace(seen=recommender.seen, scores=lambda rows: table))
