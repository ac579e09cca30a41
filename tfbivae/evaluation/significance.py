"""How far a mean over users can be trusted."""

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy import special


def margin(values: ArrayLike) -> float:
    """Half the width of Student's 95% confidence interval for the mean; NaN below two values."""
    values = np.asarray(values, np.float64)
    return float(special.stdtrit(len(values) - 1, 0.975) * _standard_error(values))


def paired_t_test(first: ArrayLike, second: ArrayLike) -> float:
    """The two-tailed p-value for equal means, from the same users in the same order."""
    differences = np.subtract(first, second, dtype=np.float64)
    if not differences.any():
        return 1.0
    with np.errstate(divide="ignore"):
        statistic = np.abs(differences.mean()) / _standard_error(differences)
    return float(2 * special.stdtr(len(differences) - 1, -statistic))


def _standard_error(values: np.ndarray) -> float:
    return values.std(ddof=1) / math.sqrt(len(values)) if len(values) > 1 else math.nan
