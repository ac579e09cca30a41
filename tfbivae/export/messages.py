"""Arrays to and from the messages of TF Serving's Predict call."""

import math
from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike
from tensorflow.core.framework import types_pb2
from tensorflow.core.framework.tensor_pb2 import TensorProto
from tensorflow_serving.apis.predict_pb2 import PredictRequest

from tfbivae.errors import InputError
from tfbivae.export.protocol import MAX_CELLS, MODEL_NAME

# For each kind of array: the message's type, its field, and the array's type when read back.
_TYPES = {
    "O": (types_pb2.DT_STRING, "string_val", object),
    "i": (types_pb2.DT_INT32, "int_val", np.int32),
    "f": (types_pb2.DT_FLOAT, "float_val", np.float32),
    "b": (types_pb2.DT_BOOL, "bool_val", np.bool_),
}
_FIELDS = {code: (field, dtype) for code, field, dtype in _TYPES.values()}


def encode(array: np.ndarray, tensor: TensorProto) -> None:
    """Fill a tensor value by value, as TF Serving does. Text is an object array of bytes."""
    tensor.dtype, field, _ = _TYPES[array.dtype.kind]
    for size in array.shape:
        tensor.tensor_shape.dim.add(size=size)
    getattr(tensor, field).extend(array.ravel().tolist())


def decode(name: str, tensor: TensorProto) -> np.ndarray:
    """A tensor's values. Unlike `tf.make_ndarray`, it never allocates on a shape's word alone."""
    field, dtype = _FIELDS[tensor.dtype]
    shape = [dim.size for dim in tensor.tensor_shape.dim]
    cells = math.prod(shape)
    if not all(0 <= size <= MAX_CELLS for size in (*shape, cells)):
        raise InputError(f"{name} has shape {shape}, but may hold 0 to {MAX_CELLS} values.")
    values = getattr(tensor, field)
    try:
        if tensor.tensor_content:
            return np.frombuffer(tensor.tensor_content, dtype).reshape(shape)
        if len(values) == 1 and dtype is not object:  # `make_tensor_proto(10, shape=[n])`
            return np.full(shape, values[0], dtype)
        return np.fromiter(values, dtype, len(values)).reshape(shape)
    except ValueError:
        raise InputError(f"{name} has shape {shape}, but not {cells} values.") from None


def predict_request(
    signature: str, inputs: Mapping[str, ArrayLike], model: str = MODEL_NAME
) -> PredictRequest:
    """A request from nested lists, or arrays, of strings and of integers."""
    request = PredictRequest(model_spec={"name": model, "signature_name": signature})
    for name, values in inputs.items():
        array = np.array(values, object)
        if isinstance(array.flat[0], str):
            encode(np.frompyfunc(str.encode, 1, 1)(array), request.inputs[name])
        else:
            encode(array.astype(np.int32), request.inputs[name])
    return request
