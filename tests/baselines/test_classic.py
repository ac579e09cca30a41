"""The baselines that need no TensorFlow."""

import sys

import numpy as np
import pytest
from scipy import sparse, special

from tfbivae import baselines, evaluate
from tfbivae.baselines import ease, hpf
from tfbivae.baselines.searching import Task
from tfbivae.errors import InputError


def first_fit(name, data, **settings):
    return next(baselines.method(name).prepare(Task(data, data))(**settings))[1]


def counts(shape):
    return np.random.default_rng(1).poisson(0.6, shape).astype(np.float32)


@pytest.mark.parametrize("name", ["ease", "als", "hpf"])
def test_each_finds_planted_groups_and_repeats_itself(name, split, check_scorer):
    model, again = (baselines.fit(name, split.train, split.validation, trials=2) for _ in range(2))
    check_scorer(model)
    report = evaluate(model, split.test, 10, exclude=split.validation)
    assert report["ndcg@10"] > 3 * report.popularity["ndcg@10"]
    np.testing.assert_allclose(model.scores(np.arange(9)), again.scores(np.arange(9)), atol=1e-5)


@pytest.mark.parametrize("shape", [(30, 17), (17, 30), (17, 17)])
def test_ease_is_a_ridge_regression_of_each_item_on_the_rest(shape, make_interactions, monkeypatch):
    monkeypatch.setattr(ease, "_BLOCK_CELLS", 100)
    model = first_fit("ease", make_interactions(counts(shape)), penalty=3)
    taken, expected = (counts(shape) > 0).astype(float), np.empty(shape)
    for item in range(shape[1]):
        rest = np.delete(taken, item, 1)
        ridge = rest.T @ rest + 3 * np.eye(shape[1] - 1)
        expected[:, item] = rest @ np.linalg.solve(ridge, rest.T @ taken[:, item])
    np.testing.assert_allclose(model.scores(np.arange(shape[0])), expected, atol=1e-4)


@pytest.mark.parametrize(("shape", "side"), [((30, 17), "item"), ((17, 30), "user")])
def test_ease_refuses_what_memory_cannot_hold(shape, side, make_interactions, monkeypatch):
    monkeypatch.setattr(ease, "memory_limit", lambda: 4000)
    with pytest.raises(InputError, match=rf"17 x 17.*--min-{side}-count"):
        first_fit("ease", make_interactions(counts(shape)), penalty=3)


def test_als_solves_the_weighted_least_squares_of_each_item(make_interactions):
    values = counts((40, 25))
    model = first_fit("als", make_interactions(values), dimensions=3, alpha=4, penalty=2)
    users = model.users.astype(float)
    for column, vector in zip(values.T, model.items, strict=True):
        weighted = users.T * np.where(column > 0, 4 * np.log2(1 + column), 1)
        exact = np.linalg.solve(weighted @ users + 2 * np.eye(3), weighted @ (column > 0))
        np.testing.assert_allclose(vector, exact, atol=1e-3)


def test_als_names_its_missing_package(split, monkeypatch):
    monkeypatch.setitem(sys.modules, "implicit.cpu.als", None)
    with pytest.raises(InputError, match="pip install implicit"):
        baselines.fit("als", split.train, split.validation)


def test_hpf_takes_the_published_steps(monkeypatch):
    """Against the updates of Gopalan et al., with a dense multinomial for every cell."""
    monkeypatch.setattr(hpf, "_CHUNK", 7)
    values, prior, random = counts((9, 6)), 0.3, np.random.default_rng(0)
    matrices = values, values.T
    sides = [hpf.GammaSide(sparse.csr_array(m), 4, prior, random) for m in matrices]
    means = [side.means.astype(float) for side in sides]
    logs = [np.log(side.geometric.astype(float)) for side in sides]
    activity = [1.0, 1.0]
    for own, other in [(0, 1), (1, 0)] * 3:
        sides[own].update(sides[other])
        shares = special.softmax(logs[own][:, None] + logs[other], axis=2)
        shape = prior + (matrices[own][:, :, None] * shares).sum(1)
        rate = activity[own] + means[other].sum(0)
        means[own], logs[own] = shape / rate, special.digamma(shape) - np.log(rate)
        activity[own] = (prior + 4 * prior) / (prior + means[own].sum(1, keepdims=True))
        np.testing.assert_allclose(sides[own].means, means[own], rtol=1e-3)
