"""Which entries a run is judged on."""

import numpy as np
from scipy import sparse

from tfbivae.data.interactions import Interactions
from tfbivae.errors import InputError

_FEWEST_HELD_OUT = 100  # fewer say nothing about which epoch is best
_MOST_HELD_OUT = 100_000


def choose_held_out(
    data: Interactions, share: float, seed: int, learned: Interactions | None = None
) -> np.ndarray | None:
    """A mask over `data.matrix.data`, or None if the data is too small to spare enough.

    `learned` is the data of a model to start from, whose entries cannot judge it.
    """
    draws = np.random.default_rng(seed).random(len(data), np.float32)
    held = draws < min(share, _MOST_HELD_OUT / len(data))
    if learned is not None:
        held &= learned.aligned(data.users, data.items)[data.rows(), data.matrix.indices] == 0
    kept = data.select(~held)
    # An entry whose user or item would be left with nothing could not be predicted.
    at = np.flatnonzero(held)
    users = np.searchsorted(data.matrix.indptr, at, side="right") - 1
    held[at] = (kept.user_degrees()[users] > 0) & (kept.item_degrees()[data.matrix.indices[at]] > 0)
    return held if held.sum() >= _FEWEST_HELD_OUT else None


def validation_matrix(
    data: Interactions, validation: Interactions, repeats: bool
) -> sparse.csr_array:
    """The entries of `validation` that a model of `data` can be judged on."""
    matrix = validation.aligned(data.users, data.items)
    if not repeats:
        matrix = matrix - matrix.multiply(data.matrix > 0)
    if not matrix.nnz:
        raise InputError(
            f"{validation.summary.source}: no row is a new pair of a user and an item that the "
            "training data knows. Use a split of the same data, such as `tfbivae split` writes."
        )
    return matrix
