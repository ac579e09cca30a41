"""The files in serving/ parse, agree with each other, and their sample requests work."""

import json
import os
import re
import runpy
from pathlib import Path
from urllib.request import urlopen

import grpc
import pytest
import yaml
from google.protobuf import text_format
from tensorflow_serving.apis.prediction_service_pb2_grpc import PredictionServiceStub
from tensorflow_serving.config.model_server_config_pb2 import ModelServerConfig

from tfbivae.export.messages import predict_request
from tfbivae.export.protocol import MAX_ROWS, MODEL_NAME

FOLDER = Path(__file__).parents[2] / "serving"
samples = pytest.mark.parametrize(
    "sample", sorted(FOLDER.glob("rest/*.json")), ids=lambda p: p.stem
)


def test_configuration_files_agree_on_the_name_and_the_folder():
    config = text_format.Parse((FOLDER / "models.config").read_text(), ModelServerConfig())
    [model] = config.model_config_list.config
    assert model.name == MODEL_NAME

    [volume] = yaml.safe_load((FOLDER / "compose.yaml").read_text())["services"]["tfbivae"][
        "volumes"
    ]
    assert volume.endswith(f":{model.base_path}:ro")
    deployment, _ = yaml.safe_load_all((FOLDER / "kubernetes.yaml").read_text())
    [container] = deployment["spec"]["template"]["spec"]["containers"]
    assert container["volumeMounts"][0]["mountPath"] == model.base_path
    assert f"/{model.name}/" in container["readinessProbe"]["httpGet"]["path"]
    assert f"max_batch_size {{ value: {MAX_ROWS} }}" in (FOLDER / "batching.config").read_text()


@pytest.mark.parametrize("file", ["Dockerfile", "compose.yaml"])
def test_flags_name_files_in_the_image_and_batching_parameters_come_with_batching(file):
    text = (FOLDER / file).read_text()
    [copied] = re.findall(r"COPY (.*) /etc/tfbivae/", (FOLDER / "Dockerfile").read_text())
    [name] = re.findall(r"=/etc/tfbivae/([\w.]+)", text)
    assert name in copied.split()
    assert (FOLDER / name).is_file()
    assert ("--batching_parameters_file" in text) == ("--enable_batching " in text)


def test_the_grpc_sample_prints_the_lists(address, shop, capsys):
    runpy.run_path(str(FOLDER / "grpc_request.py"))["main"](address, "17850", "all")
    lines = ["\t".join(["17850", *shop.recommend("17850", 5).item]), "all"]
    assert capsys.readouterr().out.splitlines() == lines


@samples
def test_a_rest_sample_fits_its_signature_and_gets_the_grpc_answer(address, sample):
    body = json.loads(sample.read_text())
    request = predict_request(body.get("signature_name", ""), body["inputs"])
    with grpc.insecure_channel(address) as channel:
        outputs = PredictionServiceStub(channel).Predict(request, timeout=30).outputs
    assert outputs["known"].bool_val[0]
    assert min(outputs["count"].int_val) > 0
    if rest := os.environ.get("TFBIVAE_REST"):
        url = f"http://{rest}/v1/models/{MODEL_NAME}:predict"
        with urlopen(url, sample.read_bytes(), timeout=30) as reply:
            lists = json.load(reply)["outputs"]["item_ids"]
        assert [id_.encode() for row in lists for id_ in row] == outputs["item_ids"].string_val
