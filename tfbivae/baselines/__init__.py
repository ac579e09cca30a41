"""Models to measure BiVAE against, by name. Each is a `Scorer`, and each gets the same search."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from tfbivae.errors import InputError

if TYPE_CHECKING:
    from tfbivae.baselines.searching import Method
    from tfbivae.evaluation import Scorer

# Each name's module, loaded on first use: only `variational` and `neumf` need TensorFlow.
_HOMES = {
    "bivae": "variational",
    "bivae-paper": "variational",
    "popularity": "popular",
    "ease": "ease",
    "als": "als",
    "hpf": "hpf",
    "gauss-pf": "variational",
    "neumf": "neumf",
    "vae-mult": "variational",
    "vae-poiss": "variational",
    "vae-bern": "variational",
}
NAMES = tuple(_HOMES)
DEFAULT_MODELS = ("bivae", "popularity", "ease", "als")
DEFAULT_TRIALS = 40


def canonical(name: str) -> str:
    """The entry of NAMES that `name` spells, in any letter case."""
    if (spelt := str(name).lower().replace("_", "-")) not in NAMES:
        raise InputError(f"There is no model {name!r}. Choose from {', '.join(NAMES)}.")
    return spelt


def method(name: str) -> "Method":
    """How to train the model of this name, and the ranges to search."""
    name = canonical(name)
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name.upper().replace("-", "_"))


def fit(
    name: str,
    data: Any,
    validation: Any,
    *,
    trials: int | None = DEFAULT_TRIALS,
    seed: int = 0,
    **settings: float,
) -> "Scorer":
    """Train a model by name. Its epochs, and the settings not given, are chosen on `validation`."""
    from tfbivae.baselines.searching import Task, search
    from tfbivae.data.reading import read_interactions, read_like

    data = read_interactions(data).compact()
    data.check_trainable()
    task = Task(data, read_like(validation, data.options), seed=seed)
    chosen = method(name).fixing(**settings)
    return search(chosen.prepare(task), chosen.ranges, task, trials).model
