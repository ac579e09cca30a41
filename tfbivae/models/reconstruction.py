"""The likelihood of a batch of rows, without a dense target."""

from typing import TYPE_CHECKING

import tensorflow as tf

from tfbivae.models.likelihoods import Likelihood
from tfbivae.models.side import Side
from tfbivae.models.sparse import Rows

if TYPE_CHECKING:
    from tfbivae.models.bivae import BiVAE


def log_likelihood(
    model: "BiVAE",
    side: Side,
    sample: tf.Tensor,
    rows: Rows,
    key: tf.Tensor,
    emphasis: tf.Tensor | float = 1.0,
    likelihood: Likelihood | None = None,
) -> tf.Tensor:
    """Each row's log p(r | sample, other side), shape [rows] (Truong et al. 2021, eq. 12).

    Each cell counts by the `weight` of its column, and each entry by its `emphasis` as well.
    """
    likelihood, knobs = likelihood or model.likelihood, model.knobs
    other, number = (model.items, 1) if side is model.users else (model.users, 0)
    owner, index, value = rows.entries
    latents = sample * knobs.logit_scale
    offsets = tf.gather(side.bias, rows.ids) + knobs.base_logit

    # Score every cell as a zero, then correct the few that are not: no dense target is built.
    if model.closed_form_zeros:
        zeros = _quadratic_zeros(likelihood, latents, offsets, other)
    else:
        others, bias, weights = other.stand_ins(key)
        block = tf.matmul(latents, others, transpose_b=True)
        if model.decoder:
            block += model.decoder(sample[:, None], others, block=number)
        if likelihood.normalised and side is model.users:
            offsets = _normalisers(block + bias, weights, rows.total(value))
        zeros = tf.linalg.matvec(likelihood.log_prob_zero(block + offsets[:, None] + bias), weights)

    if model.closed_form_zeros or other.sampled:
        products = rows.products(latents, other.samples.value)
        if model.decoder:
            pairs = tf.gather(sample, owner), tf.gather(other.samples, index)
            products += model.decoder(*pairs, block=number)
    else:
        products = tf.gather(tf.reshape(block, [-1]), owner * other.size + index)
    logits = products + tf.gather(offsets, owner) + tf.gather(other.bias, index)
    present = value > 0
    # An entry is predicted as it will be in use: from the row's other entries.
    unaided = logits if rows.echo is None else logits - knobs.logit_scale * rows.echo
    # A constant 1 lets the compiler drop terms such as the Poisson's log(r!).
    taken = likelihood.log_prob(unaided, tf.where(present, value, 1.0) if model.counts else 1.0)
    correction = knobs.positive_weight * emphasis * taken - likelihood.log_prob_zero(logits)
    return zeros + rows.total(correction * tf.where(present, tf.gather(other.weight, index), 0.0))


def normalise_users(model: "BiVAE") -> None:
    """Store each user's softmax normaliser as its bias, for the items' pass."""
    users, items, knobs = model.users, model.items, model.knobs
    size = min(users.size, 256)
    pieces = tf.reshape(tf.range(-(-users.size // size) * size) % users.size, (-1, size))

    def of(rows: tf.Tensor) -> tf.Tensor:
        latents = tf.gather(users.samples, rows) * knobs.logit_scale
        logits = tf.matmul(latents, items.samples, transpose_b=True) + items.bias
        return _normalisers(logits, items.weight, tf.gather(users.totals, rows))

    offsets = tf.map_fn(of, pieces, fn_output_signature=tf.float32)
    users.bias.assign(tf.reshape(offsets, [-1])[: users.size] - knobs.base_logit)


def _normalisers(logits: tf.Tensor, weights: tf.Tensor, totals: tf.Tensor) -> tf.Tensor:
    mass = tf.reduce_logsumexp(logits + tf.math.log(tf.maximum(weights, 1e-30)), 1)
    return tf.stop_gradient(tf.math.log(tf.maximum(totals, 1e-6)) - mass)


def _quadratic_zeros(
    likelihood: Likelihood, latents: tf.Tensor, offsets: tf.Tensor, other: Side
) -> tf.Tensor:
    """The exact sum of log p(0) over all columns, through the other side's Gram matrix."""
    left = tf.concat([latents, offsets[:, None], tf.ones_like(offsets)[:, None]], 1)
    squares = tf.reduce_sum(tf.matmul(left, other.gram) * left, 1)
    at_zero, at_one = tf.unstack(likelihood.log_prob_zero(tf.constant([0.0, 1.0])))
    return at_zero * other.gram[-2, -2] + (at_one - at_zero) * squares
