"""New interactions into a trained model, and users or items out of it."""

import math
import os
import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from tfbivae.data.ids import normalise, warn_of_unknown
from tfbivae.data.interactions import Interactions
from tfbivae.data.reading import read_like
from tfbivae.errors import InputError, NoRowsError
from tfbivae.features import SideInformation
from tfbivae.recommender import Recommender, load

_SHARE_OF_EPOCHS = 0.25


def update(
    model: Recommender | str | os.PathLike[str],
    data: Any = None,
    *,
    forget_users: Any = (),
    forget_items: Any = (),
    epochs: int | None = None,
    **options: Any,
) -> Recommender:
    """A new model that also knows `data`, and no longer knows the ids to forget.

    It starts from `model`'s weights and trains on all rows, old and new, for `epochs`: by default
    a quarter of the first training's. `options` are those of `fit`, such as side information.
    If nothing is new and `epochs` is not given, the result is `model` itself.
    """
    if not isinstance(model, Recommender):
        model = load(model, verify=True)
    forgotten = {"users": normalise(forget_users), "items": normalise(forget_items)}
    seen = model.seen
    try:
        seen = seen if data is None else seen.merged(read_like(data, seen.options))
    except NoRowsError as error:  # a quiet day must not fail the nightly job
        warnings.warn(str(error), stacklevel=1)
    described = any(options.get(name) is not None for name in SideInformation.NAMES)
    same = np.array_equal(seen.matrix.data, model.seen.matrix.data)
    if same and epochs is None and not (described or any(map(len, forgotten.values()))):
        return model
    seen = _without(seen, forgotten)

    from tfbivae.api import fit  # only now, since TensorFlow takes seconds to load
    from tfbivae.models.bivae import SETTLING_RATE
    from tfbivae.training.warm_start import WarmStart

    start = WarmStart(model, forgotten)
    if epochs is None:
        epochs = max(2, math.ceil(_SHARE_OF_EPOCHS * model.settings["epochs"]))
    number = model.record.get("update", {}).get("number", 0) + 1
    # A seed of its own, or every update would drop the same entries from the encoders' input.
    seed = (model.settings["seed"] + number) % 2**31
    once = {"epochs": epochs, "holdout": 0, "seed": seed}
    for rate in ("learning_rate", "table_learning_rate"):
        once[rate] = SETTLING_RATE * model.settings[rate]
    updated = fit(seen, start=start, **once | options)
    updated.settings |= {name: model.settings[name] for name in (*once, "warm_rounds")}
    updated.record["update"] = {"number": number, "epochs": epochs} | _changes(
        model.seen, updated.seen
    )
    return updated


def _without(seen: Interactions, forgotten: Mapping[str, pd.Index]) -> Interactions:
    for side, ids in forgotten.items():
        warn_of_unknown(ids[~ids.isin(getattr(seen, side))], f"{side} to forget")
    users, items = (~getattr(seen, side).isin(ids) for side, ids in forgotten.items())
    left = seen.select(users[seen.rows()] & items[seen.matrix.indices]).compact()
    if min(left.matrix.shape) < 2:
        raise InputError("Fewer than two users or items would be left. Delete the model instead.")
    return left.described_as(seen.summary.source)


def _changes(before: Interactions, after: Interactions) -> dict[str, dict[str, int]]:
    """How many users, items and interactions came and went."""
    kept = {
        "users": int(before.users.isin(after.users).sum()),
        "items": int(before.items.isin(after.items).sum()),
        "interactions": before.aligned(after.users, after.items).nnz,
    }

    def beyond(data: Interactions) -> dict[str, int]:
        sizes = len(data.users), len(data.items), len(data)
        return {name: size - kept[name] for name, size in zip(kept, sizes, strict=True)}

    return {"added": beyond(after), "removed": beyond(before)}
