"""The presets: what each setting is when the caller leaves it open."""

import math
from typing import Any, NamedTuple

from tfbivae.config import Settings
from tfbivae.data.interactions import Interactions
from tfbivae.errors import SettingsError

_MOST_ROWS = 2048  # in a batch


class Shape(NamedTuple):
    """All that a preset may know about the data."""

    users: int
    items: int
    entries: int

    @classmethod
    def of(cls, data: Interactions) -> "Shape":
        """The shape of these interactions."""
        return cls(len(data.users), len(data.items), len(data))

    @property
    def density(self) -> float:
        """The share of cells that hold an interaction."""
        return self.entries / (self.users * self.items)


def _paper(rate: float) -> dict[str, Any]:
    """Truong et al. 2021, section 4.1."""
    return {
        "dimensions": 20,
        "hidden": (40,),
        "activation": "tanh",
        "user_posterior": "perceptron",
        "item_posterior": "perceptron",
        "dropout": 0,
        "warm_rounds": 0,
        "features": "vae",
        "feature_dimensions": 20,
        "likelihood": "poisson",
        "positive_weight": 1,
        "kl_weight": 1,
        "frozen_noise": 1,
        "logit_scale": 1,
        "degree_bias": 0,
        "base_logit": 0,
        "epochs": 500,
        "batch_size": 128,
        "learning_rate": rate,
        "table_learning_rate": rate,
        # Not the paper's: at a constant rate, the last epoch is wherever the noise left it.
        "cooldown": 0.25,
        "final_rate": 0.05,
        "table_optimizer": "auto",
        "sampled_columns": 1024,
        "ract_epochs": 200,
        "ract_rate": 1.5,
        "ract_table_rate": 0.75,
        "final_epochs": 10,
        "calibrate": False,
        "patience": 100,
        "validation_k": 50,
    }


def _dimensions(shape: Shape) -> int:
    """As many as the smaller side supports, and fewer on large data, where they cost most."""
    affordable = min(
        540 * (70_000 / (shape.users + shape.items)) ** (1 / 2),
        540 * (800_000 / shape.entries) ** (1 / 3),
    )
    shorter = min(shape.users, shape.items)
    supported = max(shorter / 5, min(shorter, shape.entries / 400, 256))
    wanted = min(supported, affordable, 1024)
    return 64 * max(1 + (affordable < 128), round(wanted / 64))


def _sampled_columns(shape: Shape, dimensions: int) -> int:
    """More on sparse data, where few empty cells score highly and a small sample misses them."""
    affordable = 2.2e11 / ((shape.users + shape.items) * dimensions)
    wanted = min(4 / shape.density, min(shape.users, shape.items) / 5, affordable, 8192)
    return 1024 * max(1, int(wanted / 1024))


def _default(shape: Shape, dimensions: int, likelihood: str | None) -> dict[str, Any]:
    """docs/accuracy.md says how these were chosen, and what each is worth."""
    shorter, size = min(shape.users, shape.items), math.sqrt(shape.users * shape.items)
    richness = _within(shape.entries / size / 20, 0.12, 6)  # 1 at 20 entries a row
    breadth = _within(size / 4000, 0.25, 8)  # 1 at 4,000 users and as many items

    def law(typical: float, by_richness: float, by_breadth: float) -> float:
        return typical * richness**by_richness * breadth**by_breadth

    base = -4.4 - 0.55 * math.log(size / 4000)
    scale = min(law(4.25, 0.37, 0.25), 9) / dimensions
    weight = law(3, 0, -0.29) * math.exp(base) / shape.density
    degree_bias = 0.42 - 0.07 * math.log(richness)
    if likelihood == "gaussian":  # its mean runs from 0 to 1, where a logit runs over several units
        base, degree_bias, scale, weight = 0, 0, scale / 8, 1 + 0.06 / shape.density
    elif likelihood == "multinomial":  # the softmax sets the balance of entries and zeros
        weight = 1
    return {
        "dimensions": dimensions,
        "hidden": (dimensions,),
        "activation": "linear",
        "user_posterior": "tied",
        "item_posterior": "tied",
        "dropout": 0,
        "warm_rounds": 2,
        "residual_decay": law(0.044, 0.19, -0.19),
        "whitening": 0.7,
        "whitening_ridge": law(0.91, 0.39, -0.58),
        "column_power": min(0.06 + math.log(law(1, 0.08, 0.09)), 0.25),
        "degree_power": 0.42,
        "norm_power": _within(law(0.32, -0.67, 0.2), 0.15, 0.9),
        "user_prior": "auto",
        "item_prior": "auto",
        "feature_weight": 0.6,
        "features": "svd",
        "feature_dimensions": dimensions,
        "likelihood": "bernoulli",
        "decoder_units": 0,
        "echo_removal": 0.85,
        "positive_weight": weight,
        "kl_weight": 0.57 * scale * weight,
        "frozen_noise": 0,
        "logit_scale": scale,
        "degree_bias": degree_bias,
        "base_logit": base,
        "epochs": 10 if shape.entries < 10_000_000 else 8,
        "batch_size": min(_MOST_ROWS, max(1, shorter // 8)),
        "learning_rate": 0.01,
        "table_learning_rate": law(0.066, -0.36, 0.22),
        "cooldown": 1,
        "final_rate": 0.6,
        "table_optimizer": "rows",
        "sampled_columns": _sampled_columns(shape, dimensions),
        "ract_metric": "ndcg",
        "ract_k": 100,
        "ract_epochs": 4,
        # Long histories need less hiding to give a target, and lose more by it.
        "ract_hidden": _within(1.5 * (shape.users / shape.entries) ** 0.5, 0.2, 0.5),
        "ract_term": "tempered",
        "ract_kl": 0.015,
        "ract_rate": 0.1,
        "ract_table_rate": 0.1,
        "critic_epochs": 10,
        "critic_inputs": "all",
        "holdout": 0.05,
        "final_epochs": 1,
        "calibrate": True,
        "patience": 3,
        "validation_k": 50,
    }


def _within(value: float, low: float, high: float) -> float:
    return min(max(value, low), high)


def resolve(settings: Settings, shape: Shape) -> Settings:
    """`settings` with every open choice made."""
    values = _default(shape, settings.dimensions or _dimensions(shape), settings.likelihood)
    if settings.decoder_units:
        values["calibrate"] = False
    tied = settings.preset == "default" and not (settings.user_posterior or settings.item_posterior)
    if tied and (settings.hidden or settings.activation):
        raise SettingsError(
            "The settings hidden and activation shape a perceptron, and the default encoder is "
            "linear. Use --preset paper, or set dimensions."
        )
    if settings.preset == "paper":
        values |= _paper(settings.learning_rate or 0.001)
        values["holdout"] *= settings.ract  # only RaCT needs validation
    return Settings(**values | settings.as_dict())
