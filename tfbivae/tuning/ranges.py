"""Which settings a search varies, and how far from the preset's value for the data."""

from collections.abc import Collection
from dataclasses import fields

import keras_tuner as kt

from tfbivae.config import Settings

# "times" multiplies the preset's value, on a log scale; "plus" adds to it. Every setting here is
# one that a compiled model can take without compiling again.
RANGES: dict[str, dict[str, tuple[str, float, float]]] = {
    "default": {
        "positive_weight": ("times", 1 / 2, 2),
        "kl_weight": ("times", 1 / 3, 3),
        "logit_scale": ("times", 1 / 1.6, 1.6),
        "table_learning_rate": ("times", 1 / 2, 2),
        "residual_decay": ("times", 1 / 3, 3),
        "whitening": ("plus", -0.12, 0.12),
        "whitening_ridge": ("times", 1 / 3, 3),
        "degree_power": ("plus", -0.1, 0.1),
        "norm_power": ("plus", -0.2, 0.3),
        "degree_bias": ("plus", -0.15, 0.15),
        "base_logit": ("plus", -1, 1),
        "echo_removal": ("plus", -0.3, 0.2),
        "feature_weight": ("times", 1 / 3, 3),
        "epochs": ("times", 1, 2.5),
    },
    "paper": {
        "learning_rate": ("times", 1 / 3, 5),
        "table_learning_rate": ("times", 1 / 3, 5),
        "kl_weight": ("times", 1 / 4, 4),
        "positive_weight": ("times", 1 / 2, 8),
        "frozen_noise": ("times", 1 / 4, 1),
        "degree_bias": ("plus", 0, 0.8),
    },
}


def declare(hp: kt.HyperParameters, settings: Settings, fixed: Collection[str]) -> None:
    """Add to `hp` the ranges around `settings`, except for the `fixed` names and those it has."""
    specs = {spec.name: spec for spec in fields(Settings)}
    for name, (kind, *ends) in RANGES[settings.preset].items():
        value, spec = getattr(settings, name), specs[name]
        low, high = (value * end if kind == "times" else value + end for end in ends)
        low, high = max(low, spec.metadata["low"]), min(high, spec.metadata["high"])
        if name in fixed or low >= high:
            continue
        add, number = (hp.Int, int) if spec.type is int else (hp.Float, float)
        sampling = "log" if kind == "times" else "linear"
        add(name, number(low), number(high), sampling=sampling, default=value)
