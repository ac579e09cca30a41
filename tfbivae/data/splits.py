"""Ways to hold interactions out. A pair is one entry, so it is never in two parts.

Each part holds only its own ids, exactly as if it had been written to a file and read again.
"""

import os
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tfbivae.data.interactions import Interactions
from tfbivae.data.reading import read_interactions, read_like
from tfbivae.errors import InputError

TRAIN, VALIDATION, TEST = range(3)


class Split(NamedTuple):
    """Train on `train`, choose settings on `validation`, and report `test`."""

    train: Interactions
    validation: Interactions
    test: Interactions


class UserSplit(NamedTuple):
    """Users that `train` lacks: a model is given each one's history and must find the rest."""

    train: Interactions
    validation_history: Interactions
    validation: Interactions
    test_history: Interactions
    test: Interactions


def random_split(data: Any, seed: int = 0, *, validation: float = 0.1, test: float = 0.1) -> Split:
    """Deal interactions at random; `validation` and `test` are shares of them."""
    data = read_interactions(data)
    labels = _labels(len(data), validation, test)
    _generator(seed).shuffle(labels)
    return Split(*_parts(data, labels, Split._fields, validation, test))


def time_split(data: Any, *, validation: float = 0.1, test: float = 0.1) -> Split:
    """Hold out the latest interactions of all. Those at one instant, such as an order's, stay
    together in the earlier part."""
    data = read_interactions(data)
    times = data.required_times()
    ordered = np.sort(times)
    labels = _labels(len(data), validation, test)[np.searchsorted(ordered, times)]
    return Split(*_parts(data, labels, Split._fields, validation, test))


def leave_last_out(data: Any, seed: int = 0) -> Split:
    """Each user's last item is for testing and the one before for validation.

    Everyone keeps one item to train on. `seed` orders items that share a time.
    """
    data = read_interactions(data)
    from_end, degrees = _places(data, seed, data.required_times())
    labels = np.where(from_end < np.minimum(degrees - 1, 2), TEST - from_end, TRAIN)
    return Split(*_parts(data, labels, Split._fields, validation=0, test=1))


def user_split(
    data: Any, seed: int = 0, *, validation: float = 0.1, test: float = 0.1, held_out: float = 0.2
) -> UserSplit:
    """Hold out whole users, for fold-in (Liang et al. 2018).

    `validation` and `test` are shares of the users with two or more items. Of each such user's
    items, the share `held_out` is to be found, and at least one; the rest is their history.
    """
    data = read_interactions(data)
    if not 0 < held_out < 1:
        raise InputError(f"--held-out must be between 0 and 1, not {held_out}.")
    eligible = data.user_degrees() > 1
    groups = np.full(len(data.users), TRAIN, np.int8)
    groups[eligible] = _generator(seed).permutation(_labels(eligible.sum(), validation, test))
    places, degrees = _places(data, seed)
    hidden = places < np.clip(np.round(held_out * degrees), 1, degrees - 1)
    group = groups[data.rows()]
    labels = np.where(group == TRAIN, TRAIN, 2 * group - 1 + hidden)
    return UserSplit(*_parts(data, labels, UserSplit._fields, validation, test))


def split_files(folder: str | os.PathLike[str]) -> list[Path]:
    """The train, validation and test files of a folder that holds one of each; otherwise []."""
    found = [list(Path(folder).glob(f"{name}.*")) for name in Split._fields]
    return [paths[0] for paths in found] if all(len(paths) == 1 for paths in found) else []


def read_split(folder: str | os.PathLike[str], **options: Any) -> Split:
    """Read a folder that `tfbivae split` wrote. `options` are those of `read_interactions`."""
    if not (paths := split_files(folder)):
        raise InputError(
            f"{folder}: expected one file each named train, validation and test. "
            "Make them with `tfbivae split`."
        )
    train = read_interactions(paths[0], **options)
    return Split(train, *(read_like(path, train.options) for path in paths[1:]))


def _generator(seed: int) -> np.random.Generator:
    if not isinstance(seed, int | np.integer) or seed < 0:
        raise InputError(f"--seed must be a whole number from 0, not {seed!r}.")
    return np.random.default_rng(seed)


def _labels(count: int, validation: float, test: float) -> np.ndarray:
    """`count` labels in the given shares, in order."""
    if not (validation >= 0 and test >= 0 and validation + test < 1):
        raise InputError(
            f"The validation share {validation} and test share {test} must be 0 or more and add "
            "up to less than 1. Try 0.1 for each."
        )
    labels = np.full(count, TRAIN, np.int8)
    labels[count - round(count * (validation + test)) :] = VALIDATION
    labels[count - round(count * test) :] = TEST
    return labels


def _places(
    data: Interactions, seed: int, times: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Each entry's place among its user's, from the latest or at random, and their number."""
    rows = data.rows()
    shuffle = _generator(seed).permutation(len(data))
    if times is not None:
        shuffle = shuffle[np.argsort(-times[shuffle], kind="stable")]
    order = shuffle[np.argsort(rows[shuffle], kind="stable")]
    places = np.empty(len(data), np.int32)
    places[order] = np.arange(len(data)) - data.matrix.indptr[rows]
    return places, data.user_degrees()[rows]


def _parts(
    data: Interactions, labels: np.ndarray, names: tuple[str, ...], validation: float, test: float
) -> list[Interactions]:
    wanted = {"train": 1, "validation": validation, "test": test}
    parts = []
    for label, name in enumerate(names):
        part = data.select(labels == label).compact()
        if wanted.get(name) and not len(part):
            raise InputError(
                f"{data.summary.source}: this split of {len(data):,} interactions leaves the "
                f"{name} part empty. Use more data, other shares, or another kind of split."
            )
        parts.append(part.described_as(f"{data.summary.source} ({name})"))
    return parts
