"""Latency and throughput of `tfbivae serve` over loopback, beside Cornac's own server.

    python benchmarks/serving.py gowalla/train.tsv

The client shares the machine's cores with each server. Every list has 10 items and leaves out seen
ones. Models train for one epoch, since a request's time depends on their size alone.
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
from tfbivae.recommender import Recommender, Vectors

CASES = ["cornac", "paper", "default", "million"]
K, BATCH, CLIENTS, SECONDS = 10, 256, 2, 1.5

Ask = Callable[[list[str]], list]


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


def random_vectors(rows: int, dimensions: int = 20) -> Vectors:
    values = np.random.default_rng(rows).standard_normal((rows, dimensions), np.float32)
    return Vectors(values, np.zeros(rows, np.float32), np.ones_like(values))


def prepare(case: str, data: Interactions, folder: Path) -> None:
    if case == "cornac":
        import cornac

        pairs = zip(data.users[data.rows()], data.items[data.matrix.indices], strict=True)
        train = cornac.data.Dataset.from_uir([(user, item, 1.0) for user, item in pairs])
        peer = cornac.models.BiVAECF(k=20, encoder_structure=[40], n_epochs=0, use_gpu=False)
        peer.fit(train).save(str(folder), save_trainset=True)
    elif case == "million":
        Recommender(data, *map(random_vectors, data.matrix.shape)).export(folder)
    else:
        tfbivae.fit(data, preset=case, epochs=1, verbose=False).export(folder)


@contextmanager
def running(*arguments: object, **options: object) -> Iterator[subprocess.Popen]:
    with subprocess.Popen([sys.executable, "-m", *map(str, arguments)], **options) as process:
        try:
            yield process
        finally:
            process.terminate()


def ours(folder: Path, stack: ExitStack) -> list[Ask]:
    command = "tfbivae", "serve", folder, "--port", 0
    server = stack.enter_context(running(*command, stdout=subprocess.PIPE, text=True))
    channel = stack.enter_context(grpc.insecure_channel(server.stdout.readline().split()[-1]))
    stub = PredictionServiceStub(channel)

    def ask(users: list[str]) -> list:
        request = predict_request("", {"user_id": users, "k": [K] * len(users)})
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


def timings(ask: Ask, users: np.ndarray, batch: int = 1) -> np.ndarray:
    """The seconds that each request for random users took, one after another, for `SECONDS`."""
    random, seconds, end = np.random.default_rng(0), [], time.perf_counter() + SECONDS
    while time.perf_counter() < end:
        chosen = random.choice(users, batch).tolist()
        start = time.perf_counter()
        items = ask(chosen)
        seconds.append(time.perf_counter() - start)
        assert len(items) == K * batch
    return np.array(seconds)


def measure(clients: list[Ask], data: Interactions, batch: int) -> dict[str, float]:
    heaviest = data.user_degrees().argmax()
    users = data.users.to_numpy(object)
    others, heavy = np.delete(users, heaviest), users[[heaviest]]
    for ask in clients:
        ask(list(others[:20]))
    single = timings(clients[0], others)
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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("data", help="a table of interactions")
    parser.add_argument("--cases", nargs="+", choices=CASES, default=CASES)
    parser.add_argument("--keep", type=Path, help="keep the models here, and use any that are")
    args = parser.parse_args()
    given, results = tfbivae.read_interactions(args.data), {}
    for case in args.cases:
        with ExitStack() as stack:
            folder = Path(args.keep or stack.enter_context(tempfile.TemporaryDirectory()), case)
            data = million_items() if case == "million" else given
            if not folder.exists():
                prepare(case, data, folder)
            start, batch = (cornacs, 1) if case == "cornac" else (ours, BATCH)
            results[case] = measure(start(folder.absolute(), stack), data, batch)
    table = pd.DataFrame(results)
    if "cornac" in table:
        table.loc["users/s over Cornac's"] = table.loc["users/s"] / table.loc["users/s", "cornac"]
    print(table.round(2).to_string())


if __name__ == "__main__":
    main()
