import json
import os
import socket
import subprocess
import sys

import numpy as np
import pytest

import tfbivae


@pytest.fixture(scope="session")
def planted(make_interactions):
    """301 users and 400 items in eight groups, which a model can find and popularity cannot."""
    random = np.random.default_rng(0)
    inside = random.integers(8, size=(301, 1)) == random.integers(8, size=400)
    chance = (0.004 + 0.3 * inside) * random.lognormal(0, 0.5, 400)
    return make_interactions(random.random(chance.shape) < chance).compact()


@pytest.fixture(scope="session")
def split(planted):
    return tfbivae.random_split(planted, seed=0)


@pytest.fixture(scope="session")
def planted_file(planted, tmp_path_factory):
    path = tmp_path_factory.mktemp("planted") / "data.csv"
    tfbivae.write_interactions(planted, path)
    return path


@pytest.fixture(scope="module")
def launch():
    """`launch(words)` starts Python; with several lists of words, as workers of one cluster."""
    started = []

    def start(*commands):
        probes = [socket.create_server(("127.0.0.1", 0)) for _ in commands]
        cluster = {"worker": [f"127.0.0.1:{probe.getsockname()[1]}" for probe in probes]}
        for probe in probes:
            probe.close()
        for index, words in enumerate(commands):
            config = json.dumps({"cluster": cluster, "task": {"type": "worker", "index": index}})
            environment = os.environ | ({"TF_CONFIG": config} if len(commands) > 1 else {})
            pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
            command = [sys.executable, *map(str, words)]
            started.append(subprocess.Popen(command, env=environment, **pipes))
        return started[-len(commands) :]

    yield start
    for process in started:
        process.kill()
        process.communicate()
