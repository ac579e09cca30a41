import math

import numpy as np
import pytest

from tfbivae import baselines
from tfbivae.baselines.climbing import Range, climb
from tfbivae.baselines.searching import Factors, search
from tfbivae.errors import DivergedError, InputError

RANGES = {"a": Range.geometric(1, 4096, 8), "b": Range.geometric(0.1, 4096, 32)}


def climbed(height, trials=None):
    visits = []

    def score(settings):
        visits.append((height(*map(math.log2, settings.values())), *settings.values()))
        return visits[-1][0]

    return climb(RANGES, score, trials), visits


@pytest.mark.parametrize("top", [(3, 5), (0, -3), (9.5, 1), (12, 11.5)])
def test_climb_reaches_the_top_of_a_hill_and_never_repeats_a_fit(top):
    finished, visits = climbed(lambda a, b: -((a - top[0]) ** 2) - (b - top[1]) ** 2)
    assert finished
    assert np.log2(max(visits)[1:]) == pytest.approx(top)
    assert len(set(visits)) == len(visits) < 50


def test_climb_follows_a_ridge_that_no_single_setting_can():
    _, visits = climbed(lambda a, b: -100 * (b - a - 2) ** 2 - (a - 7) ** 2)
    assert max(visits)[1:] == (128, 512)


def test_climb_says_when_its_trials_ran_out():
    finished, visits = climbed(lambda a, b: a + b, trials=3)
    assert (finished, len(visits)) == (False, 3)


def test_climb_leaves_a_start_that_diverges():
    _, visits = climbed(lambda a, b: math.nan if a >= 3 else -abs(a - 1) - abs(b - 5))
    assert max(visits[1:], key=lambda visit: np.nan_to_num(visit[0], nan=-99))[1:] == (2, 32)


@pytest.fixture
def knowing(task):
    """`knowing(n)` is a model that knows the validation items of its first n users."""
    answers = task.validation.aligned(task.train.users, task.train.items).toarray()
    users = np.eye(len(answers), dtype=np.float32)
    return lambda n: Factors(task.train, users[:, :n], answers[:n].T)


def test_search_keeps_the_best_epoch_of_the_best_fit_and_stops_stalled_ones(task, knowing):
    lengths = []

    def train(size):
        lengths.append(0)
        for epoch in range(1, 100):
            lengths[-1] = epoch
            yield epoch, knowing(max(0, size - 10 * abs(epoch - 3)))

    found = search(train, {"size": Range((40, 80, 120), 40)}, task)
    assert found.settings == {"size": 120, "epochs": 3}
    assert task.judge(found.model) == found.trials[-1]["val_ndcg"] == pytest.approx(1)
    assert lengths == [8, 8, 8]


def test_divergence_ends_one_fit_and_not_the_search(task, knowing):
    def train(rate):
        if rate == 1:
            yield 1, knowing(120)
        raise DivergedError

    ranges = {"rate": Range((1, 2), 2)}
    found = search(train, ranges, task)
    assert found.settings == {"rate": 1, "epochs": 1}
    assert math.isnan(found.trials[0]["val_ndcg"])
    with pytest.raises(DivergedError, match="Every fit diverged"):
        search(train, ranges, task, trials=1)


@pytest.mark.parametrize(
    ("name", "keywords", "message"),
    [
        ("slim", {}, "no model 'slim'. Choose from bivae"),
        ("EASE", {"lamb": 1}, "no setting 'lamb'. Its settings: penalty"),
        ("ease", {"penalty": 0}, "a number above 0"),
        ("ease", {"penalty": "much"}, "a number above 0"),
        ("hpf", {"dimensions": 2.5}, "a whole number above 0"),
        ("ease", {"trials": 0}, "1 or more"),
    ],
)
def test_bad_arguments_are_named(split, name, keywords, message):
    with pytest.raises(InputError, match=message):
        baselines.fit(name, split.train, split.validation, **keywords)
