"""The layers put together: from interactions to a `Recommender`."""

from collections.abc import Sequence
from typing import Any

import keras

from tfbivae.config import Settings
from tfbivae.data.reading import read_interactions, read_like
from tfbivae.models.bivae import BiVAE
from tfbivae.models.presets import Shape, resolve
from tfbivae.recommender import Recommender
from tfbivae.training import freezing
from tfbivae.training.loop import Loop
from tfbivae.training.schedule import choose_held_out, train, validation_matrix


def fit(
    data: Any,
    validation: Any = None,
    *,
    settings: Settings | None = None,
    callbacks: Sequence[keras.callbacks.Callback] = (),
    verbose: bool = True,
    **changes: Any,
) -> Recommender:
    """Train a BiVAE on `data`: `Interactions`, or anything that `read_interactions` takes.

    `validation` picks the best epoch, and is neither trained on nor counted as seen. `changes` are
    fields of `Settings`, such as `preset="paper"`, or custom parts that `BiVAE` takes.
    """
    parts = {name: part for name, part in changes.items() if isinstance(part, keras.layers.Layer)}
    changes = {name: value for name, value in changes.items() if name not in parts}
    settings = (settings or Settings()).with_changes(**changes)
    data = read_interactions(data).compact()
    data.check_trainable()
    settings = resolve(settings, Shape.of(data))
    held_out = None
    if validation is None:
        held_out = choose_held_out(data, settings.holdout, settings.seed)
    else:
        validation = validation_matrix(data, read_like(validation, data.options), settings.repeats)
    model = BiVAE(data, settings, held_out=held_out, **parts)
    return to_recommender(model, train(Loop(model), validation, callbacks, verbose))


def to_recommender(model: BiVAE, record: dict[str, Any] | None = None) -> Recommender:
    """The `Recommender` of a trained Keras model."""
    record = (record or {}) | {"unit_variance": freezing.unit_variance(model)}
    return Recommender(
        model.seen,
        *freezing.vectors(model),
        fold_in=freezing.fold_in(model),
        settings=model.settings.as_dict(),
        record=record,
    )
