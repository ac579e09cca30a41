"""Which latent dimensions a model uses (Truong et al. 2021, section 4.4)."""

from collections.abc import Mapping, Sequence

ACTIVE = 1e-3
"""A dimension is active when the variance of its posterior mean across rows exceeds this."""


def active_units(unit_variance: Mapping[str, Sequence[float]]) -> dict[str, int]:
    """Each side's number of active dimensions, from a model's `record["unit_variance"]`."""
    return {side: sum(v > ACTIVE for v in values) for side, values in unit_variance.items()}
