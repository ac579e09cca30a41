import keras_tuner as kt
import numpy as np

from tfbivae.tuning.oracle import LocalOracle, propose


def test_proposals_climb_a_hill_far_better_than_random_points():
    shares = []
    for seed in range(4):
        random = np.random.default_rng(seed)
        top, steepness = random.uniform(-0.7, 0.7, 10), random.lognormal(-4, 1, 10)

        def height(points, top=top, steepness=steepness):
            return np.exp(-((points - top) ** 2) @ steepness)

        tried = np.zeros((1, 10))
        for _ in range(19):
            tried = np.vstack([tried, propose(tried, height(tried), tried[0], random)])
        assert np.abs(tried).max() <= 1
        left = [1 - height(points).max() for points in (tried, random.uniform(-1, 1, (20, 10)))]
        shares.append(left / (1 - height(tried[0])))
    ours, at_random = np.mean(shares, 0)
    assert ours < 0.35
    assert ours < at_random / 2


def test_first_trial_is_the_defaults_and_waiting_workers_get_other_points(tmp_path):
    hp = kt.HyperParameters()
    hp.Float("rate", 0.001, 1, sampling="log", default=0.0123456)
    hp.Float("power", 0, 1, default=0.5)
    hp.Int("epochs", 2, 20, default=8)
    hp.Choice("kind", ["a", "b"])
    oracle = LocalOracle(kt.Objective("score", "max"), hyperparameters=hp)
    kt.engine.base_tuner.BaseTuner(oracle, directory=tmp_path)

    trials = [oracle.create_trial(f"worker{number}") for number in range(2)]
    assert trials[0].hyperparameters.values == hp.values
    oracle.update_trial(trials[0].trial_id, {"score": 0.3})
    trials[0].status = "COMPLETED"
    oracle.end_trial(trials[0])
    trials += [oracle.create_trial(f"worker{number}") for number in range(2, 5)]
    assert len({str(trial.hyperparameters.values) for trial in trials}) == 5
