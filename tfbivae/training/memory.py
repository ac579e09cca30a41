"""How much memory a run will take, known before it starts."""

from tfbivae.config import Settings
from tfbivae.data.limits import memory_limit
from tfbivae.errors import SettingsError
from tfbivae.models.presets import Shape

# Set a little above the peaks of benchmarks/scaling.py, which docs/scaling.md lists.
_LIBRARIES = 1.4e9
_PER_ENTRY = 60  # the matrix, its copies while batches are dealt, and four chunked layouts
_TABLE_COPIES = 5  # weights, their anchor or Adam's moments, the best epoch's, and a temporary
_VECTOR_COPIES = 4  # the means, the best epoch's, and two temporaries


def estimate(settings: Settings, shape: Shape) -> dict[str, float]:
    """Bytes at the peak of training, keyed by what would lower each part."""
    rows, longest = shape.users + shape.items, max(shape.users, shape.items)
    batch = min(settings.batch_size, longest)
    exact = settings.likelihood == "multinomial" or not settings.sampled_columns
    columns = longest if exact else min(2 * settings.sampled_columns, longest)
    entries = min(shape.entries, batch * shape.entries / min(shape.users, shape.items))
    step = 3 * batch * columns * max(1, settings.decoder_units) + 2 * entries * settings.dimensions
    # Other encoders than the tied one also keep tables of deviations and of samples.
    copies = _VECTOR_COPIES * (1 if settings.user_posterior == "tied" else 2)
    per_row = _TABLE_COPIES * settings.hidden[0] + copies * settings.dimensions
    return {
        "the number of interactions, with --min-user-count or a shorter period": _LIBRARIES
        + _PER_ENTRY * shape.entries,
        "the settings dimensions and hidden": 4 * rows * per_row,
        "the settings batch_size and sampled_columns": 4 * step,
    }


def check_memory(settings: Settings, shape: Shape) -> float:
    """The estimate in bytes, or an error if this machine does not have that much."""
    parts, available = estimate(settings, shape), memory_limit()
    if (needed := sum(parts.values())) > available:
        raise SettingsError(
            f"Training would need about {needed / 1e9:.1f} GB, and the limit here is "
            f"{available / 1e9:.1f} GB. Lower {max(parts, key=parts.__getitem__)}."
        )
    return needed
