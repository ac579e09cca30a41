"""The settings that can change without compiling the model again."""

import numpy as np
import tensorflow as tf

from tfbivae.config import CONTINUOUS, Settings

_NAMES = (*CONTINUOUS, "epochs")


class Knobs:
    """Continuous settings in a variable: `knobs.kl_weight` is a scalar tensor."""

    def __init__(self) -> None:
        self._values = tf.Variable(tf.zeros(len(_NAMES)), trainable=False)

    def set(self, settings: Settings) -> None:
        """Take the values of `settings`."""
        self._values.assign(np.array([getattr(settings, name) for name in _NAMES], np.float32))

    def __getattr__(self, name: str) -> tf.Tensor:
        if name not in _NAMES:
            raise AttributeError(name)
        return self._values[_NAMES.index(name)]


def structure(settings: Settings) -> dict[str, object]:
    """What a compiled model depends on. Two knobs leave their code out when they are 0."""
    free = ("seed", "patience", "validation_k", "repeats", "epochs", "final_epochs", "warm_rounds")
    return {
        name: value for name, value in settings.as_dict().items() if name not in free + CONTINUOUS
    } | {name: getattr(settings, name) == 0 for name in ("dropout", "frozen_noise")}
