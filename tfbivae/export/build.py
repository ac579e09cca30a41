"""The child process of an export: reads `Tables` from its input, saves the graph and checks it."""

import gc
import pickle
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import tensorflow as tf
from tensorflow_serving.apis.predict_pb2 import PredictRequest
from tensorflow_serving.apis.prediction_log_pb2 import PredictionLog

from tfbivae.errors import ModelError
from tfbivae.export.graph import ServedModel
from tfbivae.export.messages import decode, predict_request
from tfbivae.export.protocol import WARM_UP_FILE
from tfbivae.export.servable import Servable, summary
from tfbivae.export.signatures import inputs_of, signatures, towers
from tfbivae.export.tables import Tables


def save(tables: Tables, folder: Path) -> None:
    """Write a SavedModel with one warm-up request for each signature."""
    root = tf.Module()
    root.model = ServedModel(tables)
    for name, tower in towers(root.model).items():
        setattr(root, name, tower)
    served = signatures(root.model)
    options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
    tf.saved_model.save(root, folder, served, options)
    (folder / WARM_UP_FILE).parent.mkdir()
    with tf.io.TFRecordWriter(str(folder / WARM_UP_FILE)) as writer:
        for request in _sample_requests(tables, served):
            writer.write(PredictionLog(predict_log={"request": request}).SerializeToString())


def check(tables: Tables, folder: Path) -> None:
    """Load the folder as a server will, which runs its warm-up, and compare a list with NumPy's."""
    servable = Servable(folder)
    [request] = _sample_requests(tables, ["serving_default"])
    outputs = {name: decode(name, tensor) for name, tensor in servable(request).outputs.items()}
    expected = tables.item_vectors @ tables.user_vectors[0] + tables.item_bias
    tolerance = 1e-3 * np.abs(expected).max()
    if not tables.repeats:
        expected = np.delete(expected, tables.seen_items[: tables.seen_starts[1]])
    served = outputs["scores"][0, : outputs["count"][0]]
    expected = np.sort(expected)[::-1][: request.inputs["k"].int_val[0]]
    if served.shape != expected.shape or not np.allclose(served, expected, atol=tolerance):
        raise ModelError("the saved graph does not give the model's scores")


def _sample_requests(tables: Tables, names: Iterable[str]) -> Iterator[PredictRequest]:
    user, item = tables.user_ids[0], tables.item_ids[0]
    samples: dict[str, list] = {
        "user_id": [user],
        "item_id": [item],
        "k": [10],
        "item_ids": [[item]],
        "lengths": [1],
        "exclude_ids": [[item]],
        "exclude_lengths": [1],
    }
    for name in names:
        yield predict_request(name, {key: samples[key] for key in inputs_of(name)})


if __name__ == "__main__":
    try:
        tables = pickle.load(sys.stdin.buffer)
        save(tables, Path(sys.argv[1]))
        gc.collect()  # frees the graph's copy of the tables before another is loaded
        check(tables, Path(sys.argv[1]))
    except Exception as error:
        print(summary(error))  # for the parent to report
        raise
