"""The default preset's encoder, against dense NumPy."""

import numpy as np
import pytest
import tensorflow as tf
from scipy import linalg, special, stats

from tfbivae import BiVAE, Settings
from tfbivae.models import noise
from tfbivae.models.block import LATENTS
from tfbivae.training import freezing

DIMENSIONS = 4


def build(make_interactions, features=None, **changes):
    random = np.random.default_rng(0)
    dense = (random.random((9, 12)) < 0.3) | np.eye(9, 12, dtype=bool) | np.eye(9, 12, 3, bool)
    settings = Settings(dimensions=DIMENSIONS, batch_size=64, warm_rounds=1, **changes)
    model = BiVAE(make_interactions(dense), settings, item_features=features)
    model.compile()
    return model, dense.astype(float)


def dense_loss(table, model, r, features):
    """The items' loss. Each entry's logit comes from pooling the row without that entry."""
    settings, side = model.settings, model.items
    degrees, others = r.sum(1, keepdims=True), model.users.means.numpy()
    pooled = r @ table
    multiplier = side.encoder.gain.numpy() * degrees**-settings.degree_power
    energy = np.mean((multiplier * pooled) ** 2, 1, keepdims=True) + 1e-4
    multiplier = multiplier * energy ** (-settings.norm_power / 2)
    scale = (1 + degrees * np.exp(side.encoder.log_precision.numpy())) ** -0.5
    epsilon = noise.normal(model.blocks[0].key(LATENTS), tf.range(len(r)), DIMENSIONS).numpy()
    lead = np.pad(settings.feature_weight * 3**0.5 * features, ((0, 0), (0, 1)))
    relative = np.outer(r.sum(1) / r.sum(1).mean(), r.sum(0) / r.sum(0).mean())

    total = 0
    for row, column in np.ndindex(r.shape):
        rest = r[row].copy()
        rest[column] *= 1 - settings.echo_removal
        latent = multiplier[row] * (rest @ table) + lead[row] + scale[row, 0] * epsilon[row]
        logit = settings.logit_scale * latent @ others[column] + settings.base_logit
        logit += settings.degree_bias * np.log(relative[row, column])
        weight = settings.positive_weight if r[row, column] else 1
        total -= weight * stats.bernoulli.logpmf(r[row, column], special.expit(logit))
    kl = 0.5 * ((multiplier * pooled) ** 2 + scale**2 - 1) - np.log(scale)
    return (total + settings.kl_weight * kl.sum()) / len(r)


@pytest.mark.parametrize("changes", [{}, {"table_optimizer": "dense"}], ids=["rows", "dense"])
def test_loss_and_gradient_match_leaving_each_entry_out(make_interactions, changes):
    random = np.random.default_rng(1)
    features = random.standard_normal((12, 3), np.float32) / 2
    model, dense = build(make_interactions, features, echo_removal=0.8, **changes)
    block, step = model.blocks[0], tf.constant(0)
    result = block.gradients(block.shards, step)
    gradient = tf.function(block.table_gradient, jit_compile=True)(
        block.shards, step, result.pooled, result.echoes
    )
    if isinstance(gradient, tf.IndexedSlices):
        gradient = tf.math.unsorted_segment_sum(gradient.values, gradient.indices, len(dense))
    table = block.side.table.values.numpy().astype(float)

    def loss(values):
        return dense_loss(values, model, dense.T, features)

    assert float(result.loss) == pytest.approx(loss(table), rel=1e-4)
    for direction in 1e-5 * random.standard_normal((4, *table.shape)):
        slope = (loss(table + direction) - loss(table - direction)) / 2
        assert np.sum(gradient * direction) == pytest.approx(slope, rel=2e-3, abs=2e-9)


def test_the_table_is_whitened_means_plus_a_fading_residual(make_interactions):
    model, dense = build(make_interactions, column_power=0.2)
    settings, table = model.settings, model.users.table
    residual = np.random.default_rng(2).standard_normal(table.values.shape, np.float32)
    table.values.assign_add(residual)
    model.blocks[1].begin()

    means = model.items.means.numpy().astype(float)
    gram = means.T @ means
    gram = gram / np.mean(np.diag(gram)) + settings.whitening_ridge * np.eye(DIMENSIONS)
    anchor = means @ linalg.fractional_matrix_power(gram, -settings.whitening)
    anchor *= dense.sum(0)[:, None] ** -0.2
    expected = anchor / np.sqrt(np.mean(anchor**2)) + (1 - settings.residual_decay) * residual
    np.testing.assert_allclose(table.values.numpy(), expected, atol=2e-3)


def test_a_known_users_history_gives_that_users_vector_and_calibration_is_as_stated(
    make_interactions,
):
    model, dense = build(make_interactions)
    users, plain = freezing.vectors(model)
    vectors, spread = freezing.fold_in(model, plain)(model.seen.matrix)
    np.testing.assert_allclose(vectors, users.values, atol=1e-5)
    np.testing.assert_allclose(spread, users.spread, atol=1e-5)

    model.calibration.assign([-0.2, 0.1, 0.3, 0.4])
    items = freezing.item_vectors(model)
    left, singular, right = np.linalg.svd(plain.values, full_matrices=False)
    gains = (singular**2 / np.mean(singular**2) + 0.3) ** -0.2
    relative = dense.sum(0) / dense.sum(0).mean()
    expected = (left * singular * gains) @ right * relative[:, None] ** 0.1
    expected *= np.linalg.norm(plain.values) / np.linalg.norm(expected)
    np.testing.assert_allclose(items.values, expected, atol=1e-5)
    casual = (dense.T @ (dense.sum(1).mean() / dense.sum(1)) + 2) / (dense.sum(0) + 2)
    bias = plain.bias + 0.3 * np.log(relative) + 0.4 * np.log(casual)
    np.testing.assert_allclose(items.bias, bias, atol=1e-5)
