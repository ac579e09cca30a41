"""Latency and throughput of `tfbivae serve` over loopback, beside Cornac's own server.

    python benchmarks/serving.py gowalla/train.tsv

The client shares the machine's cores with each server. Every list has 10 items and leaves out seen
ones. Models train for one epoch, since a request's time depends on their size alone. A case that is
a number serves random vectors of that many dimensions, with the data's ids and seen items.
"""

import argparse
import http.client
import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from urllib.parse import urlencode

import grpc
import numpy as np
import pandas as pd
from scipy import sparse
from tensorflow_serving.apis.prediction_service_pb2_grpc import PredictionServiceStub

import tfbivae
from tfbivae.data.interactions import Interactions
from tfbivae.export.messages import predict_request
from tfbivae.export.protocol import MAX_ROWS
from tfbivae.recommender import Recommender, Vectors

PRESETS = ["paper", "default"]
CASES = ["cornac", *PRESETS, "million"]
K, BATCH, CLIENTS, SECONDS = 10, 256, 2, 1.5

Ask = Callable[..., list]


def million_items() -> Interactions:
    """10,000 users with 20 of a million items each, but for one who has 500,000."""
    random = np.random.default_rng(0)
    users, items = 10_000, 1_000_000
    rows = np.append(np.repeat(np.arange(1, users), 20), np.zeros(items // 2, int))
    columns = np.append(random.integers(items, size=20 * (users - 1)), np.arange(0, items, 2))
    matrix = sparse.csr_array((np.ones(len(rows), np.float32), (rows, columns)), (users, items))
    return Interactions(
        pd.Index(range(users)).astype(str), pd.Index(range(items)).astype(str), matrix
    )


def random_vectors(rows: int, dimensions: int) -> Vectors:
    values = np.random.default_rng(rows).standard_normal((rows, dimensions), np.float32)
    return Vectors(values, np.zeros(rows, np.float32), np.ones_like(values))


def prepare(case: str, data: Interactions, folder: Path) -> None:
    if case == "cornac":
        import cornac

        pairs = zip(data.users[data.rows()], data.items[data.matrix.indices], strict=True)
        train = cornac.data.Dataset.from_uir([(user, item, 1.0) for user, item in pairs])
        peer = cornac.models.BiVAECF(k=20, encoder_structure=[40], n_epochs=0, use_gpu=False)
        peer.fit(train).save(str(folder), save_trainset=True)
    elif case in PRESETS:
        tfbivae.fit(data, preset=case, epochs=1, holdout=0, verbose=False).export(folder)
    else:
        dimensions = 20 if case == "million" else int(case)
        vectors = (random_vectors(rows, dimensions) for rows in data.matrix.shape)
        Recommender(data, *vectors).export(folder)


@contextmanager
def running(*arguments: object, **options: object) -> Iterator[subprocess.Popen]:
    with subprocess.Popen([sys.executable, "-m", *map(str, arguments)], **options) as process:
        try:
            yield process
        finally:
            process.terminate()


def ours(folder: Path, stack: ExitStack, user: str) -> list[Ask]:
    command = "tfbivae", "serve", folder, "--port", 0
    server = stack.enter_context(running(*command, stdout=subprocess.PIPE, text=True))
    channel = stack.enter_context(grpc.insecure_channel(server.stdout.readline().split()[-1]))
    stub = PredictionServiceStub(channel)

    def ask(ids: list[str], signature: str = "") -> list:
        inputs = {
            "": {"user_id": ids, "k": [K] * len(ids)},
            "from_history": {"item_ids": [ids], "lengths": [len(ids)], "k": [K]},
            "rank": {"user_id": [user], "item_ids": [ids], "lengths": [len(ids)]},
            "similar_items": {"item_id": ids, "k": [K] * len(ids)},
        }
        request = predict_request(signature, inputs[signature])
        return list(stub.Predict(request, timeout=60).outputs["item_ids"].string_val)

    return [ask] * CLIENTS


def cornacs(folder: Path, stack: ExitStack) -> list[Ask]:
    """A server for each client, since one process would use one core. It has no batch call."""
    model = {"MODEL_PATH": str(folder / "BiVAECF"), "MODEL_CLASS": "cornac.models.BiVAECF"}
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}

    def start() -> Ask:
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        command = "flask", "--app", "cornac.serving.app", "run", "--port", port
        environment = os.environ | model | {"OMP_NUM_THREADS": "1"}
        stack.enter_context(running(*command, env=environment, **quiet))
        for _ in range(600):
            with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                break
            time.sleep(0.1)
        connection = http.client.HTTPConnection("127.0.0.1", port, timeout=60)

        def ask(users: list[str]) -> list:
            items = []
            for user in users:
                query = urlencode({"uid": user, "k": K, "remove_seen": "true"})
                connection.request("GET", f"/recommend?{query}")
                items += json.load(connection.getresponse())["recommendations"]
            return items

        return ask

    return [start() for _ in range(CLIENTS)]


def timings(ask: Ask, ids: np.ndarray, batch: int = 1, span: float = SECONDS) -> np.ndarray:
    """The seconds that each request with random ids took, one after another, for `span` seconds."""
    random, seconds, end = np.random.default_rng(0), [], time.perf_counter() + span
    while time.perf_counter() < end:
        chosen = random.choice(ids, batch).tolist()
        start = time.perf_counter()
        items = ask(chosen)
        seconds.append(time.perf_counter() - start)
        assert all(items[:K]) and len(items) >= K
    return np.array(seconds)


def measure(clients: list[Ask], data: Interactions, batch: int) -> dict[str, float]:
    heaviest = data.user_degrees().argmax()
    users = data.users.to_numpy(object)
    others, heavy = np.delete(users, heaviest), users[[heaviest]]
    for ask in clients:
        ask(list(others[:20]))
    single = timings(clients[0], others, span=3 * SECONDS)
    with ThreadPoolExecutor(CLIENTS) as pool:

        def together(*groups: np.ndarray, batch: int = 1) -> list[np.ndarray]:
            return list(pool.map(timings, clients, groups, [batch] * CLIENTS))

        rate = sum(batch / seconds.mean() for seconds in together(others, others, batch=batch))
        beside_typical, _ = together(others, others)
        beside_heaviest, heaviest_own = together(others, heavy)
    return {
        "p50 ms": 1e3 * np.median(single),
        "p99 ms": 1e3 * np.quantile(single, 0.99),
        "users/s": rate,
        "p50 beside a typical user": 1e3 * np.median(beside_typical),
        "p50 beside the heaviest": 1e3 * np.median(beside_heaviest),
        "the heaviest's p50": 1e3 * np.median(heaviest_own),
    }


def measure_other_signatures(ask: Ask, data: Interactions, has_encoder: bool) -> dict[str, float]:
    """Single requests: a history of 20 items, 100 candidates, and one item's neighbours."""
    sizes = {"from_history": 20} if has_encoder else {}
    items = data.items.to_numpy(object)
    return {
        f"{name} p50": 1e3 * np.median(timings(partial(ask, signature=name), items, size, 0.5))
        for name, size in (sizes | {"rank": 100, "similar_items": 1}).items()
    }


def refusal_ms(ask: Ask, data: Interactions) -> float:
    """How long a request with one row too many takes to be built, sent and refused."""
    start = time.perf_counter()
    with suppress(grpc.RpcError):
        ask([data.users[1]] * (MAX_ROWS + 1))
        raise AssertionError("the request was answered")
    return 1e3 * (time.perf_counter() - start)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("data", help="a table of interactions")
    parser.add_argument("--cases", nargs="+", default=CASES, help="default: %(default)s")
    parser.add_argument("--keep", type=Path, help="keep the models here, and use any that are")
    args = parser.parse_args()
    given, results = tfbivae.read_interactions(args.data), {}
    for case in args.cases:
        with ExitStack() as stack:
            folder = Path(args.keep or stack.enter_context(tempfile.TemporaryDirectory()), case)
            data = million_items() if case == "million" else given
            if not folder.exists():
                prepare(case, data, folder)
            if case == "cornac":
                results[case] = measure(cornacs(folder.absolute(), stack), data, 1)
            else:
                clients = ours(folder, stack, data.users[1])
                results[case] = measure(clients, data, BATCH)
                results[case] |= measure_other_signatures(clients[0], data, case in PRESETS)
                results[case]["refusal ms"] = refusal_ms(clients[0], data)
    table = pd.DataFrame(results)
    if "cornac" in table:
        table.loc["users/s over Cornac's"] = table.loc["users/s"] / table.loc["users/s", "cornac"]
    print(table.round(2).to_string())


if __name__ == "__main__":
    main()
