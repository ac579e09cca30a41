"""Starting from a saved model, on data whose users and items may differ from its own."""

from collections.abc import Container, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import keras
import numpy as np
import pandas as pd

from tfbivae.config import Settings
from tfbivae.data.interactions import Interactions
from tfbivae.errors import ModelError, SettingsError
from tfbivae.models.bivae import BiVAE
from tfbivae.training import state

if TYPE_CHECKING:
    from tfbivae.recommender import Recommender

SIDES = ("users", "items")
_FIXED = ("preset", "dimensions", "hidden", "user_posterior", "item_posterior", "decoder_units")


@dataclass(frozen=True)
class WarmStart:
    """A saved model, and for "users" and "items" any ids that must not be carried over."""

    saved: "Recommender"
    forgotten: Mapping[str, pd.Index] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not self.saved.weights:
            raise ModelError("This model holds no weights to go on from. Train a new one.")

    def settings(self, settings: Settings, named: Container[str]) -> Settings:
        """The saved settings, but for those of `settings` that are `named` or not the default."""
        saved, blank = Settings.from_mapping(self.saved.settings), Settings().as_dict()
        chosen = {n: v for n, v in settings.as_dict().items() if v != blank.get(n) or n in named}
        result = saved.with_changes(**{"ract": False, "warm_rounds": 0} | chosen)
        for name in _FIXED:
            if getattr(result, name) != getattr(saved, name):
                raise SettingsError(
                    f"The model to start from has {name}={getattr(saved, name)}, which cannot "
                    "change. Leave that setting out, or train a new model."
                )
        return result

    def carried(
        self, data: Interactions, parts: Mapping[str, Any]
    ) -> tuple[Interactions, dict[str, Any]]:
        """`data` and the keywords of `BiVAE`, with the saved side information and custom layers.

        Only ids with no entries come or go, so entries keep their order.
        """
        parts, ids = dict(parts), {side: getattr(data, side) for side in SIDES}
        for side in SIDES:
            keyword = f"{side[:-1]}_features"
            ids[side], parts[keyword] = self._features(side, ids[side], parts.get(keyword))
        for name, config in self.saved.record.get("custom_parts", {}).items():
            parts[name] = parts.get(name) or _rebuilt(name, config)
        return data.with_ids(**ids), parts

    def restore(self, model: BiVAE) -> None:
        """Give `model` the saved weights, and vectors for its own data. New rows start afresh."""
        saved = self.saved
        sources = {s: getattr(saved.seen, s).get_indexer(getattr(model.data, s)) for s in SIDES}
        for name, variable, side, axis in state.learned(model):
            if name in saved.weights and not name.endswith(state.FEATURES):
                _fill(variable, saved.weights[name], sources[side] if side else None, axis)

        model.encode()

    def _features(
        self, side: str, ids: pd.Index, fresh: np.ndarray | None
    ) -> tuple[pd.Index, np.ndarray | None]:
        """The ids of a side and their features, from those saved and any `fresh` ones for `ids`."""
        saved, given = self.saved.weights.get(f"{side}.{state.FEATURES}"), ids
        if saved is not None:
            known = getattr(self.saved.seen, side)
            ids = ids.append(known[saved.any(1)].difference(ids, sort=False))
        ids = ids.difference(self.forgotten.get(side, ()), sort=False)
        fresh = None if fresh is None else _taken(fresh, given.get_indexer(ids))
        if saved is None:
            return ids, fresh
        features = _taken(saved, known.get_indexer(ids))
        if fresh is not None:
            # Each reduction has axes of its own, so fresh rows are mapped onto the saved ones.
            old, new = features.any(1), fresh.any(1)
            if not (old & new).any():
                raise SettingsError(
                    f"The side information describes none of the {side} that the model has it "
                    f"for. Pass it for all {side}, not only the new ones."
                )
            mapping = np.linalg.lstsq(fresh[old & new], features[old & new], rcond=1e-3)[0]
            features[new & ~old] = fresh[new & ~old] @ mapping
        return ids, features


def _taken(table: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """These rows of a table, with zeros for row -1."""
    return table[rows] * (rows >= 0)[:, None]


def _fill(
    variable: keras.Variable, saved: np.ndarray, sources: np.ndarray | None, axis: int = 0
) -> None:
    """Assign `saved`; or give each row along `axis` its row of `saved`, unless that is -1."""
    values = np.array(variable.numpy())
    expected = list(values.shape)
    if sources is not None:
        expected[axis] = saved.shape[axis]
    if tuple(expected) != saved.shape:
        raise SettingsError(
            f"The model to start from has a weight {variable.name!r} of shape {saved.shape}, not "
            f"{tuple(expected)}. Use the layers that it was trained with, or train a new model."
        )
    if sources is None:
        values[...] = saved
    else:
        kept = np.flatnonzero(sources >= 0)
        values.swapaxes(0, axis)[kept] = saved.swapaxes(0, axis)[sources[kept]]
    variable.assign(values)


def _rebuilt(name: str, config: Mapping[str, Any] | None) -> keras.layers.Layer:
    try:
        return keras.saving.deserialize_keras_object(dict(config))  # type: ignore[arg-type]
    except (TypeError, ValueError):
        raise ModelError(
            f"The model has a custom {name}, which Keras cannot rebuild here. In Python, import "
            f"its registered class first, or pass {name}= again."
        ) from None
