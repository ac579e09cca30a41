"""A shop with four departments. Each user buys from one, and each item's title names its own."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from tfbivae.config import Settings
from tfbivae.features import SideInformation, build
from tfbivae.models.presets import Shape, resolve

WORDS = [
    ["spade", "rake", "hose", "seeds"],
    ["kettle", "whisk", "ladle", "pan"],
    ["pencil", "stapler", "folder", "ink"],
    ["tent", "lantern", "compass", "rope"],
]


@pytest.fixture(scope="package")
def shop(make_interactions):
    """`data`, and `titles` of its 48 items and of 8 more. Id number n is in department n % 4."""
    random = np.random.default_rng(0)
    alike = np.arange(120)[:, None] % 4 == np.arange(48) % 4
    data = make_interactions(random.random(alike.shape) < np.where(alike, 0.6, 0.02))
    text = [" ".join(random.choice(WORDS[n % 4], 3, replace=False)) for n in range(56)]
    titles = pd.DataFrame({"item": [f"i{n}" for n in range(56)], "text": text})
    return SimpleNamespace(data=data, titles=titles)


@pytest.fixture(scope="package")
def featured(shop):
    """`featured(item_text=..., held_out=None, **settings)`: the shop's features, by SVD."""

    def run(held_out=None, data=shop.data, **options):
        sources = {name: options.pop(name) for name in SideInformation.NAMES if name in options}
        settings = resolve(Settings(features="svd", **options), Shape.of(data))
        return build(SideInformation(**sources), data, settings, held_out)

    return run
