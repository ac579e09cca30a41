"""Weighted matrix factorisation (Hu et al. 2008), by the ALS of the package `implicit`."""

from collections.abc import Callable

import numpy as np
from scipy import sparse
from threadpoolctl import threadpool_limits

from tfbivae.baselines.climbing import Range
from tfbivae.baselines.searching import Factors, Method, Stages, Task
from tfbivae.errors import DivergedError, InputError

_ITERATIONS = 12


def _prepare(task: Task) -> Callable[..., Stages]:
    try:
        from implicit.cpu.als import AlternatingLeastSquares
        from implicit.recommender_base import ModelFitError
    except ImportError:
        raise InputError("ALS needs the package implicit. Run `pip install implicit`.") from None

    confidence = sparse.csr_matrix(task.train.matrix, copy=True)
    confidence.data = np.log2(1 + confidence.data)  # 1 for a 1; a count weighs as it does in BiVAE

    def train(dimensions: int, alpha: float, penalty: float) -> Stages:
        with threadpool_limits(1, "blas"):  # it has threads of its own, and BLAS's would compete
            model = AlternatingLeastSquares(
                dimensions, penalty, alpha, iterations=_ITERATIONS, random_state=task.seed
            )
            try:
                model.fit(confidence, show_progress=False)
            except ModelFitError as error:
                raise DivergedError(f"ALS diverged: {error}") from None
        yield _ITERATIONS, Factors(task.train, model.user_factors, model.item_factors)

    return train


ALS = Method(
    _prepare,
    {
        "dimensions": Range((8, 16, 32, 64, 128, 256), 128),
        "alpha": Range.geometric(1, 4096, 8),
        "penalty": Range.geometric(0.1, 4096, 32),
    },
)
