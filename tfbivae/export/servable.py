"""One version, loaded as a graph session and answering Predict requests as TF Serving does."""

import re
from pathlib import Path

import numpy as np
import tensorflow as tf
from tensorflow.core.framework.types_pb2 import DataType
from tensorflow.core.protobuf.meta_graph_pb2 import SignatureDef
from tensorflow_serving.apis.predict_pb2 import PredictRequest, PredictResponse
from tensorflow_serving.apis.prediction_log_pb2 import PredictionLog

from tfbivae.errors import InputError
from tfbivae.export.messages import decode, encode
from tfbivae.export.protocol import WARM_UP_FILE


class UnknownSignatureError(InputError):
    """TF Serving gives this fault a status code of its own."""


class Servable:
    """Loads a SavedModel and runs its warm-up requests. It may be called from many threads."""

    def __init__(self, folder: Path) -> None:
        # Running on the caller's thread saves hand-overs, and keeps a long request to itself.
        config = tf.compat.v1.ConfigProto(inter_op_parallelism_threads=-1, device_count={"GPU": 0})
        self._session = tf.compat.v1.Session(graph=tf.Graph(), config=config)
        graph = tf.compat.v1.saved_model.load(self._session, [tf.saved_model.SERVING], str(folder))
        self.signatures = graph.signature_def
        for record in tf.compat.v1.io.tf_record_iterator(str(folder / WARM_UP_FILE)):
            self(PredictionLog.FromString(record).predict_log.request)

    def __call__(self, request: PredictRequest) -> PredictResponse:
        name = request.model_spec.signature_name or tf.saved_model.DEFAULT_SERVING_SIGNATURE_DEF_KEY
        if name not in self.signatures:
            names = ", ".join(sorted(key for key in self.signatures if not key.startswith("_")))
            raise UnknownSignatureError(f"there is no signature {name!r:.80}. Use one of {names}.")
        signature = self.signatures[name]
        wanted = request.output_filter or list(signature.outputs)
        if not set(wanted) <= set(signature.outputs) or len(set(wanted)) < len(wanted):
            raise InputError(f"output_filter may name each of {sorted(signature.outputs)} once.")
        fetches = [signature.outputs[output].name for output in wanted]
        try:
            results = self._session.run(fetches, _feeds(name, signature, request))
        except tf.errors.InvalidArgumentError as error:
            failed = re.search(r"assertion failed: \[(.*?)\]", error.message)
            raise InputError(f"{failed[1] if failed else summary(error)}.") from None
        response = PredictResponse(model_spec={"signature_name": name})
        for output, result in zip(wanted, results, strict=True):
            encode(result, response.outputs[output])
        return response


def summary(error: Exception) -> str:
    """One line from an error of TensorFlow's, which puts a stack trace before the cause."""
    lines = [line.strip() for line in str(error).splitlines()]
    causes = [line for line in lines if line and not line.startswith("[[")]
    return f"{type(error).__name__}: {causes[-1] if causes else ''}"[:300].rstrip(".: ")


def _feeds(name: str, signature: SignatureDef, request: PredictRequest) -> dict[str, np.ndarray]:
    if set(request.inputs) != set(signature.inputs):
        sent = str(sorted(request.inputs))
        raise InputError(f"{name} takes the inputs {sorted(signature.inputs)}, not {sent:.200}.")
    feeds = {}
    for key, expected in signature.inputs.items():
        tensor, rank = request.inputs[key], len(expected.tensor_shape.dim)
        if tensor.dtype != expected.dtype or len(tensor.tensor_shape.dim) != rank:
            raise InputError(
                f"{key} must be a {DataType.Name(expected.dtype)} tensor of rank {rank}."
            )
        feeds[expected.name] = decode(key, tensor)
    return feeds
