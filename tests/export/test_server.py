"""What `tfbivae serve` does beyond the protocol that it shares with TF Serving."""

import shutil

import grpc
import pytest
from tensorflow_serving.apis.get_model_status_pb2 import GetModelStatusRequest
from tensorflow_serving.apis.model_service_pb2_grpc import ModelServiceStub
from tensorflow_serving.apis.predict_pb2 import PredictResponse

from tfbivae.errors import ServingError
from tfbivae.export import versions
from tfbivae.export.messages import predict_request
from tfbivae.export.protocol import MAX_MESSAGE_BYTES
from tfbivae.export.server import Server
from tfbivae.export.versions import Versions

CODE = grpc.StatusCode


@pytest.fixture(scope="module")
def folder(version, tmp_path_factory):
    """A sound version 1, and a version 2 that was cut short."""
    folder = tmp_path_factory.mktemp("versions")
    shutil.copytree(version, folder / "1")
    shutil.copytree(version, folder / "2")
    (folder / "2/saved_model.pb").write_bytes((version / "saved_model.pb").read_bytes()[:999])
    return folder


@pytest.fixture(scope="module")
def server(folder):
    with Server(folder, port=0) as server:
        yield server


@pytest.fixture
def stand_in(monkeypatch):
    """Loading a version becomes reading its file `model`."""
    monkeypatch.setattr(versions, "Servable", lambda folder: (folder / "model").read_text())


def test_a_damaged_version_is_reported_and_the_one_before_serves(server):
    with grpc.insecure_channel(server.address) as channel:
        request = GetModelStatusRequest(model_spec={"name": "tfbivae"})
        damaged, sound = ModelServiceStub(channel).GetModelStatus(request).model_version_status
    assert (damaged.version, damaged.state) == (2, damaged.END)
    assert "does not load" in damaged.status.error_message
    assert (sound.version, sound.state, server.version) == (1, sound.AVAILABLE, 1)


def claiming(rows):
    request = predict_request("", {"user_id": ["u1"], "k": [1]})
    request.inputs["user_id"].tensor_shape.dim[0].size = rows
    return request.SerializeToString()


@pytest.mark.parametrize(
    ("message", "code", "details"),
    [
        (b"\xff not a request", CODE.INVALID_ARGUMENT, ""),
        (claiming(2**40), CODE.INVALID_ARGUMENT, "may hold"),
        (claiming(-1), CODE.INVALID_ARGUMENT, "may hold"),
        (claiming(1000), CODE.INVALID_ARGUMENT, "not 1000 values"),
        (
            predict_request("", {"user_id": ["u1"], "k": [-1]}).SerializeToString(),
            CODE.INVALID_ARGUMENT,
            "k must not be negative.",
        ),
        (bytes(MAX_MESSAGE_BYTES + 1), CODE.RESOURCE_EXHAUSTED, ""),
    ],
    ids=["garbage", "huge shape", "negative shape", "too few values", "negative k", "huge message"],
)
def test_a_malformed_message_is_refused_in_one_line(server, message, code, details):
    with grpc.insecure_channel(server.address) as channel:
        predict = channel.unary_unary("/tensorflow.serving.PredictionService/Predict")
        with pytest.raises(grpc.RpcError) as refusal:
            predict(message, timeout=30)
        assert PredictResponse.FromString(predict(claiming(1))).outputs["count"].int_val == [1]
    assert refusal.value.code() == code
    assert details in refusal.value.details()
    assert "\n" not in refusal.value.details()


def test_it_listens_on_loopback_and_will_not_share_its_port(server, stand_in, tmp_path):
    host, port = server.address.split(":")
    assert host == "127.0.0.1"
    (tmp_path / "1").mkdir()
    (tmp_path / "1/model").touch()
    with pytest.raises(ServingError, match="another --port"):
        Server(tmp_path, int(port))


def test_versions_follow_the_folder_through_copies_and_deletions(stand_in, tmp_path):
    (tmp_path / "9").mkdir()
    (tmp_path / "9/model").write_text("old")
    watched = Versions(tmp_path)

    def serving():
        watched.refresh()
        return watched.current.servable

    (tmp_path / "10").mkdir()
    assert (serving(), list(watched.failures)) == ("old", [10])
    (tmp_path / "10/model").write_text("new")
    assert (serving(), watched.failures) == ("new", {})
    shutil.rmtree(tmp_path / "10")
    assert serving() == "old"
    shutil.rmtree(tmp_path)
    assert serving() == "old"


def test_a_folder_with_nothing_to_serve_is_one_line(cli, tmp_path):
    result = cli("serve", tmp_path, "--port", 0)
    assert (result.status, result.err.count("\n")) == (2, 1)
    assert "tfbivae export" in result.err
    (tmp_path / "1").mkdir()
    result = cli("serve", tmp_path, "--port", 0)
    assert (result.status, result.err.count("\n")) == (2, 1)
    assert "does not load" in result.err
