"""The likelihood of a batch of rows, without a dense target."""

import tensorflow as tf

from tfbivae.models.likelihoods import Likelihood
from tfbivae.models.side import Side
from tfbivae.models.sparse import Rows


def log_likelihood(
    likelihood: Likelihood,
    latents: tf.Tensor,
    offsets: tf.Tensor,
    other: Side,
    rows: Rows,
    *,
    positive_weight: tf.Tensor,
    counts: bool,
    key: tf.Tensor,
) -> tf.Tensor:
    """Each row's log p(r | latents, other side), shape [rows] (Truong et al. 2021, eq. 12).

    A cell's logit is latents . the column's sample + the row's offset + the column's bias.
    """
    # Score every cell as a zero, then correct the few that are not.
    owner, index, value = rows.entries
    others, bias = other.samples.value, other.bias.value
    if likelihood.quadratic:
        zeros = _quadratic_zeros(likelihood, latents, offsets, other)
    else:
        some_others, some_bias, weights = other.stand_ins(key)
        block = tf.matmul(latents, some_others, transpose_b=True)
        cells = likelihood.log_prob_zero(block + offsets[:, None] + some_bias)
        zeros = tf.linalg.matvec(cells, weights)

    if likelihood.quadratic or other.sampled:
        products = rows.products(latents, others)
    else:
        products = tf.gather(tf.reshape(block, [-1]), owner * other.size + index)
    logits = products + tf.gather(offsets, owner) + tf.gather(bias, index)
    present = value > 0
    # A constant 1 lets the compiler drop terms such as the Poisson's log(r!).
    taken = likelihood.log_prob(logits, tf.where(present, value, 1.0) if counts else 1.0)
    correction = positive_weight * taken - likelihood.log_prob_zero(logits)
    return zeros + rows.total(correction * tf.cast(present, tf.float32))


def _quadratic_zeros(
    likelihood: Likelihood, latents: tf.Tensor, offsets: tf.Tensor, other: Side
) -> tf.Tensor:
    """The exact sum of log p(0) over all columns, through the other side's Gram matrix."""
    left = tf.concat([latents, offsets[:, None], tf.ones_like(offsets)[:, None]], 1)
    squares = tf.reduce_sum(tf.matmul(left, other.gram) * left, 1)
    at_zero, at_one = tf.unstack(likelihood.log_prob_zero(tf.constant([0.0, 1.0])))
    return at_zero * other.size + (at_one - at_zero) * squares
