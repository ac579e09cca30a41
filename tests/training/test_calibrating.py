"""The calibration's fit, on choices drawn from a known softmax."""

import numpy as np
import pytest

from tfbivae.training.calibrating import best_mixture


def choices(users, mixture):
    random = np.random.default_rng(0)
    scores, *slopes = random.standard_normal((1 + len(mixture), users, 20))
    listed = np.arange(20) < random.integers(5, 21, (users, 1))
    logits = 1.5 * (scores + np.tensordot(mixture, slopes, 1)) + random.gumbel(size=scores.shape)
    chosen = np.where(listed, logits, -np.inf).argmax(1)
    return np.where(listed, scores, 99), np.array(slopes), np.eye(20)[chosen], listed


def test_the_mixture_that_made_the_choices_is_found():
    assert best_mixture(*choices(20_000, [0.5, 0, -0.3])) == pytest.approx([0.5, 0, -0.3], abs=0.03)


def test_a_few_users_move_it_little():
    assert 0 < best_mixture(*choices(30, [0.5]))[0] < 0.25


def test_no_hits_and_flat_slopes_change_nothing():
    scores, slopes, gains, listed = choices(50, [0.5])
    assert best_mixture(scores[:0], slopes[:, :0], gains[:0], listed[:0]) == [0]
    assert best_mixture(scores, 0 * slopes, gains, listed) == [0]


def test_a_number_with_next_to_no_effect_stays_in_bounds():
    scores, slopes, gains, listed = choices(500, [0.5])
    assert best_mixture(scores, 1e-5 * slopes, gains, listed) == [1]
