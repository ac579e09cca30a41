import numpy as np

from tfbivae import baselines, evaluate
from tfbivae.baselines import neumf


def test_arrays_score_as_the_network_does(make_interactions, monkeypatch):
    monkeypatch.setattr(neumf, "_BLOCK_PAIRS", 25)
    random, network = np.random.default_rng(0), neumf.Network(7, 11, 6, seed=0)
    network.set_weights([random.normal(size=weight.shape) for weight in network.weights])
    model = neumf.NeuMf(make_interactions(np.ones((7, 11))), network)
    expected = network(np.array(list(np.ndindex(7, 11)))).numpy().reshape(7, 11)
    np.testing.assert_allclose(model.scores(np.arange(7)), expected, atol=1e-4)


def test_each_entry_gets_four_negatives_and_every_label_is_true(split):
    users, items, labels = neumf.examples(split.train, np.random.default_rng(0)).T
    taken = split.train.matrix.toarray()
    assert labels.tolist() == taken[users, items].tolist()
    assert np.bincount(users).tolist() == (5 * taken.sum(1)).tolist()
    assert 0.2 <= labels.mean() < 0.21


def test_it_finds_planted_groups(split, check_scorer):
    model = baselines.fit("neumf", split.train, split.validation, trials=1, learning_rate=0.01)
    check_scorer(model)
    report = evaluate(model, split.test, 10, exclude=split.validation)
    assert report["ndcg@10"] > 3 * report.popularity["ndcg@10"]
