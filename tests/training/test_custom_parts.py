"""A caller's own encoder, likelihood and prior, through training, saving and an update."""

import subprocess
import sys

import keras
import numpy as np
import pytest
import tensorflow as tf
import tensorflow_probability as tfp

import tfbivae
from tfbivae import api
from tfbivae.errors import ModelError

tfd = tfp.distributions


@keras.saving.register_keras_serializable("tests")
class Normalised(tfbivae.Encoder):
    def __init__(self, width, dimensions, **kwargs):
        super().__init__(width, **kwargs)
        self.norm = keras.layers.LayerNormalization()
        self.heads = [keras.layers.Dense(dimensions, act) for act in (None, "sigmoid")]

    def call(self, pooled, degree):
        mean, scale = (head(self.norm(pooled)) for head in self.heads)
        return mean, scale


@keras.saving.register_keras_serializable("tests")
class Sharp(tfbivae.Likelihood):
    def __init__(self, slope, **kwargs):
        super().__init__(**kwargs)
        self.slope = slope

    def distribution(self, logits):
        return tfd.Bernoulli(logits=self.slope * logits - 2)


@keras.saving.register_keras_serializable("tests")
class Shifted(tfbivae.Prior):
    def __init__(self, **kwargs):
        super().__init__(**kwargs)
        self.centre = self.add_weight(shape=(), initializer="zeros")

    def distribution(self, rows, dimensions):
        return tfd.Independent(tfd.Laplace(self.centre + tf.zeros(dimensions), 1.0), 1)


@pytest.fixture(scope="module")
def trained(split, tmp_path_factory):
    keras.utils.set_random_seed(0)
    parts = {"user_encoder": Normalised(16, 8), "likelihood": Sharp(1.5), "item_prior": Shifted()}
    model = tfbivae.fit(
        split[0], preset="paper", dimensions=8, epochs=60, learning_rate=0.01, **parts
    )
    model.save(folder := tmp_path_factory.mktemp("custom"))
    return model, folder, parts


def test_custom_parts_learn(trained, split):
    model, _, parts = trained
    report = tfbivae.evaluate(model, split[2], 50).as_dict()
    assert report["metrics"]["ndcg@50"] > 1.5 * report["popularity"]["ndcg@50"]
    assert parts["item_prior"].centre.numpy() != 0


def test_the_loaded_encoder_gives_a_known_user_their_vector(trained):
    model = tfbivae.load(trained[1])
    long = model.seen.user_degrees() >= 10  # shorter histories are drawn towards popular items
    folded = model.fold_in(model.seen.matrix[long])[0]
    np.testing.assert_allclose(folded, trained[0].users.values[long], atol=1e-4)


def test_a_new_run_rebuilds_the_custom_parts(trained):
    saved, folder, parts = trained
    model = api.prepare(saved.seen, start=folder).build()
    assert (type(model.users.encoder), model.likelihood.slope) == (Normalised, 1.5)
    assert model.items.prior.centre.numpy() == parts["item_prior"].centre.numpy()
    np.testing.assert_allclose(model.users.means.numpy(), saved.users.values, atol=1e-5)


def test_without_its_classes_a_model_still_lists_and_says_what_else_it_needs(trained, monkeypatch):
    saved, folder, _ = trained
    command = [sys.executable, "-m", "tfbivae", "recommend", folder, "--user", "u0", "--k", "1"]
    assert saved.recommend("u0", 1)["item"][0] in subprocess.check_output(command, text=True)
    monkeypatch.delitem(keras.saving.get_custom_objects(), "tests>Sharp")
    with pytest.raises(ModelError, match="custom likelihood"):
        tfbivae.update(folder, epochs=1)
