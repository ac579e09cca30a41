"""keras-tuner's chief and worker mode on loopback. The chief is this process."""

import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from types import SimpleNamespace

import keras_tuner as kt
import pytest

import tfbivae

# Each worker joins a stock tuner's search, and then that of `tune`. In its first trial it waits
# for the other, so that both are sure to take part.
WORKER = """
import os, pathlib, sys, time
import keras, keras_tuner as kt, tfbivae, tfbivae.tuning.search

train, validation, folder, *ports = sys.argv[1:]
hypermodel = tfbivae.HyperModel(train, validation, dimensions=8)
tfbivae.tuning.search.HyperModel = lambda *_, **__: hypermodel  # compile once

class Meet(keras.callbacks.Callback):
    def on_train_end(self, logs=None):
        port, name = os.environ["KERASTUNER_ORACLE_PORT"], os.environ["KERASTUNER_TUNER_ID"]
        pathlib.Path(folder, f"{port}-{name}").touch()
        while len(list(pathlib.Path(folder).glob(f"{port}-*"))) < 2:
            time.sleep(0.05)

os.environ["KERASTUNER_ORACLE_PORT"] = ports[0]
tuner = kt.RandomSearch(hypermodel, hypermodel.objective, 3, directory=folder)
tuner.search(callbacks=[Meet()], verbose=0)
os.environ["KERASTUNER_ORACLE_PORT"] = ports[1]
assert tfbivae.tune(train, validation, out=f"{folder}/search", callbacks=[Meet()]) is None
"""


def free_ports():
    with socket.create_server(("127.0.0.1", 0)) as a, socket.create_server(("127.0.0.1", 0)) as b:
        return [str(server.getsockname()[1]) for server in (a, b)]


@contextmanager
def workers(*arguments):
    started = [
        subprocess.Popen(
            [sys.executable, "-c", WORKER, *arguments],
            env=os.environ | {"KERASTUNER_TUNER_ID": f"tuner{number}"},
        )
        for number in range(2)
    ]
    try:
        yield started
        assert [worker.wait(60) for worker in started] == [0, 0]
    finally:
        for worker in started:
            worker.kill()


def test_two_workers_share_a_search(tune, hypermodel, shop, tmp_path, monkeypatch):
    def sleep(seconds):  # the chief's own naps are 20 s long, and it would outwait a dead worker
        assert not any(worker.poll() for worker in started)
        assert time.monotonic() < deadline
        time.sleep(min(seconds, 0.5))

    ports, deadline = free_ports(), time.monotonic() + 600
    monkeypatch.setattr(
        "keras_tuner.src.distribute.oracle_chief.time", SimpleNamespace(sleep=sleep)
    )
    monkeypatch.setenv("KERASTUNER_ORACLE_IP", "127.0.0.1")
    monkeypatch.setenv("KERASTUNER_TUNER_ID", "chief")
    with workers(*shop.files, tmp_path, *ports) as started:
        monkeypatch.setenv("KERASTUNER_ORACLE_PORT", ports[0])
        tuner = kt.RandomSearch(hypermodel, hypermodel.objective, 3, directory=tmp_path)
        tuner.search(verbose=0)
        monkeypatch.setenv("KERASTUNER_ORACLE_PORT", ports[1])
        tuned = tune(out=tmp_path / "search", trials=4)

    assert len(list(tmp_path.glob("*-tuner?"))) == 4
    scores = [trial.score for trial in tuner.oracle.trials.values()]
    assert (len(set(scores)), len(tuned.trials)) == (3, 4)
    default = hypermodel.space().values
    assert tuned.trials.loc[0, list(default)].to_dict() == default
    stock = tfbivae.to_recommender(tuner.get_best_models()[0])
    for model, score in ((stock, max(scores)), (tuned.best, tuned.trials["ndcg"].max())):
        scored = tfbivae.evaluate(model, shop.validation, k=50)["ndcg@50"]
        assert scored == pytest.approx(score, abs=1e-5)
