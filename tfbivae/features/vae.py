"""Features by the paper's VAE (section 4.3): a BiVAE whose columns have no posterior spread."""

import numpy as np
import pandas as pd
from scipy import sparse

from tfbivae.config import Settings
from tfbivae.data.interactions import Interactions
from tfbivae.features.svd import Block, described, project
from tfbivae.models.bivae import BiVAE
from tfbivae.training.loop import Loop

_EPOCHS = 100
# Adam moves each weight of CAP's T by about the same step, so a feature's size sets how fast its
# effect is learned. At full speed the ELBO shrinks T until the units that it feeds collapse.
_CAP_SIZE = 0.02


def features(blocks: list[Block], settings: Settings, fixed: bool) -> np.ndarray:
    """One side's centred features, for CAP or `fixed` as the prior's mean. Sources weigh alike."""
    parts = [_standard(encode(b, settings) if sparse.issparse(b) else b) for b in blocks]
    joined = np.hstack([part / part.shape[1] ** 0.5 for part in parts])
    joined = _standard(project(joined, settings.feature_dimensions, settings.seed))
    # The default preset's CAP takes rows of length 1.
    size = _CAP_SIZE if settings.preset == "paper" else joined.shape[1] ** -0.5
    return joined if fixed else size * joined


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
    ids, columns = map(pd.RangeIndex, matrix.shape)
    model = BiVAE(Interactions(ids, columns, matrix), own)
    Loop(model).run(_EPOCHS)
    means = np.zeros((len(rows), settings.feature_dimensions), np.float32)
    means[rows] = model.users.means.numpy()
    return means


def _standard(table: np.ndarray) -> np.ndarray:
    """Mean 0 and root mean square 1 over the rows that are not zero. The others stay so."""
    rows = described(table)
    if not np.ptp(table[rows], axis=0).any():  # all that it says is which rows it describes
        return rows[:, None].astype(np.float32)
    centred = (table - table[rows].mean(0)) * rows[:, None]
    return centred / centred[rows].std()
