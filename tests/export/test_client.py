import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import grpc
import pandas as pd
import pytest

from tfbivae.errors import InputError, ServingError
from tfbivae.export.client import Client

pytestmark = pytest.mark.filterwarnings("ignore:Ignored .* unknown")

USERS = [17850, "all", "Zoë", "stranger", "u3", "u3"]


@pytest.fixture(scope="module")
def client(address):
    with Client(address) as client:
        yield client


def assert_same(found, expected):
    pd.testing.assert_frame_equal(found, expected, atol=1e-4)


@pytest.mark.parametrize("deny", [None, [], ["i25", "商品🙂", "?"]])
def test_tables_equal_those_of_the_python_api(client, shop, deny):
    assert_same(client.recommend(USERS, 7, deny=deny), shop.recommend(USERS, 7, deny=deny))
    for history in (["i1", 22720], [], {"Zoë": ["i2", "i3", "i2"], 5: ["?"], "b": []}):
        expected = shop.recommend_from_history(history, deny=deny)
        assert_same(client.recommend_from_history(history, deny=deny), expected)
    items = ["i25", "85123A", "?", "i7"]
    assert_same(client.similar_items(items, deny=deny), shop.similar_items(items, deny=deny))
    expected = shop.recommend(USERS, allow=items, deny=deny, keep_seen=True)
    assert_same(client.rank(USERS, items, deny=deny), expected)


def test_no_users_and_no_places_give_an_empty_table(client, shop):
    assert_same(client.recommend([]), shop.recommend([]))
    assert_same(client.recommend("u1", k=0), shop.recommend("u1", k=0))


def test_unknown_items_in_a_history_are_reported(client):
    with pytest.warns(UserWarning, match="Ignored 2 unknown"):
        client.recommend_from_history(["i1", "?", "??"])


def test_batches_beyond_the_servers_limits_are_split(client, shop):
    for users in ([f"u{n % 50}" for n in range(5000)], ["x" * 2**20] * 17):
        assert_same(client.recommend(users, 2), shop.recommend(users, 2))


def test_one_long_history_does_not_pad_the_others_past_the_limit(client):
    histories = {n: ["i1"] for n in range(200)} | {"long": ["i1"] * 20_000, "last": ["i2"]}
    assert client.recommend_from_history(histories, 1).user.tolist() == list(map(str, histories))


def test_faults_name_their_cause(client, address):
    for k in (-1, None):
        with pytest.raises(InputError, match="k must be"):
            client.recommend("u1", k=k)
    for options in ({"name": "other"}, {"version": 10**9}):
        with Client(address, **options) as wrong, pytest.raises(ServingError, match="NOT_FOUND"):
            wrong.recommend("u1")


@pytest.mark.skipif(not shutil.which("openssl"), reason="makes a certificate with openssl")
def test_tls_metadata_and_the_deadline_are_passed_on(tmp_path):
    command = "openssl req -x509 -newkey rsa:2048 -nodes -keyout key -out cert -subj /CN=test"
    command += " -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(command.split(), cwd=tmp_path, check=True, capture_output=True)
    key, certificate = (tmp_path / "key").read_bytes(), (tmp_path / "cert").read_bytes()
    over = Event()

    def gate(_, context):
        if dict(context.invocation_metadata()).get("authorization") != "Bearer token":
            context.abort(grpc.StatusCode.UNAUTHENTICATED, "no token")
        over.wait(30)
        return b""

    methods = {"Predict": grpc.unary_unary_rpc_method_handler(gate)}
    service = grpc.method_handlers_generic_handler("tensorflow.serving.PredictionService", methods)
    server = grpc.server(ThreadPoolExecutor(2), [service])
    port = server.add_secure_port("127.0.0.1:0", grpc.ssl_server_credentials([(key, certificate)]))
    server.start()
    tls = {"credentials": grpc.ssl_channel_credentials(certificate)}
    cases = {
        "UNAVAILABLE.*TLS": {},
        "UNAUTHENTICATED: no token": tls,
        "DEADLINE.*timeout": tls | {"metadata": {"Authorization": "Bearer token"}, "timeout": 1},
    }
    try:
        for message, options in cases.items():
            with Client(f"127.0.0.1:{port}", **options) as client:  # noqa: SIM117
                with pytest.raises(ServingError, match=message):
                    client.recommend("u1")
    finally:
        over.set()
        server.stop(None)
