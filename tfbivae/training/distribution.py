"""Choosing a tf.distribute strategy, and what workers must agree on."""

import functools
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import tensorflow as tf

from tfbivae.config import Settings
from tfbivae.errors import InputError, TfbivaeError
from tfbivae.models.presets import Shape

# The operations of a step that keeps one GPU busy for about a millisecond. A smaller step is
# mostly kernel launches, which more GPUs do not shorten, and could not pay for an all-reduce.
_LARGE_STEP = 5e10


def choose_strategy(
    devices: int | Sequence[str] | None, settings: Settings, shape: Shape
) -> tf.distribute.Strategy:
    """Several hosts if `TF_CONFIG` names them; else `devices`; else as many GPUs as pay."""
    if os.environ.get("TF_CONFIG"):
        return _cluster()
    if devices is None:
        columns = min(settings.sampled_columns or shape.items, shape.items)
        large = 4 * settings.batch_size * columns * settings.dimensions >= _LARGE_STEP
        devices = max(1, len(tf.config.list_physical_devices("GPU")) * large)
    if devices == 1:
        return tf.distribute.get_strategy()  # TensorFlow uses a GPU by itself
    names = _first_devices(devices) if isinstance(devices, int) else [d.upper() for d in devices]
    known = [d.name.removeprefix("/device:") for d in tf.config.list_logical_devices()]
    if not names or len(set(names)) < len(names) or not set(names) <= set(known):
        raise InputError(f"--devices {devices}: choose a count, or some of {', '.join(known)}.")
    return tf.distribute.MirroredStrategy(names)


def is_chief(strategy: tf.distribute.Strategy | None = None) -> bool:
    """Whether this process is the one that writes files."""
    strategy = strategy or (_cluster() if os.environ.get("TF_CONFIG") else None)
    return not _has_workers(strategy) or strategy.extended.should_checkpoint  # type: ignore[union-attr]


def mean_over_workers(strategy: tf.distribute.Strategy, value: float) -> float:
    """The same number on every worker. All of them must call this."""
    if not _has_workers(strategy):
        return value
    with reporting_lost_workers(strategy):
        parts = strategy.run(lambda: tf.constant(value, tf.float64))
        return float(strategy.reduce("MEAN", parts, None))


@contextmanager
def reporting_lost_workers(strategy: tf.distribute.Strategy) -> Iterator[None]:
    """Turns the failure of an exchange between workers into one error."""
    try:
        yield
    except (tf.errors.UnavailableError, tf.errors.AbortedError, tf.errors.CancelledError) as error:
        if not _has_workers(strategy):
            raise
        raise TfbivaeError(
            "Another worker stopped, or cannot be reached. Restart every worker with --resume."
        ) from error


def _has_workers(strategy: tf.distribute.Strategy | None) -> bool:
    return isinstance(strategy, tf.distribute.MultiWorkerMirroredStrategy)


@functools.cache  # a process can join a cluster only once
def _cluster() -> tf.distribute.Strategy:
    try:
        resolver = tf.distribute.cluster_resolver.TFConfigClusterResolver()
        if not resolver.cluster_spec().as_dict():  # each host would train, and write, on its own
            raise ValueError("it names no cluster")
        return tf.distribute.MultiWorkerMirroredStrategy(resolver)
    except (ValueError, TypeError, AttributeError) as error:
        raise InputError(f"TF_CONFIG: {error}. Correct it, or unset it to use one host.") from None


def _first_devices(count: int) -> list[str]:
    """That many GPUs; without any, the CPU split into that many logical devices."""
    if tf.config.list_physical_devices("GPU"):
        return [f"GPU:{number}" for number in range(count)]
    if 1 < count <= 64:
        parts = [tf.config.LogicalDeviceConfiguration()] * count
        try:
            tf.config.set_logical_device_configuration(
                tf.config.list_physical_devices("CPU")[0], parts
            )
        except RuntimeError:
            raise InputError(
                f"devices={count}: the CPU can be split only before TensorFlow has run anything. "
                "Start a new process."
            ) from None
    return [f"CPU:{number}" for number in range(min(count, 65))]
