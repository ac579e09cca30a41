"""Ask for lists with nothing but `tensorflow-serving-api`.

python serving/grpc_request.py 127.0.0.1:8500 17850 13047
"""

import sys

import grpc
import tensorflow as tf
from tensorflow_serving.apis.predict_pb2 import PredictRequest
from tensorflow_serving.apis.prediction_service_pb2_grpc import PredictionServiceStub


def main(address: str, *users: str) -> None:
    request = PredictRequest(model_spec={"name": "tfbivae", "signature_name": "serving_default"})
    request.inputs["user_id"].CopyFrom(tf.make_tensor_proto(users))
    request.inputs["k"].CopyFrom(tf.make_tensor_proto([5] * len(users)))
    with grpc.insecure_channel(address) as channel:
        outputs = PredictionServiceStub(channel).Predict(request, timeout=10).outputs
    lists, counts = tf.make_ndarray(outputs["item_ids"]), tf.make_ndarray(outputs["count"])
    for user, items, count in zip(users, lists, counts, strict=True):
        print(user, *(item.decode() for item in items[:count]), sep="\t")


if __name__ == "__main__":
    main(*sys.argv[1:])
