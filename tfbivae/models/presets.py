"""The presets: what each setting is when the caller leaves it open."""

import math
from typing import Any, NamedTuple

from tfbivae.config import Settings
from tfbivae.data.interactions import Interactions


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
        "kl_degree_power": 0,
        "frozen_noise": 1,
        "logit_scale": 1,
        "degree_bias": 0,
        "base_logit": 0,
        "epochs": 500,
        "batch_size": 128,
        "learning_rate": rate,
        "table_learning_rate": rate,
        # The one departure: at a constant rate, the last epoch is wherever the noise left it.
        "cooldown": 0.25,
        "final_rate": 0.05,
        "table_optimizer": "auto",
        "sampled_columns": 1024,
        "final_epochs": 10,
        "patience": 100,
        "validation_k": 50,
    }


def _default(shape: Shape) -> dict[str, Any]:
    dimensions, weight = 256, 1 / (25 * shape.density)
    scale = 4.5 / dimensions
    return {
        "dimensions": dimensions,
        "hidden": (dimensions,),
        "activation": "linear",
        "user_posterior": "tied",
        "item_posterior": "tied",
        "dropout": 0.2,
        "warm_rounds": 3,
        "residual_decay": 0.06,
        "whitening": 0.65,
        "whitening_ridge": 0.1,
        "degree_power": 0.5,
        "norm_power": 0.35,
        "user_prior": "auto",
        "item_prior": "auto",
        "features": "svd",
        "feature_dimensions": dimensions,
        "likelihood": "bernoulli",
        "decoder_units": 0,
        "positive_weight": weight,
        "kl_weight": 0.7 * scale * weight,
        "kl_degree_power": 0.3,
        "frozen_noise": 0,
        "logit_scale": scale,
        "degree_bias": 0.35,
        "base_logit": -math.log(25),
        "epochs": 8,
        "batch_size": min(2048, max(1, min(shape.users, shape.items) // 8)),
        "learning_rate": 0.01,
        "table_learning_rate": 0.04,
        "cooldown": 1,
        "final_rate": 1,
        "table_optimizer": "rows",
        "sampled_columns": 2048,
        "ract_metric": "ndcg",
        "ract_k": 100,
        "ract_epochs": 50,
        "ract_rate": 1,
        "critic_epochs": 10,
        "critic_inputs": "all",
        "holdout": 0.05,
        "final_epochs": 2,
        "patience": 4,
        "validation_k": 50,
    }


def resolve(settings: Settings, shape: Shape) -> Settings:
    """`settings` with every open choice made."""
    values = _default(shape)
    if settings.preset == "paper":
        values |= _paper(settings.learning_rate or 0.001)
        values["holdout"] *= settings.ract  # only RaCT needs validation
    return Settings(**values | settings.as_dict())
