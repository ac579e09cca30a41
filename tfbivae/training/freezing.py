"""What training leaves behind, as plain arrays."""

import numpy as np

from tfbivae.evaluation.vectors import Decoded, Vectors
from tfbivae.models.bivae import BiVAE
from tfbivae.models.calibration import Calibration
from tfbivae.models.encoders import Tied
from tfbivae.models.fold_in import FoldIn
from tfbivae.models.priors import LeadingPrior
from tfbivae.models.side import Side
from tfbivae.training.short_histories import with_doubt, with_popular_shift


def vectors(model: BiVAE) -> tuple[Vectors, Vectors]:
    """The posteriors of users and of items."""
    return _posterior(model, model.users, 1), item_vectors(model)


def item_vectors(model: BiVAE) -> Vectors:
    """The items as they are scored."""
    return Calibration(uncalibrated_items(model), model.seen)(model.calibration.numpy())


def uncalibrated_items(model: BiVAE) -> Vectors:
    """The items' posteriors, which carry the scale of the logits."""
    return _posterior(model, model.items, model.settings.logit_scale)


def _posterior(model: BiVAE, side: Side, scale: float) -> Vectors:
    means, observed = side.means.numpy(), side.degrees.numpy() > 0
    means *= scale
    if isinstance(side.prior, LeadingPrior) and not observed.all():
        means[~observed] = side.prior.placed(means, observed)
    fields = means, side.bias.numpy(), scale * side.scales.numpy()
    if not model.decoder:
        return Vectors(*fields)
    number = int(side is model.users)
    kernels, bias, readout = (weight.numpy() for weight in model.decoder.weights)
    query_kernel = kernels[1 - number] * (scale / model.settings.logit_scale)
    hidden = side.means.numpy() @ kernels[number] + bias
    return Decoded(*fields, hidden, query_kernel, readout)


def fold_in(model: BiVAE, items: Vectors) -> FoldIn | None:
    """The user encoder, exactly as it produced the users' means; None if they are free."""
    encoder = model.users.encoder
    if not encoder.amortised:
        return None
    frozen = FoldIn(model.users.table.values.numpy(), *encoder.frozen())
    guard = with_doubt if isinstance(encoder, Tied) else with_popular_shift
    return guard(frozen, items, model.seen)


def unit_variance(model: BiVAE) -> dict[str, list[float]]:
    """Each dimension's variance across rows of its posterior mean (section 4.4.1)."""
    return {
        side.name: np.var(side.means.numpy(), 0).tolist() for side in (model.users, model.items)
    }
