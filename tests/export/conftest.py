"""One model, one export and one server for the whole serving suite.

The server is `tfbivae serve`, unless these name a running TF Serving:

    TFBIVAE_SERVER   its gRPC address
    TFBIVAE_SERVED   the folder that it serves as the model `tfbivae`; the tests add versions to it
    TFBIVAE_REST     its REST address (optional)
"""

import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import grpc
import numpy as np
import pytest


@pytest.fixture(scope="session")
def shop(make_interactions, make_recommender):
    """A model with awkward ids, users with everything and nothing, and items that tie."""
    random = np.random.default_rng(0)
    users = ["all", "none", "17850", "007", "Zoë", "顧客"] + [f"u{n}" for n in range(54)]
    items = ["85123A", "22720", "1.10", "crème brûlée", "商品🙂"] + [f"i{n}" for n in range(695)]
    dense = random.random((len(users), len(items))) < random.uniform(0, 0.2, len(items))
    dense[0], dense[1] = True, False
    model = make_recommender(seen=make_interactions(dense, users, items))
    model.items.values[[40, 30, 20]], model.items.bias[[40, 30, 20]] = 0, 9
    return model


@pytest.fixture(scope="session")
def served(tmp_path_factory):
    """The folder of versions that the server watches."""
    return Path(os.environ.get("TFBIVAE_SERVED") or tmp_path_factory.mktemp("served"))


@pytest.fixture(scope="session")
def version(shop, served):
    """The folder of the first export."""
    return shop.export(served, vectors=True)


@pytest.fixture(scope="session")
def address(served, version):
    if given := os.environ.get("TFBIVAE_SERVER"):
        _await_version(given, int(version.name))
        yield given
        return
    command = [sys.executable, "-m", "tfbivae", "serve", served, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield server.stdout.readline().split()[-1]
        finally:
            server.terminate()
    assert server.returncode == 0


@pytest.fixture(scope="session")
def await_version():
    """`(address, number)`: returns once the server says that this version is available."""
    return _await_version


def _await_version(address, number):
    from tensorflow_serving.apis import get_model_status_pb2, model_service_pb2_grpc

    spec = {"name": "tfbivae", "version": {"value": number}}
    request = get_model_status_pb2.GetModelStatusRequest(model_spec=spec)
    with grpc.insecure_channel(address) as channel:
        stub = model_service_pb2_grpc.ModelServiceStub(channel)
        for _ in range(1200):
            with suppress(grpc.RpcError):
                [status] = stub.GetModelStatus(request, timeout=5).model_version_status
                if status.state == status.AVAILABLE:
                    return
            time.sleep(0.1)
    pytest.fail(f"version {number} never became available")
