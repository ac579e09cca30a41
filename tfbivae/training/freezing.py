"""What training leaves behind, as plain arrays."""

from dataclasses import replace

import numpy as np

from tfbivae.evaluation.vectors import Decoded, Vectors
from tfbivae.models.bivae import BiVAE
from tfbivae.models.encoders import Tied
from tfbivae.models.fold_in import FoldIn
from tfbivae.models.priors import LeadingPrior
from tfbivae.models.side import Side, log_relative


def vectors(model: BiVAE) -> tuple[Vectors, Vectors]:
    """The posteriors of users and of items."""
    return _posterior(model, model.users, 1), item_vectors(model)


def item_vectors(model: BiVAE) -> Vectors:
    """The items as they are scored: they carry the scale of the logits, and the calibration."""
    items = _posterior(model, model.items, model.settings.logit_scale)
    return model.calibration.apply(items, log_relative(model.seen.item_degrees()))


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
    if isinstance(encoder, Tied):  # with a short history, its scores tend to the popularity bias
        return frozen
    # Other encoders lose to popularity below about ten items. They get a shift that moves an empty
    # history onto the vector whose scores best fit log popularity, above all for popular items.
    counts = model.seen.item_degrees()[:, None].astype(np.float64)
    target = np.log(np.maximum(counts, 1)) - items.bias[:, None]
    popular = np.linalg.lstsq(np.c_[items.values, np.ones_like(counts)] * counts, target * counts)[
        0
    ]
    empty = frozen.head(np.zeros((1, encoder.width), np.float32), np.zeros(1, np.float32))[0][0]
    shift = (popular[:-1, 0] - empty).astype(np.float32)
    return replace(frozen, weights={**frozen.weights, "popular_shift": shift})


def unit_variance(model: BiVAE) -> dict[str, list[float]]:
    """Each dimension's variance across rows of its posterior mean (section 4.4.1)."""
    return {
        side.name: np.var(side.means.numpy(), 0).tolist() for side in (model.users, model.items)
    }
