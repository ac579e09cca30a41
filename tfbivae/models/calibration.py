"""Four numbers that suit the items' vectors to ranking, which the ELBO does not aim at."""

from functools import cached_property

import numpy as np

from tfbivae.data.interactions import Interactions
from tfbivae.evaluation.vectors import Vectors
from tfbivae.models.side import log_relative

NAMES = ("tilt", "length", "popularity", "casual")
_RIDGE = 0.3  # of the mean eigenvalue
_PRIOR_USERS = 2  # ordinary ones, counted into each item's audience


class Calibration:
    """A model's items under any values of the four numbers. At 0 they change nothing.

    `tilt` weights each principal direction of the items by a power of its variance; `length`
    scales each item by a power of its degree; `popularity` adds to the degree term of its bias;
    `casual` raises items whose users have short histories. The ELBO counts each entry once, where
    lists are judged user by user.
    """

    def __init__(self, items: Vectors, seen: Interactions) -> None:
        self.items, self.seen = items, seen

    def __call__(self, values: np.ndarray) -> Vectors:
        """The items as they are scored, for `values` in the order of `NAMES`."""
        items, (tilt, length, popularity, casual) = self.items, values.astype(np.float32)
        if not values.any():
            return items
        log_degrees, log_casual = self._audiences
        spectrum, axes = self._directions
        gains = (np.maximum(spectrum, 0) / spectrum.mean() + _RIDGE) ** tilt
        lengths = np.exp(length * log_degrees)[:, None]
        vectors = items.values @ ((axes * gains) @ axes.T) if tilt else items.values.copy()
        vectors *= lengths
        size = np.linalg.norm(items.values) / np.linalg.norm(vectors)
        vectors *= size
        spread = items.spread * (lengths * size * np.sqrt(np.mean(gains**2)))
        return Vectors(vectors, items.bias + popularity * log_degrees + casual * log_casual, spread)

    @cached_property
    def _directions(self) -> tuple[np.ndarray, np.ndarray]:
        return np.linalg.eigh(self.items.values.T @ self.items.values)

    @cached_property
    def _audiences(self) -> tuple[np.ndarray, np.ndarray]:
        """The logarithms of each item's degree, and of its users' mean 1 / degree. 0 is typical."""
        degrees, histories = self.seen.item_degrees(), self.seen.user_degrees()
        shares = np.repeat(histories[histories > 0].mean() / np.maximum(histories, 1), histories)
        casual = np.bincount(self.seen.matrix.indices, shares, len(degrees)) + _PRIOR_USERS
        return log_relative(degrees), np.log(casual / (degrees + _PRIOR_USERS), dtype=np.float32)
