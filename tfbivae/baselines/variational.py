"""The models that are settings of `tfbivae.fit`: BiVAE itself, Gauss-PF and the one-sided VAEs."""

from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

from tfbivae import api
from tfbivae.baselines.climbing import Range
from tfbivae.baselines.searching import Method, Stages, Task
from tfbivae.config import Settings
from tfbivae.models.bivae import BiVAE
from tfbivae.training.loop import Loop

_STAGE = 20
_RATES = (1e-4, 3e-4, 0.001, 0.003, 0.01, 0.03, 0.1, 0.3)
_RANGES = {
    "learning_rate": Range(_RATES, 0.001),
    "kl_weight": Range((0.03, 0.1, 0.3, 1.0, 3.0), 1.0),
    "dropout": Range((0.0, 0.25, 0.5, 0.75), 0.0),
}


def untuned(**options: Any) -> Method:
    """One call of `tfbivae.fit` with these keywords, which picks its own best epoch."""

    def prepare(task: Task) -> Callable[..., Stages]:
        def train() -> Stages:
            keywords: dict[str, Any] = {"seed": task.seed, "verbose": False} | options
            model = api.fit(task.train, task.validation, **keywords)
            yield model.record.get("best_epoch", 0), model

        return train

    return Method(prepare)


def searched(
    ranges: Mapping[str, Range], make_loop: Callable[[BiVAE], Loop] = Loop, **options: Any
) -> Method:
    """The paper preset with these keywords of `tfbivae.fit`, compiled once for the whole search."""

    def prepare(task: Task) -> Callable[..., Stages]:
        given: dict[str, Any] = {"preset": "paper", "seed": task.seed} | options
        job = cache(lambda: api.prepare(task.train, **given))
        loop: Loop | None = None

        def train(**values: float) -> Stages:
            nonlocal loop
            if "learning_rate" in values and "table_learning_rate" not in given:
                values.setdefault("table_learning_rate", values["learning_rate"])
            settings: Settings = job().settings.with_changes(**values)
            if loop and loop.model.can_reset(settings):
                loop.model.reset(settings)
            else:
                loop = make_loop(job().build(settings))
            for epochs in [*range(_STAGE, settings.epochs, _STAGE), settings.epochs]:
                loop.run(epochs)
                yield epochs, api.to_recommender(loop.model)

        return train

    return Method(prepare, {name: one for name, one in ranges.items() if name not in options})


def paper_bivae(**options: Any) -> Method:
    """BiVAE as published."""
    return searched(_RANGES, **options)


def gauss_pf(**options: Any) -> Method:
    """Free Gaussian posteriors in place of encoders (Truong et al. 2021, section 3.3)."""
    ranges = {"learning_rate": Range(_RATES, 0.01), "kl_weight": _RANGES["kl_weight"]}
    return searched(ranges, user_posterior="free", item_posterior="free", **options)


def vae(likelihood: str, **options: Any) -> Method:
    """A VAE of users with a linear decoder (Liang et al. 2018)."""
    # Columns are never sampled: that path sends no gradient to the items.
    one_sided = {"item_posterior": "point", "frozen_noise": 0, "sampled_columns": 0}
    return searched(_RANGES, users_only, likelihood=likelihood, **one_sided, **options)


def users_only(model: BiVAE) -> Loop:
    """The users' block alone. It also learns the items' vectors and biases, as its decoder."""
    block = model.blocks[1]
    block.dense_weights += [model.items.means, model.items.bias]
    with model.distribute_strategy.scope():
        block.compile(model.optimizer)
    return Loop(model, [block])


BIVAE = untuned()
BIVAE_PAPER = paper_bivae()
GAUSS_PF = gauss_pf()
VAE_MULT = vae("multinomial")
VAE_POISS = vae("poisson")
VAE_BERN = vae("bernoulli")
