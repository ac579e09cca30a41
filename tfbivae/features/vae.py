"""Features by the paper's VAE (section 4.3): a BiVAE whose columns have no posterior spread."""

import numpy as np
import pandas as pd
from scipy import sparse

from tfbivae.config import Settings
from tfbivae.data.interactions import Interactions
from tfbivae.features.svd import described
from tfbivae.models.bivae import BiVAE
from tfbivae.training.loop import Loop

_EPOCHS = 100


def encode(block: sparse.csr_array, settings: Settings) -> np.ndarray:
    """Each row's posterior mean, [rows, feature_dimensions]; zero for an empty row."""
    rows = described(block)
    matrix = block[rows]
    own = Settings(
        preset="paper",
        seed=settings.seed,
        hidden=(100,),
        dimensions=settings.feature_dimensions,
        item_posterior="point",
        epochs=_EPOCHS,
        # The decoder's bias. Without it, the latents spend themselves on how common each cell is.
        base_logit=np.log(matrix.nnz / matrix.shape[0] / matrix.shape[1]),
        degree_bias=1,
    )
    model = BiVAE(Interactions(*map(pd.RangeIndex, matrix.shape), matrix), own)
    Loop(model).run(_EPOCHS)
    means = np.zeros((len(rows), settings.feature_dimensions), np.float32)
    means[rows] = model.users.means.numpy()
    return means
