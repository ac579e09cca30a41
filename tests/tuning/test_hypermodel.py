from dataclasses import replace

import keras
import keras_tuner as kt
import numpy as np
import pandas as pd
import pytest

import tfbivae
from tfbivae.errors import DivergedError, InputError
from tfbivae.models.block import Block
from tfbivae.training.warm_start import WarmStart


@pytest.fixture(autouse=True)
def keep_the_compiled_model(hypermodel, monkeypatch):
    # keras-tuner calls these before each trial, and they take ten times as long as a trial here.
    monkeypatch.setattr("keras.backend.clear_session", lambda: None)
    monkeypatch.setattr("gc.collect", lambda: 0)
    yield
    hypermodel.release()


def ndcg(model, shop):
    return tfbivae.evaluate(tfbivae.to_recommender(model), shop.validation, k=50)["ndcg@50"]


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        (kt.RandomSearch, {"max_trials": 2}),
        (kt.BayesianOptimization, {"max_trials": 3, "num_initial_points": 2}),
        (kt.Hyperband, {"max_epochs": 2, "factor": 2}),
    ],
)
def test_stock_tuner_gives_back_its_best_trial(kind, options, hypermodel, shop, tmp_path):
    tuner = kind(hypermodel, hypermodel.objective, seed=1, directory=tmp_path, **options)
    tuner.search(verbose=0)

    trials = list(tuner.oracle.trials.values())
    assert {trial.status for trial in trials} == {"COMPLETED"}
    assert len({trial.score for trial in trials}) > 1
    if kind is kt.Hyperband:
        assert any("tuner/trial_id" in trial.hyperparameters.values for trial in trials)
    [best] = tuner.get_best_models()
    assert ndcg(best, shop) == pytest.approx(max(trial.score for trial in trials), abs=1e-5)
    assert best.settings.kl_weight == tuner.get_best_hyperparameters()[0]["kl_weight"]
    assert len(tfbivae.to_recommender(best).recommend("u0", k=5)) == 5


def test_models_in_the_callers_hands_are_never_trained_over(hypermodel, shop, tmp_path):
    tuner = kt.RandomSearch(hypermodel, max_trials=2, seed=1, directory=tmp_path)  # no objective
    tuner.search(epochs=2, verbose=0)
    hp = tuner.get_best_hyperparameters()[0]
    again = hypermodel.build(hp)
    hypermodel.fit(hp, again, verbose=0)
    loop = hypermodel._taken

    models = [again, *tuner.get_best_models(1)]
    score = -tuner.oracle.get_best_trials()[0].score
    assert models[0] is not models[1]
    assert [ndcg(model, shop) for model in models] == pytest.approx([score, score], abs=1e-5)
    assert score == max(t.metrics.get_last_value("val_ndcg") for t in tuner.oracle.trials.values())
    assert models[1].settings.epochs == 2
    hypermodel._taken = loop  # the one that has been compiled


def test_continuous_settings_are_not_traced_again(hypermodel, tmp_path, monkeypatch):
    def search(name, trials):
        tuner = kt.RandomSearch(
            hypermodel, hypermodel.objective, trials, directory=tmp_path, project_name=name
        )
        tuner.search(verbose=0)
        [loop] = hypermodel._spares
        functions = [loop._epoch, *loop._passes, *(block.gradients for block in loop.blocks)]
        return loop, [function.experimental_get_tracing_count() for function in functions]

    loop, traces = search("first", 1)
    assert min(traces) >= 1
    monkeypatch.undo()  # the compiled model must outlive Keras's session
    monkeypatch.setattr(Block, "losses", None)  # nor may any other function trace the objective
    assert search("later", 2) == (loop, traces)


def test_diverged_trials_neither_end_the_search_nor_spoil_the_next(hypermodel, tmp_path):
    def score(**values):
        hp = hypermodel.space()
        hp.values |= values
        try:
            return hypermodel.fit(hp, hypermodel.build(hp), verbose=0)["val_ndcg"]
        finally:
            hypermodel.release()

    before = score()
    hp = kt.HyperParameters()
    hp.Fixed("table_learning_rate", 1e37)
    tuner = kt.RandomSearch(
        hypermodel, hypermodel.objective, 4, hyperparameters=hp, directory=tmp_path
    )
    tuner.search(verbose=0)

    trials = tuner.oracle.trials.values()
    assert [(t.score, t.metrics.get_last_value("diverged")) for t in trials] == [(0, 1)] * 4
    with pytest.raises(DivergedError):  # outside a search there is no next trial
        score(table_learning_rate=1e37)
    assert score() == before


def test_every_trial_begins_at_the_model_to_start_from(hypermodel, shop, monkeypatch):
    hp = hypermodel.space()
    untrained = ndcg(model := hypermodel.build(hp), shop)
    trained = hypermodel.fit(hp, model, verbose=0)["val_ndcg"]
    assert trained != pytest.approx(untrained, abs=1e-3)
    start = WarmStart(tfbivae.to_recommender(model))
    hypermodel.release()

    monkeypatch.setattr(hypermodel, "job", replace(hypermodel.job, start=start))
    assert hypermodel.build(hp) is model
    assert ndcg(model, shop) == pytest.approx(trained, abs=1e-3)


def test_executions_of_a_trial_have_their_own_seeds(hypermodel, tmp_path):
    seeds = []

    class Seeds(keras.callbacks.Callback):
        def on_train_begin(self, logs=None):
            seeds.append(int(self.model.seed.numpy()))

    tuner = kt.RandomSearch(
        hypermodel, hypermodel.objective, 1, executions_per_trial=2, directory=tmp_path
    )
    tuner.search(callbacks=[Seeds()], verbose=0)
    assert seeds == [0, 1]


def test_data_given_to_search_is_refused_at_once(hypermodel, shop, tmp_path):
    tuner = kt.RandomSearch(hypermodel, hypermodel.objective, 3, directory=tmp_path)
    with pytest.raises(TypeError, match="to the constructor"):
        tuner.search(shop.train, validation_data=shop.validation, verbose=0)


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_ranges_hold_the_preset_and_never_change_the_structure(preset, shop):
    from tfbivae.models.knobs import structure

    hypermodel = tfbivae.HyperModel(shop.train, shop.validation, preset=preset)
    plain = tfbivae.api.prepare(shop.train, shop.validation, preset=preset).settings
    assert hypermodel.settings(kt.HyperParameters()) == plain
    for searched in hypermodel.space().space:
        assert searched.min_value <= getattr(plain, searched.name) <= searched.max_value
        for end in (searched.min_value, searched.max_value):
            assert structure(plain.with_changes(**{searched.name: end})) == structure(plain)


def test_given_settings_stay_fixed_and_added_hyperparameters_apply(shop):
    given = {"settings": tfbivae.Settings(kl_weight=0.5), "epochs": 3}
    hypermodel = tfbivae.HyperModel(shop.train, shop.validation, **given)
    hp = kt.HyperParameters()
    hp.Choice("dimensions", [12, 24])
    settings = hypermodel.settings(hp)
    assert (settings.kl_weight, settings.epochs, settings.dimensions) == (0.5, 3, 12)
    assert not {"kl_weight", "epochs"} & hp.values.keys()


def test_weight_of_features_is_searched_only_if_there_are_some(hypermodel, shop):
    vectors = pd.DataFrame(np.eye(4)[np.arange(80) % 4], [f"i{n}" for n in range(80)])
    assert "feature_weight" in tfbivae.HyperModel(shop.train, item_vectors=vectors).space()
    assert "feature_weight" not in hypermodel.space()


def test_data_too_small_to_hold_out_is_refused(make_interactions):
    with pytest.raises(InputError, match="too few to compare trials"):
        tfbivae.HyperModel(make_interactions(np.ones((10, 10)) - np.eye(10)))
