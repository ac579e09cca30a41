"""A Bayesian search that starts at the defaults, and moves in small steps.

keras-tuner's own spends three random trials on each hyperparameter before it uses any result. With
good defaults and a few dozen trials, it pays to assume that the score is a hill whose top is near.
"""

from typing import Any

import keras_tuner as kt
import numpy as np

_CANDIDATES = 2000
_STEP = 0.3  # of half a range
_EFFECT = 0.04  # the share of the score that one setting is expected to be worth, at a range's end
_NOISE = 0.02  # a variance, in units of that effect
_OPTIMISM = 0.9  # standard deviations


class LocalOracle(kt.Oracle):
    """Tries every hyperparameter's default first. It needs a positive objective to maximise."""

    def __init__(
        self, objective: kt.Objective, max_trials: int | None = None, seed: int = 1, **kwargs: Any
    ) -> None:
        super().__init__(objective, max_trials, seed=seed, **kwargs)

    def defaults(self) -> dict[str, Any]:
        """The first trial's values."""
        return {hp.name: hp.default for hp in self.hyperparameters.space}

    def began_defaults(self) -> bool:
        """Whether their trial has started. A search that was killed may have only later ones."""
        defaults = self.defaults().items()
        return any(t.hyperparameters.values.items() <= defaults for t in self.trials.values())

    def populate_space(self, trial_id: str) -> dict[str, Any]:
        """The next trial's values. They depend only on the seed and on the trials so far."""
        space, values = self.hyperparameters.space, self.defaults()

        def place(values: dict[str, Any]) -> list[float]:
            return [2 * hp.value_to_prob(values.get(hp.name, hp.default)) - 1 for hp in space]

        if self.began_defaults():
            trials = list(self.trials.values())
            tried = np.array([place(trial.hyperparameters.values) for trial in trials])
            scores = np.array([trial.score for trial in trials], float)  # NaN while it runs
            best = np.nan_to_num(scores).argmax()
            random = np.random.default_rng([self.seed, len(trials)])
            chosen = propose(tried, scores, np.array(place(values)), random)
            values |= trials[best].hyperparameters.values
            for hp, now, before in zip(space, chosen, tried[best], strict=True):
                if now != before:
                    value = hp.prob_to_value(min((now + 1) / 2, 1 - 1e-9))
                    values[hp.name] = float(f"{value:.3g}") if isinstance(value, float) else value
        return {"status": "RUNNING", "values": values}


def propose(
    tried: np.ndarray, scores: np.ndarray, centre: np.ndarray, random: np.random.Generator
) -> np.ndarray:
    """The most promising point near the best of `tried`, [trials, settings] in [-1, 1].

    A score of NaN is a trial that is still running.
    """
    finished = np.nan_to_num(scores)
    best, top = tried[finished.argmax()], finished.max()
    shape = _CANDIDATES, len(best)
    moved = random.random(shape) < random.uniform(0.15, 1, (_CANDIDATES, 1))
    candidates = np.clip(best + moved * random.normal(0, _STEP, shape), -1, 1)
    candidates = candidates[np.abs(candidates - best).max(1) > _STEP / 10]
    if not top > 0:  # nothing has finished, or everything diverged: look far afield
        return random.uniform(-1, 1, len(best)) if np.isfinite(scores).all() else candidates[0]

    # The logarithm keeps one collapse from outweighing every small difference. A running trial
    # counts as a little worse than the best, which sends other workers elsewhere.
    loss = np.nan_to_num(1 - scores / top, nan=_EFFECT / 4)
    heights = -0.1 * np.log1p(loss / 0.1) / _EFFECT
    known, new = tried - centre, candidates - centre
    covariance = _kernel(known[:, None], known) + _NOISE * np.eye(len(known))
    between = _kernel(new[:, None], known)
    weights = np.linalg.solve(covariance, between.T).T
    mean = _hill(new) + weights @ (heights - heights[0] - _hill(known))
    variance = np.maximum(_kernel(new, new) - (weights * between).sum(1), 0)
    return candidates[np.argmax(mean + _OPTIMISM * np.sqrt(variance))]


def _hill(points: np.ndarray) -> np.ndarray:
    """The Gaussian process's prior mean."""
    return -(points**2).sum(-1)


def _kernel(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """A level, a slope and a curvature for each setting, a shared curvature, and a smooth rest."""
    products = a * b
    polynomial = 1 + products.sum(-1) + 0.5 * (products**2).sum(-1) + 0.1 * _hill(a) * _hill(b)
    return polynomial + np.exp(_hill(a - b) / 4)
