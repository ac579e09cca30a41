"""One small data set, and one HyperModel of it, so that most tests share a compiled model."""

from types import SimpleNamespace

import numpy as np
import pytest

import tfbivae


@pytest.fixture(scope="package")
def shop(make_interactions, tmp_path_factory):
    """Four groups of users, each with its own items: `train`, `validation`, and their files."""
    random = np.random.default_rng(0)
    alike = np.arange(150)[:, None] % 4 == np.arange(80) % 4
    data = make_interactions(random.random(alike.shape) < np.where(alike, 0.45, 0.05))
    parts = tfbivae.random_split(data, validation=0.2, seed=0)[:2]
    files = [tmp_path_factory.mktemp("shop") / name for name in ("train.csv", "validation.csv")]
    for part, file in zip(parts, files, strict=True):
        tfbivae.write_interactions(part, file)
    train, validation = map(tfbivae.read_interactions, files)
    return SimpleNamespace(train=train, validation=validation, files=files)


@pytest.fixture(scope="package")
def hypermodel(shop):
    return tfbivae.HyperModel(shop.train, shop.validation, dimensions=8)


@pytest.fixture
def tune(shop, hypermodel, monkeypatch):
    """`tfbivae.tune` of the shop, with nothing to compile."""
    monkeypatch.setattr("tfbivae.tuning.search.HyperModel", lambda *_, **__: hypermodel)
    yield lambda **options: tfbivae.tune(shop.train, shop.validation, verbose=False, **options)
    hypermodel.release()
