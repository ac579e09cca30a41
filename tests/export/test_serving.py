"""What any server must do with an export, asked through `tensorflow-serving-api` alone."""

import os
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import grpc
import numpy as np
import pytest
import tensorflow as tf
from tensorflow_serving.apis import get_model_metadata_pb2 as metadata_pb2
from tensorflow_serving.apis.predict_pb2 import PredictRequest
from tensorflow_serving.apis.prediction_service_pb2_grpc import PredictionServiceStub

pytestmark = pytest.mark.filterwarnings("ignore:Ignored .* unknown")

CODE = grpc.StatusCode
KS = [3, 0, 10, 1, 2**31 - 1, 701, 5]
DENIED = [["i25", "85123A", "i25", "no such item"], [], [f"i{n}" for n in range(690)]]
USERS = ["17850", "all", "none", "007", "7", "Zoë", "顧客", "", " 17850.0\xa0", "stranger", "u53"]
ITEMS = ["85123A", "22720.0", "1.10", "1.1", "crème brûlée", "商品🙂", "i15", "", "i694"]
EVERYTHING = ["85123A", "22720", "1.10", "crème brûlée", "商品🙂"] + [f"i{n}" for n in range(695)]
LISTS = [["i1"], [], ["?"], ["i35", "i25", "i15", "i25"], ITEMS, EVERYTHING[::-1], ["商品🙂", "?"]]


@pytest.fixture(scope="module")
def stub(address):
    with grpc.insecure_channel(address, [("grpc.max_receive_message_length", -1)]) as channel:
        yield PredictionServiceStub(channel)


def request(signature="", model="tfbivae", **inputs):
    tensors = {
        name: value if hasattr(value, "tensor_shape") else tf.make_tensor_proto(value)
        for name, value in inputs.items()
    }
    return PredictRequest(model_spec={"name": model, "signature_name": signature}, inputs=tensors)


def ask(stub, signature="", **inputs):
    response = stub.Predict(request(signature, **inputs), timeout=60)
    return {name: tf.make_ndarray(tensor) for name, tensor in response.outputs.items()}


def padded(lists, ids="item_ids", lengths="lengths"):
    # The padding is a real id, as it is when TF Serving pads a batch.
    width = max(map(len, lists))
    rows = [row + ["i35"] * (width - len(row)) for row in lists]
    return {ids: rows, lengths: [len(row) for row in lists]}


def cycle(values, rows):
    return [values[row % len(values)] for row in range(rows)]


def ask_rows(stub, signature, excluding, **inputs):
    """The outputs, and each row's list of items to leave out."""
    rows = len(next(iter(inputs.values())))
    if not excluding:
        return ask(stub, signature, **inputs), [None] * rows
    denied = cycle(DENIED, rows)
    inputs |= padded(denied, "exclude_ids", "exclude_lengths")
    return ask(stub, signature + "_excluding", **inputs), denied


def assert_same(outputs, row, expected, known):
    count = outputs["count"][row]
    ids, scores = [id_.decode() for id_ in outputs["item_ids"][row]], outputs["scores"][row]
    assert sorted(ids[:count]) == sorted(expected.iloc[:, 1])
    np.testing.assert_allclose(scores[:count], expected.score, atol=1e-4)
    # Rounding may swap neighbours whose scores all but tie. Exact ties must not swap.
    gaps = -np.diff(expected.score, prepend=np.inf, append=-np.inf)
    close = (gaps > 0) & (gaps < 1e-4)
    settled = ~(close[1:] | close[:-1])
    assert list(np.array(ids[:count])[settled]) == list(expected.iloc[:, 1][settled])
    assert set(ids[count:]) <= {""}
    assert np.isfinite(scores).all()
    assert outputs["known"][row] == known
    assert set(expected.source == "popular") <= {not known}


both = pytest.mark.parametrize("excluding", [False, True])


@both
def test_known_and_unknown_users_get_the_lists_of_the_python_api(stub, shop, excluding):
    users, ks = cycle(USERS, 77), cycle(KS, 77)
    outputs, denied = ask_rows(stub, "serving_default", excluding, user_id=users, k=ks)
    assert outputs["item_ids"].shape == outputs["scores"].shape == (77, 700)
    for row, user in enumerate(users):
        expected = shop.recommend(user, ks[row], deny=denied[row])
        assert_same(outputs, row, expected, known=user not in ("7", "", "stranger"))


@both
def test_histories_get_the_lists_of_the_python_api(stub, shop, excluding):
    histories, ks = cycle(LISTS, 42), cycle(KS[:-1], 42)
    outputs, denied = ask_rows(stub, "from_history", excluding, **padded(histories), k=ks)
    assert list(outputs["ignored"][:7]) == [0, 0, 1, 0, 2, 0, 1]
    for row, history in enumerate(histories):
        expected = shop.recommend_from_history(history, ks[row], deny=denied[row])
        assert_same(outputs, row, expected, known=history not in ([], ["?"]))


@both
def test_candidates_come_back_in_the_order_of_the_python_api(stub, shop, excluding):
    users, candidates = cycle(USERS, 77), cycle(LISTS, 77)
    outputs, denied = ask_rows(stub, "rank", excluding, user_id=users, **padded(candidates))
    for row, user in enumerate(users):
        expected = shop.recommend(
            user, 700, allow=candidates[row], deny=denied[row], keep_seen=True
        )
        assert_same(outputs, row, expected, known=user not in ("7", "", "stranger"))


@both
def test_similar_items_are_those_of_the_python_api(stub, shop, excluding):
    items, ks = cycle(ITEMS, 63), cycle(KS, 63)
    outputs, denied = ask_rows(stub, "similar_items", excluding, item_id=items, k=ks)
    for row, item in enumerate(items):
        expected = shop.similar_items(item, ks[row], deny=denied[row])
        assert_same(outputs, row, expected, known=item not in ("1.1", ""))


def test_requests_with_nothing_in_them_are_answered(stub, shop):
    assert ask(stub, user_id=["17850", "?"], k=[0, 0])["item_ids"].shape == (2, 0)
    nothing = {"item_ids": tf.make_tensor_proto([], tf.string, [1, 0]), "lengths": [0]}
    outputs = ask(stub, "from_history", **nothing, k=[5])
    assert_same(outputs, 0, shop.recommend("stranger", 5), known=False)
    assert ask(stub, "rank", user_id=["17850"], **nothing)["count"] == [0]


def test_the_largest_request_is_answered(stub, shop):
    outputs = ask(stub, user_id=cycle(USERS, 4096), k=[4] * 4096)
    expected = shop.recommend(cycle(USERS, 4096), 4)
    filled = np.arange(4) < outputs["count"][:, None]
    assert [id_.decode() for id_ in outputs["item_ids"][filled]] == expected.item.tolist()


def test_metadata_lists_the_signatures(stub):
    asked = metadata_pb2.GetModelMetadataRequest(model_spec={"name": "tfbivae"})
    with pytest.raises(grpc.RpcError) as refusal:
        stub.GetModelMetadata(asked, timeout=10)
    assert refusal.value.code() == CODE.INVALID_ARGUMENT
    asked.metadata_field.append("signature_def")
    found = metadata_pb2.SignatureDefMap()
    stub.GetModelMetadata(asked, timeout=10).metadata["signature_def"].Unpack(found)
    assert set(found.signature_def["serving_default"].inputs) == {"user_id", "k"}
    assert set(found.signature_def["rank"].inputs) == {"user_id", "item_ids", "lengths"}
    assert set(found.signature_def["similar_items"].outputs) == {
        "item_ids",
        "scores",
        "count",
        "known",
    }


def changed(message, change):
    change(message)
    return message


ONE = {"user_id": ["17850"], "k": [3]}
HISTORY = {"item_ids": [["i1", "i2"]], "k": [3]}
REFUSED = {
    "no input": (request(), CODE.INVALID_ARGUMENT),
    "missing input": (request(user_id=["17850"]), CODE.INVALID_ARGUMENT),
    "extra input": (request(**ONE, colour=["red"]), CODE.INVALID_ARGUMENT),
    "wrong type": (request(user_id=[17850], k=[3]), CODE.INVALID_ARGUMENT),
    "scalar k": (request(user_id=["17850"], k=3), CODE.INVALID_ARGUMENT),
    "wrong rank": (request(user_id=[["17850"]], k=[3]), CODE.INVALID_ARGUMENT),
    "unequal rows": (request(user_id=["17850", "007"], k=[3]), CODE.INVALID_ARGUMENT),
    "negative k": (request(user_id=["17850"], k=[-1]), CODE.INVALID_ARGUMENT),
    "long length": (request("from_history", **HISTORY, lengths=[3]), CODE.INVALID_ARGUMENT),
    "negative length": (request("from_history", **HISTORY, lengths=[-1]), CODE.INVALID_ARGUMENT),
    "too many rows": (request(user_id=["007"] * 4097, k=[1] * 4097), CODE.INVALID_ARGUMENT),
    "too large a reply": (request(user_id=["007"] * 4000, k=[700] * 4000), CODE.INVALID_ARGUMENT),
    "unknown output": (
        changed(request(**ONE), lambda message: message.output_filter.append("price")),
        CODE.INVALID_ARGUMENT,
    ),
    "no model": (
        changed(request(**ONE), lambda m: m.ClearField("model_spec")),
        CODE.INVALID_ARGUMENT,
    ),
    "unknown model": (request(model="other", **ONE), CODE.NOT_FOUND),
    "unknown version": (
        changed(
            request(**ONE), lambda message: setattr(message.model_spec.version, "value", 10**9)
        ),
        CODE.NOT_FOUND,
    ),
    "unknown signature": (request("best", **ONE), CODE.FAILED_PRECONDITION),
}


@pytest.mark.parametrize("case", REFUSED)
def test_a_bad_request_gets_its_status_and_the_server_carries_on(stub, case):
    message, code = REFUSED[case]
    with pytest.raises(grpc.RpcError) as refusal:
        stub.Predict(message, timeout=30)
    assert refusal.value.code() == code
    assert ask(stub, **ONE)["count"] == [3]


def test_new_versions_fail_no_request(stub, shop, served, address, await_version):
    expected, stop = shop.recommend("17850", 3).item.tolist(), Event()

    def load():
        answered_by = set()
        for _ in range(20_000):
            response = stub.Predict(request(**ONE), timeout=60)
            assert [id_.decode() for id_ in response.outputs["item_ids"].string_val] == expected
            answered_by.add(response.model_spec.version.value)
            if stop.wait(0.02):
                break
        return answered_by

    with ThreadPoolExecutor(2) as pool:
        clients = [pool.submit(load) for _ in range(2)]
        try:
            newest = int(shop.export(served).name)
            await_version(address, newest)
            time.sleep(0.5)
        finally:
            stop.set()
    assert set.union(*(client.result() for client in clients)) == {newest - 1, newest}


@pytest.mark.skipif(os.name != "posix", reason="kills a process group")
def test_a_killed_export_leaves_the_old_version_serving(stub, shop, served, tmp_path):
    shop.save(tmp_path / "model")
    before = stub.Predict(request(**ONE), timeout=60)
    command = [sys.executable, "-m", "tfbivae", "export", tmp_path / "model", served]
    with subprocess.Popen(command, start_new_session=True) as export:
        while export.poll() is None and not list(served.glob(".*/version/variables")):
            time.sleep(0.005)
        os.killpg(export.pid, signal.SIGKILL)
    time.sleep(1.5)  # longer than either server waits between looks at the folder
    [leftover] = served.glob(".*")
    assert stub.Predict(request(**ONE), timeout=60) == before
    assert not (served / str(before.model_spec.version.value + 1)).exists()
    shutil.rmtree(leftover)
