"""What a model has learned, as named arrays from which another model can go on."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

import keras
import numpy as np

from tfbivae.models.bivae import BiVAE
from tfbivae.models.block import Block
from tfbivae.models.fold_in import FoldIn
from tfbivae.models.priors import VampPrior

FEATURES = "features"


class Learned(NamedTuple):
    """One weight. If it has a row for each user or each item, `side` and `axis` say where."""

    name: str
    variable: keras.Variable
    side: str | None = None
    axis: int = 0


def learned(model: BiVAE) -> Iterator[Learned]:
    """Every weight but the sides' cached tables, named as in `users.encoder.bias`."""
    for block in model.blocks:
        for part in ("table", "encoder", "prior"):
            layer = getattr(block.side, part)
            for name, variable in _named(layer):
                full = f"{block.side.name}.{name if name == FEATURES else f'{part}.{name}'}"
                yield Learned(full, variable, *_rows_of(block, layer, name, variable))
    for part in ("decoder", "likelihood"):
        for name, variable in _named(getattr(model, part)):
            yield Learned(f"{part}.{name}", variable)
    yield Learned("calibration", model.calibration)


def arrays(model: BiVAE, fold_in: FoldIn | None) -> dict[str, np.ndarray]:
    """`Recommender.weights`. What `fold_in` holds already is shared with it, not copied."""
    held = [fold_in.table, *fold_in.weights.values()] if fold_in else []
    named = {}
    for weight in learned(model):
        array = np.asarray(weight.variable.numpy())
        named[weight.name] = next((twin for twin in held if np.array_equal(twin, array)), array)
    return named


def custom_parts(model: BiVAE) -> dict[str, Any]:
    """The layers that the caller brought, as Keras serialises them; None for one that it cannot."""
    configs = {}
    for name in model.custom:
        side, _, part = name.rpartition("_")
        layer = getattr(getattr(model, f"{side}s") if side else model, part)
        try:
            configs[name] = keras.saving.serialize_keras_object(layer)
        except NotImplementedError:
            configs[name] = None
    return configs


def _named(layer: keras.layers.Layer | None) -> Iterator[tuple[str, keras.Variable]]:
    """Names that are distinct within the layer, and the same in every process."""
    taken: Counter[str] = Counter()
    for variable in layer.weights if layer else ():
        name = re.sub(r"^variable_\d+$", "variable", variable.name)  # Keras numbers the nameless
        yield f"{name}.{taken[name]}" if taken[name] else name, variable
        taken[name] += 1


def _rows_of(
    block: Block, layer: keras.layers.Layer, name: str, variable: keras.Variable
) -> tuple[str | None, int]:
    table = block.side.table
    if name == FEATURES:
        return block.side.name, 0
    if layer is table and variable.shape[:1] == table.values.shape[:1]:
        return (block.other if table.amortised else block.side).name, 0
    if isinstance(layer, VampPrior):
        return block.other.name, 1
    return None, 0
