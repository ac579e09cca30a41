"""The fast loop beside Keras's own, callbacks, early stopping and divergence."""

import keras
import numpy as np
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import tfbivae
from tfbivae import api
from tfbivae.errors import DivergedError
from tfbivae.training.loop import Loop
from tfbivae.training.schedule import train
from tfbivae.training.validation import Validation


@pytest.fixture(scope="module", params=["default", "paper"])
def compiled(request, split):
    job = api.prepare(*split[:2], preset=request.param, dimensions=8, epochs=3, batch_size=101)
    return job, Loop(job.build())


@pytest.fixture
def run(compiled):
    """Train again from the start, with the model that is already compiled."""
    job, loop = compiled

    def again(callbacks=(), **changes):
        loop.model.reset(job.settings.with_changes(**changes))
        return api.to_recommender(loop.model, train(loop, job.validation, callbacks))

    return again


def test_keras_fit_gives_the_weights_of_the_fast_loop(compiled):
    job, loop = compiled
    model = loop.model
    model.reset(job.settings)
    start = model.users.means.numpy()
    losses = [loop.epoch() for _ in range(3)]
    expected = model.get_weights()
    assert not np.allclose(start, model.users.means.numpy(), rtol=0.01)

    model.reset(job.settings)
    assert model.fit(epochs=3, verbose=0).history["loss"] == pytest.approx(losses, rel=1e-4)
    for weight, value in zip(model.weights, expected, strict=True):
        tolerance = 1e-3 * np.abs(value).max()
        np.testing.assert_allclose(weight.numpy(), value, atol=tolerance, err_msg=weight.path)


def test_both_loops_call_an_overridden_train_step(make_interactions):
    class Counting(tfbivae.BiVAE):
        def train_step(self, data):
            self.calls.assign_add(1)
            return {"loss": self.calls.value}

        def reset(self, settings):
            self.calls = keras.Variable(0.0, trainable=False)

    settings = tfbivae.Settings(preset="paper", batch_size=2)
    model = Counting(make_interactions(np.eye(4, 6) + np.eye(4, 6, 2)), settings)
    Loop(model).epoch()
    assert model.calls.numpy() == 3 + 2
    model.fit(verbose=0)
    assert model.calls.numpy() == 2 * (3 + 2)


def test_the_seed_decides_the_lists(run):
    first, other, second = (run(seed=seed).recommend() for seed in (1, 2, 1))
    assert first.equals(second)
    assert not first["item"].equals(other["item"])


def test_keras_callbacks_get_the_logs(run, tmp_path):
    callbacks = [keras.callbacks.TensorBoard(tmp_path), keras.callbacks.CSVLogger(tmp_path / "log")]
    history = run(callbacks).record["history"]
    table = np.genfromtxt(tmp_path / "log", delimiter=",", names=True)
    assert table["val_ndcg"] == pytest.approx(history["val_ndcg"])
    for folder, tag, name in ("train", "loss", "loss"), ("validation", "ndcg", "val_ndcg"):
        events = EventAccumulator(str(tmp_path / folder)).Reload().Tensors(f"epoch_{tag}")
        written = [np.frombuffer(event.tensor_proto.tensor_content, "f4")[0] for event in events]
        assert written == pytest.approx(history[name])


def test_keras_callbacks_steer_the_run(run):
    stopper = keras.callbacks.EarlyStopping("val_ndcg", min_delta=1, mode="max")
    assert len(run([stopper], epochs=9).record["history"]["loss"]) == 2
    halved = keras.callbacks.LearningRateScheduler(lambda epoch, rate: rate if epoch else rate / 2)
    plain = run().settings
    rates = {name: plain[name] / 2 for name in ("learning_rate", "table_learning_rate")}
    np.testing.assert_allclose(run([halved]).users.values, run(**rates).users.values, atol=1e-4)


def test_early_stopping_restores_the_best_epoch(compiled, run, monkeypatch):
    scores, means = iter([0.1, 0.3, 0.2, 0.3, 0.25, 0.9]), []

    def score(self, model):
        means.append(model.users.means.numpy())
        return next(scores)

    monkeypatch.setattr(Validation, "score", score)
    model = run(epochs=9, patience=3, calibrate=False)
    assert (len(means), model.record["best_epoch"]) == (5, 2)
    assert not np.array_equal(means[1], means[-1])
    np.testing.assert_array_equal(model.users.values, means[1])
    # The encoder is that epoch's too.
    long = model.seen.user_degrees() >= 10
    np.testing.assert_allclose(model.fold_in(model.seen.matrix[long])[0], means[1][long], atol=1e-4)


def test_the_recorded_score_is_that_of_the_model_returned(run, split):
    model = run(epochs=6)
    report = tfbivae.evaluate(model, split[1], 50, known_only=True)
    assert report["ndcg@50"] == pytest.approx(model.record["val_ndcg"])


def test_divergence_names_the_setting_to_change(run):
    with pytest.raises(DivergedError, match=r"diverged.*learning_rate"):
        run(learning_rate=1e30, table_learning_rate=1e30)


def test_a_run_that_diverges_saves_nothing(cli, compiled, planted_file, tmp_path, monkeypatch):
    job, loop = compiled
    loop.model.reset(job.settings.with_changes(learning_rate=1e30, table_learning_rate=1e30))
    monkeypatch.setattr(api.Job, "build", lambda _: loop.model)
    monkeypatch.setattr(api, "Loop", lambda _: loop)
    result = cli("train", planted_file, "--out", tmp_path / "model", "--quiet")
    assert (result.status, list(tmp_path.iterdir())) == (2, [])
    assert result.err.splitlines()[-1].startswith("tfbivae: error: Training diverged")


def test_the_posterior_is_wider_for_users_with_less_history(run):
    model = run(epochs=20)
    if model.settings["preset"] == "paper":
        pytest.skip("only the tied encoder's precision grows with the history")
    spread = model.recommend(allow=model.seen.items[:20], keep_seen=True, k=20, spread=True)
    by_user = spread.groupby("user")["spread"].mean()[model.seen.users].to_numpy()
    degrees = model.seen.user_degrees()
    few, many = np.quantile(degrees, [0.25, 0.75])
    assert by_user[degrees <= few].mean() > by_user[degrees >= many].mean()
