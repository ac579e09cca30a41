"""Each KL term, against numerical integration on a grid."""

import numpy as np
import pytest
import tensorflow as tf
import tensorflow_probability as tfp
from scipy import special, stats

from tfbivae import BiVAE, Settings
from tfbivae.errors import SettingsError

DENSE = np.eye(6, 8) + np.eye(6, 8, 2)
FEATURES = np.random.default_rng(0).standard_normal((6, 2)).astype(np.float32)


def build(make_interactions, prior, features=FEATURES):
    settings = Settings(preset="paper", dimensions=2, hidden=(4,), user_prior=prior)
    return BiVAE(make_interactions(DENSE), settings, user_features=features).users


def centres(name, side, row):
    """The means of the prior's components, from its weights alone."""
    weights = {
        weight.name: weight.numpy() for weight in [*side.prior.weights, *side.encoder.weights]
    }
    if name == "vamp":
        pooled = special.expit(weights["logits"]) @ side.table.values.numpy()
        return (
            np.tanh(pooled + weights["bias"]) @ weights["heads_kernel"] + weights["heads_bias"]
        )[:, :2]
    if name == "mixture":
        return weights["centres"]
    return (
        {"gaussian": 0, "hprior": 1, "cap": 1}[name]
        * FEATURES[[row]]
        @ weights.get("kernel", np.eye(2))
    )


@pytest.mark.parametrize("name", ["gaussian", "cap", "hprior", "mixture", "vamp"])
def test_kl_matches_numerical_integration(make_interactions, name):
    side, mean, scale, draws = build(make_interactions, name), [0.9, -0.6], [0.4, 0.7], 40_000
    normal = tfp.distributions.Normal(tf.tile([mean], (draws, 1)), scale)
    posterior, rows = tfp.distributions.Independent(normal, 1), tf.fill([draws], 3)
    estimate = side.prior.kl(posterior, posterior.sample(seed=[1, 2]), rows).numpy().mean()

    axis = np.linspace(-6, 6, 241)
    grid = np.stack(np.meshgrid(axis, axis), -1).reshape(-1, 2)
    log_q = stats.norm.logpdf(grid, mean, scale).sum(1)
    p = np.mean([stats.norm.pdf(grid, centre).prod(1) for centre in centres(name, side, 3)], 0)
    assert estimate == pytest.approx(
        np.sum(np.exp(log_q) * (log_q - np.log(p))) * 0.05**2, abs=0.01
    )


@pytest.mark.parametrize(
    ("name", "features", "cause"),
    [("cap", None, "needs side information"), ("hprior", np.ones((6, 5)), "width 2")],
)
def test_a_prior_without_its_features_is_refused(make_interactions, name, features, cause):
    with pytest.raises(SettingsError, match=cause):
        build(make_interactions, name, features)
