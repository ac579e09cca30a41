"""Fixed samples, for measurements that are repeated too often to take every user."""

import numpy as np

from tfbivae.data.interactions import Interactions


def sample(count: int, most: int) -> np.ndarray:
    """At most `most` of the positions below `count`, the same ones every time, in order."""
    return np.sort(np.random.default_rng(0).permutation(count)[:most])


def sample_users(data: Interactions, most: int) -> Interactions:
    """Every entry of at most `most` users."""
    data = data.compact()
    return data.select(np.isin(data.rows(), sample(len(data.users), most))).compact()
