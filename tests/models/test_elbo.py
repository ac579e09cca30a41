"""The compiled sparse loss and gradients, against a dense ELBO in NumPy and SciPy."""

import numpy as np
import pytest
import tensorflow as tf
from scipy import special, stats

from tfbivae import BiVAE, Settings
from tfbivae.models import noise
from tfbivae.models.block import LATENTS
from tfbivae.models.reconstruction import log_likelihood
from tfbivae.models.sparse import Rows


def softplus(x):
    return np.logaddexp(0, x)


def gamma(r, logits):
    amount = stats.gamma.logpdf(np.maximum(r, 1e-9), 2, scale=(softplus(logits) + 1e-3) / 2)
    return np.where(r > 0, amount - softplus(-logits), -softplus(logits))


def multinomial(r, logits):
    return stats.poisson.logpmf(r, r.sum(1, keepdims=True) * special.softmax(logits, 1))


CASES = {  # name: (likelihood, whether the data holds counts, dense log-probability)
    "bernoulli": ("bernoulli", False, lambda r, x: stats.bernoulli.logpmf(r, special.expit(x))),
    "poisson": ("poisson", False, lambda r, x: stats.poisson.logpmf(r, special.expit(x))),
    "poisson-counts": ("poisson", True, lambda r, x: stats.poisson.logpmf(r, softplus(x))),
    "gaussian": ("gaussian", True, stats.norm.logpdf),
    "gamma": ("gamma", True, gamma),
    "multinomial": ("multinomial", False, multinomial),
}


def build(make_interactions, counts=False, shape=(7, 9), **changes):
    random = np.random.default_rng(0)
    dense = (random.random(shape) < 0.3) | np.eye(*shape, dtype=bool) | np.eye(*shape, 2, bool)
    dense = dense * (random.integers(1, 5, shape) if counts else 1)
    chosen = {"preset": "paper", "dimensions": 3, "hidden": (5, 4), "kl_weight": 0.7}
    chosen |= {"logit_scale": 0.8, "degree_bias": 0.3, "base_logit": -0.5, "positive_weight": 1.5}
    model = BiVAE(make_interactions(dense), Settings(**chosen | changes))
    model.compile()
    return model, dense


def dense_loss(weights, model, block, r, log_prob):
    """The mean over rows of the negative ELBO (eq. 12), with the model's own noise."""
    settings, side, other = model.settings, block.side, block.other
    epsilon = noise.normal(block.key(LATENTS), tf.range(side.size), 3).numpy()
    hidden = np.tanh(np.log2(1 + r) @ weights["table"] + weights["bias"])
    hidden = np.tanh(hidden @ weights["kernel_1"] + weights["bias_1"])
    mean, scale = np.split(hidden @ weights["heads_kernel"] + weights["heads_bias"], 2, axis=1)
    scale = special.expit(scale)
    latents, others = mean + scale * epsilon, other.samples.numpy()
    rows, columns = ((r > 0).sum(axis) for axis in (1, 0))
    relative = np.outer(rows / rows.mean(), columns / columns.mean())
    logits = 0.8 * latents @ others.T + 0.3 * np.log(relative) - 0.5
    if settings.decoder_units:
        own, frozen = weights["kernels"][block.number], weights["kernels"][1 - block.number]
        units = (latents @ own)[:, None] + others @ frozen + weights["units_bias"]
        logits += np.maximum(units, 0) @ weights["readout"]
    cells = log_prob(r, logits) * np.where(r > 0, settings.positive_weight, 1)
    kl = 0.5 * (mean**2 + scale**2 - 1) - np.log(scale)
    return (0.7 * kl.sum() - cells.sum()) / len(r)


def assert_matches_dense(model, block, dense, log_prob):
    r = dense if block.number else dense.T
    block.begin()
    step = tf.constant(0)
    result = block.gradients(block.shards, step)
    table = tf.function(block.table_gradient, jit_compile=True)(block.shards, step, result.pooled)
    if isinstance(table, tf.IndexedSlices):
        table = tf.math.unsorted_segment_sum(table.values, table.indices, r.shape[1])
    names = [weight.name for weight in block.dense_weights]
    weights = dict(zip(names, block.dense_weights, strict=True), table=block.side.table.values)
    weights = {name: weight.numpy().astype(float) for name, weight in weights.items()}
    gradients = dict(zip(names, result.dense, strict=True), table=table)

    def loss(**changed):
        return dense_loss(weights | changed, model, block, r, log_prob)

    assert float(result.loss) == pytest.approx(loss(), rel=1e-4)
    random = np.random.default_rng(1)
    for name, weight in weights.items():
        for direction in 1e-5 * random.standard_normal((3, *weight.shape)):
            slope = (loss(**{name: weight + direction}) - loss(**{name: weight - direction})) / 2
            assert np.sum(gradients[name] * direction) == pytest.approx(slope, rel=2e-3, abs=2e-9)


@pytest.mark.parametrize("case", CASES)
def test_loss_and_gradients_match_the_dense_elbo(make_interactions, case):
    likelihood, counts, log_prob = CASES[case]
    weight = 1 if likelihood == "multinomial" else 1.5
    model, dense = build(make_interactions, counts, likelihood=likelihood, positive_weight=weight)
    assert_matches_dense(model, model.blocks[1], dense, log_prob)


def test_items_with_a_neural_decoder_and_row_updates_match_the_dense_elbo(make_interactions):
    model, dense = build(make_interactions, decoder_units=4, table_optimizer="rows")
    assert_matches_dense(model, model.blocks[0], dense, CASES["poisson"][2])


def test_items_see_each_users_softmax_normaliser(make_interactions):
    model, dense = build(make_interactions, likelihood="multinomial")
    model.blocks[0].begin()
    users, items = np.indices(dense.shape).reshape(2, -1)
    rates = np.exp(model(np.c_[users, items])).reshape(dense.shape)  # samples start as the means
    np.testing.assert_allclose(rates.sum(1), dense.sum(1), rtol=1e-4)


@pytest.mark.parametrize("units", [0, 3])
def test_sampled_zeros_are_unbiased_in_value_and_gradient(make_interactions, units):
    def estimates(columns, draws):
        model, _ = build(
            make_interactions, shape=(12, 14), sampled_columns=columns, decoder_units=units
        )
        latents = tf.constant(np.random.default_rng(2).standard_normal((12, 3)), tf.float32)

        def once(key):
            rows = Rows.of(model.blocks[1].shards, tf.constant(0))
            with tf.GradientTape() as tape:
                tape.watch(latents)
                value = log_likelihood(model, model.users, latents, rows, key)
            return tf.concat([value[:, None], tape.gradient(value, latents)], 1)

        every = tf.function(jit_compile=True)(lambda: tf.map_fn(once, tf.range(draws), tf.float32))
        return every().numpy()

    exact, sampled = estimates(0, 1)[0], estimates(4, 4000)
    error = sampled.std(0) / np.sqrt(len(sampled))
    assert error.min() > 1e-4
    assert np.all(np.abs(sampled.mean(0) - exact) < 4.5 * error)


def test_noise_is_standard_normal_and_independent_across_rows_and_keys():
    first, second = (
        noise.normal(noise.derive(key, 0), tf.range(5000), 8).numpy() for key in (0, 1)
    )
    assert stats.kstest(first.ravel(), "norm").pvalue > 0.001
    columns = np.c_[first[:-1], first[1:], second[:-1]]
    assert np.abs(np.corrcoef(columns.T) - np.eye(24)).max() < 0.06
