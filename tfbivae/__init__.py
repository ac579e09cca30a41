"""Bilateral VAE recommendations, from a log of interactions to a served model."""

from importlib import import_module
from typing import Any

# Names load on first use: importing TensorFlow takes seconds, and most calls never need it.
_HOMES = {
    "Settings": "config",
    "Interactions": "data.interactions",
    "read_interactions": "data.reading",
    "write_interactions": "data.writing",
    "random_split": "data.splits",
    "time_split": "data.splits",
    "leave_last_out": "data.splits",
    "user_split": "data.splits",
    "evaluate": "evaluation",
    "BiVAE": "models.bivae",
    "Recommender": "recommender",
    "load": "recommender",
    "ListOptions": "recommender",
    "Report": "evaluation",
    "Client": "export.client",
    "Server": "export.server",
    "Encoder": "models.encoders",
    "Likelihood": "models.likelihoods",
    "Prior": "models.priors",
    "write_lists": "recommender.output",
    "HyperModel": "tuning",
    "tune": "tuning",
    "compare": "comparison",
    "diagnose": "report",
    "fit": "api",
    "update": "updating",
    "to_recommender": "api",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'tfbivae' has no attribute {name!r}")
    return getattr(import_module(f"tfbivae.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
