"""The settings that can change without compiling the model again."""

import numpy as np
import tensorflow as tf

from tfbivae.config import CONTINUOUS, Settings

_NAMES = (*CONTINUOUS, "epochs")
_UNCOMPILED = (
    "seed",
    "repeats",
    "warm_rounds",
    "final_epochs",
    "calibrate",
    "patience",
    "validation_k",
    "ract",
    "ract_epochs",
    "critic_epochs",
    "critic_inputs",
)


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
    """What a compiled model depends on. Some knobs leave their code out when they are 0."""
    chosen = settings.as_dict()
    fixed = {name: value for name, value in chosen.items() if name not in _NAMES + _UNCOMPILED}
    return fixed | {name: chosen[name] == 0 for name in ("dropout", "echo_removal", "frozen_noise")}
