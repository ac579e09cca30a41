"""The export's public face: its signatures, the checks on their inputs, and the towers."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from tfbivae.export.graph import Outputs, ServedModel
from tfbivae.export.protocol import EXCLUDING, LENGTHS_OF, MAX_CELLS, MAX_ROWS

_IDS, _LISTS = tf.TensorSpec([None], tf.string), tf.TensorSpec([None, None], tf.string)
_NUMBERS = tf.TensorSpec([None], tf.int32)
_INPUTS = {
    "serving_default": {"user_id": _IDS, "k": _NUMBERS},
    "from_history": {"item_ids": _LISTS, "lengths": _NUMBERS, "k": _NUMBERS},
    "rank": {"user_id": _IDS, "item_ids": _LISTS, "lengths": _NUMBERS},
    "similar_items": {"item_id": _IDS, "k": _NUMBERS},
}


def inputs_of(signature: str) -> dict[str, tf.TensorSpec]:
    """A signature's inputs, by name."""
    inputs = _INPUTS[signature.removesuffix(EXCLUDING)]
    if signature.endswith(EXCLUDING):
        return inputs | {"exclude_ids": _LISTS, "exclude_lengths": _NUMBERS}
    return inputs


def signatures(model: ServedModel) -> dict[str, Any]:
    """Each signature and its sibling, traced. A model without an encoder has no `from_history`."""
    methods: dict[str, Callable[..., Outputs]] = {
        "serving_default": model.recommend,
        "rank": model.rank,
        "similar_items": model.similar_items,
    }
    if model.has_encoder:
        methods["from_history"] = model.from_history
    return {
        name + suffix: _trace(model, method, inputs_of(name + suffix))
        for name, method in methods.items()
        for suffix in ("", EXCLUDING)
    }


def towers(model: ServedModel) -> dict[str, Any]:
    """Functions from ids to vectors whose inner products are the scores, bias included."""

    def with_one(vectors: tf.Tensor) -> tf.Tensor:
        return tf.pad(vectors, [[0, 0], [0, 1]], constant_values=1)

    def user_tower(user_id: tf.Tensor) -> tf.Tensor:
        return with_one(model.user_vector(model.users(user_id)))

    def item_tower(item_id: tf.Tensor) -> tf.Tensor:
        return model.item_vector(model.items(item_id))

    def history_tower(item_ids: tf.Tensor, lengths: tf.Tensor) -> tf.Tensor:
        return with_one(model.history_vector(model.item_lists(item_ids, lengths))[0])

    inputs: dict[Any, list] = {user_tower: [_IDS], item_tower: [_IDS]}
    if model.has_encoder:
        inputs[history_tower] = [_LISTS, _NUMBERS]
    return {f.__name__: tf.function(f, specs, autograph=False) for f, specs in inputs.items()}


def _trace(model: ServedModel, method: Callable[..., Outputs], specs: dict[str, Any]) -> Any:
    def answer(**inputs: tf.Tensor) -> Outputs:
        # TF Serving feeds a tensor of any shape, whatever the signature declares.
        inputs = {name: tf.ensure_shape(inputs[name], specs[name].shape) for name in specs}
        with tf.control_dependencies(_checks(model, inputs)):
            inputs = {name: tf.identity(value) for name, value in inputs.items()}
        excluded = []
        if "exclude_ids" in inputs:
            excluded = [model.item_lists(inputs.pop("exclude_ids"), inputs.pop("exclude_lengths"))]
        return method(**inputs, excluded=excluded)

    return tf.function(answer, autograph=False).get_concrete_function(**specs)


def _checks(model: ServedModel, inputs: dict[str, tf.Tensor]) -> list[tf.Operation]:
    """Assertions, which a server reports as INVALID_ARGUMENT. An unknown id passes them all."""
    sizes = tf.stack([tf.shape(value)[0] for value in inputs.values()])
    rows = sizes[0]
    rules = {
        f"{', '.join(inputs)} must have the same number of rows": sizes == rows,
        f"a request may have at most {MAX_ROWS} rows. Split it": rows <= MAX_ROWS,
    }
    widths = []
    if "k" in inputs:
        rules["k must not be negative"] = inputs["k"] >= 0
        widths.append(model.width(inputs["k"]))
    for ids, lengths in LENGTHS_OF.items():
        if ids in inputs:
            widths.append(tf.shape(inputs[ids])[1])
            within = (inputs[lengths] >= 0) & (inputs[lengths] <= widths[-1])
            rules[f"{lengths} must lie between 0 and the width of {ids}"] = within
    too_many = f"an input or a reply may hold at most {MAX_CELLS} ids. Split the request"
    rules[too_many] = tf.stack(widths) <= MAX_CELLS // tf.maximum(rows, 1)
    return [tf.Assert(tf.reduce_all(holds), [message]) for message, holds in rules.items()]
