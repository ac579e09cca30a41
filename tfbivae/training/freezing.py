"""What training leaves behind, as plain arrays."""

import numpy as np

from tfbivae.evaluation.vectors import Vectors
from tfbivae.models.bivae import BiVAE
from tfbivae.models.fold_in import FoldIn
from tfbivae.models.side import Side


def vectors(model: BiVAE) -> tuple[Vectors, Vectors]:
    """The posteriors of users and of items. The items' carry the scale of the logits."""

    def of(side: Side, scale: float) -> Vectors:
        return Vectors(scale * side.means.numpy(), side.bias.numpy(), scale * side.scales.numpy())

    return of(model.users, 1), of(model.items, model.settings.logit_scale)


def fold_in(model: BiVAE) -> FoldIn | None:
    """The user encoder, exactly as it produced the users' means; None if they are free."""
    users = model.users
    return (
        FoldIn(users.table.values.numpy(), *users.encoder.frozen())
        if users.table.amortised
        else None
    )


def unit_variance(model: BiVAE) -> dict[str, list[float]]:
    """Each dimension's variance across rows of its posterior mean (section 4.4.1)."""
    return {
        side.name: np.var(side.means.numpy(), 0).tolist() for side in (model.users, model.items)
    }
