from types import SimpleNamespace

import numpy as np
import pytest
import tensorflow as tf
from scipy import special

from tfbivae import baselines, evaluate
from tfbivae.baselines import variational
from tfbivae.baselines.searching import Task
from tfbivae.models.side import Side


@pytest.mark.parametrize("name", ["gauss-pf", "vae-mult"])
def test_each_finds_planted_groups_and_a_later_fit_starts_afresh(name, split, task, check_scorer):
    train = baselines.method(name).prepare(task)
    rows = np.arange(len(split.train.users))
    stages = train(learning_rate=0.03)
    early = next(stages)[1]
    before = early.scores(rows)
    model = [next(stages) for _ in range(4)][-1][1]
    check_scorer(model if model.fold_in else SimpleNamespace(seen=model.seen, scores=model.scores))
    report = evaluate(model, split.test, 10, exclude=split.validation)
    assert report["ndcg@10"] > 3 * report.popularity["ndcg@10"]
    assert (model.fold_in is None) == (name == "gauss-pf")

    next(train(learning_rate=0.1))
    np.testing.assert_allclose(next(train(learning_rate=0.03))[1].scores(rows), before, atol=1e-4)
    np.testing.assert_array_equal(early.scores(rows), before)


def by_logits(name, taken, logits):
    """The gradient of each VAE's negative log-likelihood."""
    mean = special.expit(logits)
    return {
        "vae-mult": taken.sum(1, keepdims=True) * special.softmax(logits, 1) - taken,
        "vae-bern": mean - taken,
        "vae-poiss": (mean - taken) * (1 - mean),
    }[name]


@pytest.mark.parametrize("name", ["vae-mult", "vae-bern", "vae-poiss"])
def test_a_vae_gives_its_decoder_the_exact_gradient(name, make_interactions, monkeypatch):
    # So many items that BiVAE would sample them.
    taken = np.random.default_rng(0).random((6, 2500)) < 0.3
    taken[0] |= ~taken.any(0)
    data, loops = make_interactions(taken), []
    monkeypatch.setattr(Side, "draw", lambda self, posterior, rows, key: posterior.mean())
    monkeypatch.setattr(variational.Loop, "run", lambda loop, epochs: loops.append(loop))
    next(baselines.method(name).prepare(Task(data, data))(learning_rate=0.001))
    (block,), model = loops[0].blocks, loops[0].model
    block.begin()
    block.encode(block.shards)
    vectors, bias = block.gradients(block.shards, tf.constant(0)).dense[-2:]

    users = model.users.means.numpy().astype(float)
    expected = by_logits(name, taken, users @ model.items.means.numpy().T) / len(taken)
    np.testing.assert_allclose(vectors, expected.T @ users, atol=1e-4)
    np.testing.assert_allclose(bias, expected.sum(0), atol=1e-4)
