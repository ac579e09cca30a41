"""The settings of a model and of its training."""

import difflib
import json
import math
import numbers
import tomllib
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any, Self

from tfbivae.errors import SettingsError

_TINY = 1e-12


def _setting(low: float = 0, high: float = math.inf, choices: tuple[str, ...] = ()) -> Any:
    """A field that is None until a preset fills it in, and the values that it may take."""
    return field(default=None, metadata={"low": low, "high": high, "choices": choices})


_PRIORS = ("auto", "gaussian", "cap", "hprior", "mixture", "vamp")
_POSTERIORS = ("tied", "perceptron", "free", "point")


@dataclass(frozen=True, kw_only=True)
class Settings:
    """Every choice that shapes a model; docs/settings.md describes each.

    A setting left as None is chosen by the preset from the shape of the data.
    """

    preset: str = field(default="default", metadata={"choices": ("default", "paper")})
    seed: int = field(default=0, metadata={"low": 0, "high": 2**31 - 1})
    repeats: bool = False
    ract: bool = False

    # Encoders
    dimensions: int = _setting(1, 4096)
    hidden: tuple[int, ...] = _setting(1, 8192)
    activation: str = _setting(choices=("linear", "tanh", "relu"))
    user_posterior: str = _setting(choices=_POSTERIORS)
    item_posterior: str = _setting(choices=_POSTERIORS)
    dropout: float = _setting(0, 0.95)
    warm_rounds: int = _setting(0, 100)
    residual_decay: float = _setting(0, 1)
    whitening: float = _setting(0, 2)
    whitening_ridge: float = _setting(_TINY)
    column_power: float = _setting(-1, 1)
    degree_power: float = _setting(0, 1.5)
    norm_power: float = _setting(0, 1)

    # Priors and side information
    user_prior: str = _setting(choices=_PRIORS)
    item_prior: str = _setting(choices=_PRIORS)
    feature_weight: float = _setting()
    features: str = _setting(choices=("svd", "vae"))
    feature_dimensions: int = _setting(1, 4096)

    # Objective
    likelihood: str = _setting(choices=("bernoulli", "poisson", "gaussian", "gamma", "multinomial"))
    decoder_units: int = _setting(0, 1024)
    echo_removal: float = _setting(0, 2)
    positive_weight: float = _setting(_TINY)
    kl_weight: float = _setting()
    frozen_noise: float = _setting(0, 1)
    logit_scale: float = _setting(_TINY)
    degree_bias: float = _setting()
    base_logit: float = _setting(-math.inf)

    # Optimisation
    epochs: int = _setting(0, 1_000_000)
    batch_size: int = _setting(1, 1 << 20)
    learning_rate: float = _setting(_TINY)
    table_learning_rate: float = _setting(_TINY)
    cooldown: float = _setting(_TINY, 1)
    final_rate: float = _setting(0, 1)
    table_optimizer: str = _setting(choices=("auto", "dense", "rows"))
    sampled_columns: int = _setting()

    # Ranking-critical training
    ract_metric: str = _setting(choices=("ndcg", "recall"))
    ract_k: int = _setting(1)
    ract_epochs: int = _setting(1)
    ract_hidden: float = _setting(0.01, 0.9)
    ract_term: str = _setting(choices=("tempered", "plain"))
    ract_kl: float = _setting()
    ract_rate: float = _setting(_TINY)
    ract_table_rate: float = _setting(_TINY)
    critic_epochs: int = _setting(1)
    critic_inputs: str = _setting(choices=("all", "no-seen", "no-held-out", "counts", "control"))

    # Validation
    holdout: float = _setting(0, 0.5)
    final_epochs: int = _setting()
    calibrate: bool = _setting()
    patience: int = _setting(1)
    validation_k: int = _setting(1)

    def __post_init__(self) -> None:
        for spec in fields(self):
            value = getattr(self, spec.name)
            if value is not None or spec.default is not None:
                object.__setattr__(self, spec.name, _checked(spec, value))

    @classmethod
    def from_mapping(cls, values: Mapping[str, Any]) -> Self:
        """Settings from names and values, which may be text as typed on a command line."""
        names = [spec.name for spec in fields(cls)]
        for name in values:
            if name not in names:
                nearest = difflib.get_close_matches(str(name), names, 1, cutoff=0)[0]
                raise SettingsError(f"There is no setting {name!r}. Did you mean {nearest!r}?")
        return cls(**values)

    def as_dict(self) -> dict[str, Any]:
        """The settings that have a value, ready for JSON."""
        return {name: value for name, value in asdict(self).items() if value is not None}

    def with_changes(self, **changes: Any) -> Self:
        """A validated copy in which some settings differ."""
        return self.from_mapping(self.as_dict() | changes)


CONTINUOUS = tuple(spec.name for spec in fields(Settings) if spec.type is float)
"""The settings that a compiled model reads from a variable, so that changing them is free."""


def read_settings(path: str | Path) -> dict[str, Any]:
    """The names and values in a JSON or TOML file."""
    path = Path(path)
    try:
        text = path.read_text(encoding="utf-8-sig")
        values = tomllib.loads(text) if path.suffix == ".toml" else json.loads(text)
    except (OSError, ValueError) as error:
        raise SettingsError(f"{path}: cannot read settings from JSON or TOML: {error}") from None
    if not isinstance(values, dict):
        raise SettingsError(f'{path}: expected names and values, such as {{"epochs": 20}}.')
    return values


def _checked(spec: Any, value: Any) -> Any:
    def refuse(expected: str) -> SettingsError:
        return SettingsError(f"Setting {spec.name!r} must be {expected}, not {value!r}.")

    if spec.type is str:
        if value not in spec.metadata["choices"]:
            raise refuse("one of " + ", ".join(spec.metadata["choices"]))
        return value
    if spec.type is bool:
        if str(value).lower() not in ("true", "false"):
            raise refuse("true or false")
        return str(value).lower() == "true"

    low, high = spec.metadata["low"], spec.metadata["high"]
    kind = float if spec.type is float else int
    expected = "a number" if kind is float else "a whole number"
    if low > -math.inf:
        expected += " above 0" if low == _TINY else f" of at least {low}"
    if high < math.inf:
        expected += f" and at most {high}"

    def number(part: Any) -> Any:
        try:
            parsed = float(part)
        except (TypeError, ValueError):
            raise refuse(expected) from None
        if not (math.isfinite(parsed) and low <= parsed <= high and kind(parsed) == parsed):
            raise refuse(expected)
        return kind(parsed)

    if spec.type in (int, float):
        return number(value)
    parts = value.strip("[]()").replace(",", " ").split() if isinstance(value, str) else value
    if not parts:
        raise refuse("one or more whole numbers, such as 64,32")
    return tuple(map(number, [parts] if isinstance(parts, numbers.Number) else parts))
