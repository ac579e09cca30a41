"""Fitting a model's calibration on validation data."""

from typing import Any

import keras
import numpy as np
from scipy import optimize, special

from tfbivae.evaluation.vectors import Vectors
from tfbivae.models.calibration import Calibration
from tfbivae.training.freezing import uncalibrated_items
from tfbivae.training.record import Record
from tfbivae.training.validation import Validation

_CANDIDATES = 100  # for each user
_PROBE = 0.05  # a change in one number, small enough for scores to follow it in a straight line
_FURTHEST = 1.0  # a number with next to no effect would be given a value that overflows
_PENALTY = 50  # on the square of a standardised coefficient, against one unit of loss for a user
_USERS_AT_ONCE = 16  # whose candidates' vectors stay in the processor's cache


class Calibrating(keras.callbacks.Callback):
    """When training ends, calibrates its best epoch. It never lowers the validation score."""

    def __init__(self, judge: Validation, record: Record) -> None:
        super().__init__()
        self.judge, self.record = judge, record

    def on_train_end(self, logs: Any = None) -> None:
        model, record = self.model, self.record
        if not (model.settings.calibrate and record.best_weights):
            return
        record.restore_best(model)
        record.best_weights = []  # they are in the model now, and two copies are too many
        before = model.calibration.numpy()
        model.calibration.assign(before + self._change(before))
        if (reached := self.judge.agreed_score(model)) > record.best_score:
            record.best_score = reached
        else:
            model.calibration.assign(before)
        record.best_weights = model.get_weights()

    def _change(self, values: np.ndarray) -> np.ndarray:
        """The change in `values` that best tells held-out items from the rest of the top ones."""
        model = self.model
        items = Calibration(uncalibrated_items(model), model.seen)
        current = items(values)
        users, positions, gains = self.judge.candidates(model, current, _CANDIDATES)
        scores = _scores(users, current, positions)
        probes = values + _PROBE * np.eye(len(values))
        slopes = [(_scores(users, items(probe), positions) - scores) / _PROBE for probe in probes]
        return best_mixture(scores, np.stack(slopes), gains, positions >= 0)


def best_mixture(
    scores: np.ndarray, slopes: np.ndarray, gains: np.ndarray, listed: np.ndarray
) -> np.ndarray:
    """How much of each of `slopes` to add to `scores`, so that a softmax best fits `gains`.

    `slopes` is [numbers, users, places], and the others are [users, places]. This likelihood is
    convex, and far less noisy than NDCG.
    """
    if not gains.any():
        return np.zeros(len(slopes))
    terms = np.concatenate([scores[None], slopes]).astype(float) * listed
    terms -= terms.sum(2, keepdims=True) / listed.sum(1, keepdims=True)
    terms *= listed
    sizes = terms.std((1, 2)) + 1e-6
    terms /= sizes[:, None, None]
    gains = gains / gains.sum(1).mean()
    weights = gains.sum(1, keepdims=True)

    def loss(x: np.ndarray) -> tuple[float, np.ndarray]:
        logs = special.log_softmax(np.where(listed, np.tensordot(x, terms, 1), -1e9), 1)
        gradient = np.tensordot(terms, weights * np.exp(logs) - gains)
        gradient[1:] += 2 * _PENALTY * x[1:]
        return _PENALTY * x[1:] @ x[1:] - np.vdot(gains, logs), gradient

    # The first coefficient is a temperature. Near 0 it would make the others' ratios to it explode.
    bounds = [(0.1, None)] + [(None, None)] * len(slopes)
    x = optimize.minimize(loss, np.eye(len(terms))[0], jac=True, bounds=bounds).x / sizes
    return np.clip(x[1:] / x[0], -_FURTHEST, _FURTHEST)


def _scores(users: np.ndarray, items: Vectors, positions: np.ndarray) -> np.ndarray:
    """Each user's scores for the items at their own row of `positions`."""
    scores = items.bias[positions]
    for start in range(0, len(users), _USERS_AT_ONCE):
        some = slice(start, start + _USERS_AT_ONCE)
        scores[some] += (items.values[positions[some]] @ users[some, :, None])[..., 0]
    return scores
