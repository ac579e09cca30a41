"""Ranking-critical training. Run as a script, it trains on two devices: DATA OUT."""

import importlib
import json
import sys
from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf

import tfbivae
from tfbivae import api
from tfbivae.models.critic import Critic, Tempered
from tfbivae.models.likelihoods import Bernoulli, Poisson
from tfbivae.training import ract
from tfbivae.training.checkpoints import Checkpoint
from tfbivae.training.loop import Loop
from tfbivae.training.ract_metric import Sample
from tfbivae.training.schedule import train

SETTINGS = {"preset": "paper", "ract": True, "ract_k": 20, "dimensions": 8, "batch_size": 101}
SETTINGS |= {"learning_rate": 0.01, "holdout": 0.1, "epochs": 12, "critic_epochs": 5}
SETTINGS |= {"ract_epochs": 15, "final_epochs": 2}


@pytest.fixture(scope="module")
def job(planted_file):
    return api.prepare(planted_file, **SETTINGS)


@pytest.fixture(scope="module")
def loop(job):
    return Loop(job.build())


@pytest.fixture(scope="module")
def run(job, loop):
    def trained(checkpoint=None, callbacks=(), **changes):
        loop.model.reset(job.settings.with_changes(**changes))
        return api.to_recommender(loop.model, train(loop, None, callbacks, checkpoint=checkpoint))

    return trained


@pytest.fixture(scope="module")
def result(run):
    return run()


@pytest.fixture
def masked(run, loop):
    """A trained model under a mask, with its entries and its hidden ones as dense arrays."""
    run(ract_kl=0)
    loop.model.reveal(False)
    ract.coach_of(loop).mask()
    entries = loop.model.seen.matrix.toarray()
    return (
        ract.coach_of(loop),
        entries,
        ract.coach_of(loop).actors[1].hidden(*np.indices(entries.shape), entries),
    )


@pytest.fixture
def eagerly(monkeypatch):
    """For variants: compiling each would take many times longer than running it."""
    monkeypatch.setattr(ract, "_STEPS_ALONE", 1)
    tf.config.run_functions_eagerly(True)
    yield
    tf.config.run_functions_eagerly(False)


def labels(model):
    return [phase["label"] for phase in model.record["phases"]]


def test_three_phases_lift_the_pretrained_model(result, planted):
    assert labels(result) == ["Training", "Critic", "Actor-critic", "With every row"]
    assert [phase["after"] for phase in result.record["phases"]] == [0, 12, 17, 32]
    history = result.record["history"]
    assert result.record["val_ndcg"] > 1.01 * max(history["val_ndcg"][:12])
    assert history["critic_loss"][16] < history["critic_loss"][12] / 3
    assert len(result.seen) == len(planted)
    json.dumps(result.record, allow_nan=False)


def test_the_critic_is_checked_on_other_users_and_needs_the_likelihood(result, run, loop):
    check = result.record["critic"]
    assert not set(ract.coach_of(loop).taught.users) & set(ract.coach_of(loop).unseen.users)
    assert check["metric"] == "ndcg@20"
    assert check["correlation"] == pytest.approx(
        np.corrcoef(check["predicted"], check["true"])[0, 1], abs=1e-3
    )
    counts = run(critic_inputs="counts").record
    assert check["correlation"] > max(0.6, counts["critic"]["correlation"] + 0.2)
    assert counts["best_epoch"] <= 12  # without the likelihood, no gradient reaches the encoders


def test_the_control_has_no_critic_and_learns_something_else(result, run):
    control = run(critic_inputs="control")
    assert labels(control) == ["Training", "Masked, no critic", "With every row"]
    assert "critic" not in control.record
    assert control.record["best_epoch"] > 12
    assert not np.allclose(control.users.values, result.users.values, atol=1e-2)


@pytest.mark.parametrize(("metric", "k"), [("ndcg", 20), ("recall", 3), ("ndcg", 10**6)])
def test_the_metric_on_the_device_matches_numpy(masked, monkeypatch, metric, k):
    coach, entries, hidden = masked
    model, hidden = coach.model, hidden.numpy()
    changed = model.settings.with_changes(ract_metric=metric, ract_k=k)
    monkeypatch.setattr(model, "settings", changed)
    sample = Sample(coach.actors[1], np.arange(len(entries))[::-1], 10**6)
    users, values, counted = (p.numpy() for p in sample.measure(sample.layout.shards))
    assert sorted(users[counted > 0]) == list(np.flatnonzero(hidden.any(1)))

    scores = model.users.means.numpy() @ model.items.means.numpy().T
    for user, value in zip(users[counted > 0], values[counted > 0], strict=True):
        candidates = np.flatnonzero(entries[user] == hidden[user])
        hits = hidden[user, candidates[np.argsort(-scores[user, candidates], kind="stable")]]
        gains = 1 / np.log2(np.arange(len(hits[:k])) + 2)
        ndcg = hits[:k] @ gains / (np.sort(hits)[::-1][:k] @ gains)
        expected = ndcg if metric == "ndcg" else hits[:k].sum() / hits.sum()
        assert value == pytest.approx(expected, abs=2e-4)


def test_neither_encoder_reads_a_hidden_entry_of_a_rare_item(masked):
    coach, entries, hidden = masked
    items, users = coach.actors
    cells, rare = np.indices(entries.shape), entries.sum(0) <= 50
    seen = entries > hidden.numpy()
    assert 0.3 < 1 - seen.sum() / entries.sum() < 0.45
    np.testing.assert_array_equal(users.noisy_input(*cells, entries) > 0, seen)
    read = items.noisy_input(*cells[::-1], entries).numpy() > 0
    np.testing.assert_array_equal(read[:, rare], seen[:, rare])


def test_both_encoders_get_the_gradient_of_the_critics_prediction(masked):
    coach, entries, hidden = masked
    model, cells = coach.model, np.indices(entries.shape)
    coach.teach(tf.constant(0))
    items, users = coach.actors
    inputs = (
        tf.transpose(items.noisy_input(*cells[::-1], entries)),
        users.noisy_input(*cells, entries),
    )
    weights = [[w.value for w in (a.side.table.values, *a.dense_weights)] for a in coach.actors]
    with tf.GradientTape() as tape:  # dense, and from end to end
        item_means, user_means = (
            actor.side.encoder(rows @ actor.side.table.values, None)[0]
            for actor, rows in zip(coach.actors, inputs, strict=True)
        )
        rates = tf.sigmoid(user_means @ tf.transpose(item_means))
        scores = 2 * hidden * 2 * rates**0.5 - (2 * hidden + 1 - entries) * rates**1.5 / 1.5
        term = tf.reduce_sum(scores * entries.any(0), 1)
        features = tf.stack([term, tf.reduce_sum(hidden, 1), tf.reduce_sum(entries - hidden, 1)], 1)
        steered = tf.cast(model.users.weight > 0, tf.float32)
        loss = -tf.reduce_sum(coach.critic(features) * steered)
    assert steered.numpy().mean() > 0.8

    for actor, expected in zip(coach.actors, tape.gradient(loss, weights), strict=True):
        found = 0
        for step in tf.range(actor.steps):
            result = actor.gradients(actor.shards, step)
            table = actor.table_gradient(actor.shards, step, result.pooled)
            found += np.concatenate([np.ravel(part) for part in (table, *result.dense)])
        expected = np.concatenate([np.ravel(part) for part in expected])
        # Slopes are rescaled as a whole, which Adam does not notice.
        np.testing.assert_allclose(
            found / np.linalg.norm(found), expected / np.linalg.norm(expected), atol=1e-4
        )


@pytest.mark.parametrize("likelihood", [Poisson(), Bernoulli()])
@pytest.mark.parametrize("chance", [0.01, 0.3])
def test_the_tempered_score_is_highest_at_the_true_rate(likelihood, chance):
    tempered, logits = Tempered(likelihood), tf.linspace(-8.0, 3.0, 2000)
    expected = chance * tempered.log_prob(logits, 1.0) + (1 - chance) * tempered.log_prob_zero(
        logits
    )
    rate = -likelihood.log_prob_zero(logits[np.argmax(expected)])
    assert float(rate) == pytest.approx(chance, rel=0.02)


@pytest.mark.parametrize(("inputs", "unseen"), [("no-seen", 2), ("no-held-out", 1), ("counts", 0)])
def test_an_ablated_critic_is_blind_to_one_feature(inputs, unseen):
    critic, random = Critic(), np.random.default_rng(0)
    critic.reset(inputs, random)
    features = random.uniform(1, 9, (20, 3)).astype(np.float32)
    same = [np.array_equal(critic(features), critic(features + one)) for one in np.eye(3)]
    assert same == [column == unseen for column in range(3)]


def test_a_harmful_run_leaves_the_model_that_pretraining_made(run):
    plain = run(ract=False)
    ruined = run(ract_rate=300, ract_table_rate=300)
    assert ruined.record["val_ndcg"] == plain.record["val_ndcg"]
    np.testing.assert_array_equal(ruined.users.values, plain.users.values)
    with pytest.warns(UserWarning, match="Lower the settings ract_rate"):
        diverged = run(ract_rate=1e38)
    np.testing.assert_array_equal(diverged.users.values, plain.users.values)


@pytest.mark.parametrize("after", [14, 25, 33])
def test_every_phase_resumes_exactly(result, run, tmp_path, after):
    saver, epochs = Checkpoint(tmp_path, False, 0), iter(range(after))

    def interrupt(epoch, logs):
        if (done := next(epochs, None)) is None:
            raise KeyboardInterrupt
        saver.writes = done == after - 1

    with pytest.raises(KeyboardInterrupt):
        run(saver, [keras.callbacks.LambdaCallback(on_epoch_begin=interrupt)])
    begun = []
    count = keras.callbacks.LambdaCallback(on_epoch_begin=lambda epoch, logs: begun.append(epoch))
    resumed = run(Checkpoint(tmp_path, True), [count])
    assert len(begun) == 34 - after
    np.testing.assert_array_equal(resumed.users.values, result.users.values)
    for name in ("history", "critic"):
        assert resumed.record[name] == result.record[name]


def test_the_export_ranks_a_history_as_the_model_ranks_its_user(result, tmp_path):
    user = result.seen.user_degrees().argmax()
    history = list(result.seen.items[result.seen.matrix[[user]].indices])
    signature = tf.saved_model.load(result.export(tmp_path)).signatures["from_history"]
    served = signature(
        item_ids=tf.constant([history]), lengths=tf.constant([len(history)]), k=tf.constant([5])
    )
    expected = result.recommend([result.seen.users[user]], k=5)["item"]
    assert [item.decode() for item in served["item_ids"].numpy()[0]] == list(expected)


def test_two_devices_train_as_one_does(launch, planted_file, result, tmp_path):
    (process,) = launch([__file__, planted_file, tmp_path / "model"])
    errors = process.communicate()[1]
    assert process.returncode == 0, errors
    record = tfbivae.load(tmp_path / "model").record
    # The critic's batches are cut differently, so the runs agree only until it has learned.
    for name, epochs in (("loss", slice(17)), ("critic_loss", slice(12, 13))):
        found, expected = (one["history"][name][epochs] for one in (record, result.record))
        np.testing.assert_allclose(found, expected, rtol=0.01)
    assert record["val_ndcg"] == pytest.approx(result.record["val_ndcg"], rel=0.05)


VARIANTS = {
    "bernoulli, sampled, cap and hprior": {
        "likelihood": "bernoulli",
        "sampled_columns": 32,
        "user_prior": "cap",
        "item_prior": "hprior",
    },
    "gaussian, mixture and vamp": {
        "likelihood": "gaussian",
        "user_prior": "mixture",
        "item_prior": "vamp",
    },
    "VAE-Mult": {"likelihood": "multinomial", "item_posterior": "point"},
    "the plain term, a neural decoder": {"ract_term": "plain", "decoder_units": 4},
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_each_kind_of_model_climbs_the_critic(planted, eagerly, variant):
    small = {"batch_size": 400, "holdout": 0, "ract_rate": 0.1, "ract_table_rate": 0.1}
    job = api.prepare(planted, **SETTINGS | small | VARIANTS[variant])
    random = np.random.default_rng(0)
    for side, size in zip(("user", "item"), planted.matrix.shape, strict=True):
        job.parts[f"{side}_features"] = random.standard_normal((size, 8), np.float32) / 10
    coach = ract.Coach(job.build())
    coach.reset()
    users = coach.actors[1]

    def state():
        coach.mask()
        steered = coach.model.users.weight > 0
        prediction = tf.reduce_mean(coach.critic(users.features(users.shards))[steered])
        return prediction, [actor.side.table.values.numpy() for actor in coach.actors]

    coach.mask()
    coach.teach(tf.constant(2))
    before, tables = state()
    Loop.epoch(coach.together)  # the actors' passes alone: the mask and the critic stay
    after, moved = state()
    assert after > before
    assert all(np.abs(new - old).max() > 5e-4 for new, old in zip(moved, tables, strict=True))


def test_a_saved_model_is_a_start_and_a_candidate(cli, split, result, eagerly, tmp_path):
    tfbivae.write_interactions(split.train, data := tmp_path / "train.csv")
    tfbivae.write_interactions(split.validation, validation := tmp_path / "validation.csv")
    result.save(tmp_path / "saved")
    words = ["train", data, "--start", tmp_path / "saved", "--ract", "--epochs", 0]
    words += [
        "--out",
        tmp_path / "out",
        "--set",
        "critic_epochs=1",
        "ract_epochs=1",
        "batch_size=400",
    ]
    assert cli(*words, "ract_rate=300", "--validation", validation).status == 0
    record = tfbivae.load(tmp_path / "out").record
    assert record["val_ndcg"] > 2 * record["history"]["val_ndcg"][-1]
    assert "best_epoch" not in record
    assert "Pass --validation" in cli(*words).err


def test_the_trainer_compares_the_arms_under_the_default_preset(
    planted, monkeypatch, capsys, tmp_path
):
    lines = zip(planted.rows(), planted.matrix.indices, strict=True)
    text = "".join(f"{user}::{item}::3.5::838985046\n" for user, item in lines)
    (tmp_path / "ratings.dat").write_text(text)  # as in MovieLens 10M
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "trainers")
    words = [tmp_path, "--models", "Default", "--json", "--set", "dimensions=8", "epochs=1"]
    words += ["warm_rounds=0", "calibrate=false", "critic_epochs=2"]
    words += ["ract_epochs=10", "ract_table_rate=3"]
    monkeypatch.setattr("sys.argv", ["ract", *map(str, words)])
    importlib.import_module("ract").table()
    base, control, steered = json.loads(capsys.readouterr().out)["rows"]
    assert steered["validation"] > base["validation"] < control["validation"]
    assert steered["gain %"] == pytest.approx(100 * (steered["ndcg@100"] / base["ndcg@100"] - 1))
    assert steered["own %"] == pytest.approx(100 * (steered["ndcg@100"] / control["ndcg@100"] - 1))


if __name__ == "__main__":
    tfbivae.fit(sys.argv[1], devices=2, **SETTINGS).save(sys.argv[2])
