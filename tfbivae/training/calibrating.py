"""Fitting a model's `Calibration` on validation data."""

from typing import Any

import keras
import numpy as np

from tfbivae.training.record import Record
from tfbivae.training.validation import Validation

_FURTHEST = 1.5  # steps


class Calibrating(keras.callbacks.Callback):
    """When training ends, calibrates its best epoch. It never lowers the validation score."""

    def __init__(self, judge: Validation, record: Record) -> None:
        super().__init__()
        self.judge, self.record = judge, record

    def on_train_end(self, logs: Any = None) -> None:
        model, record = self.model, self.record
        if not (model.settings.calibration_rounds and record.best_weights):
            return
        record.restore_best(model)
        record.best_weights = []  # they are in the model now, and two copies are too many
        calibration = model.calibration

        def score(values: np.ndarray) -> float:
            calibration.values.assign(values)
            return self.judge.agreed_score(model)

        best = calibration.values.numpy()
        for step in list(np.diag(calibration.STEPS)) * model.settings.calibration_rounds:
            # A parabola through three distant points is less noisy than the best of many points.
            below, above = score(best - step), score(best + step)
            bend = max(2 * record.best_score - below - above, 1e-9)
            top = best + step * np.clip((above - below) / (2 * bend), -_FURTHEST, _FURTHEST)
            if (reached := score(top)) > record.best_score:
                best, record.best_score = top, reached
        calibration.values.assign(best)
        record.best_weights = model.get_weights()
