"""Runs that are killed and resumed, against the same run left alone."""

import keras
import numpy as np
import pandas as pd
import pytest

import tfbivae
from tfbivae import api, storage
from tfbivae.errors import ModelError
from tfbivae.training.checkpoints import Checkpoint
from tfbivae.training.loop import Loop
from tfbivae.training.record import Record
from tfbivae.training.schedule import train

SETTINGS = {"dimensions": 8, "epochs": 5, "patience": 5, "final_epochs": 2, "holdout": 0.1}

# The real command, but it saves after every epoch, and is killed after the epoch that it is told.
COMMAND = """
import functools, os, signal, sys, keras
from tfbivae import api, cli
def kill(epoch, logs):
    if epoch == int(sys.argv[1]):
        os.kill(os.getpid(), signal.SIGKILL)
api.Checkpoint = functools.partial(api.Checkpoint, seconds=0)
api.fit = functools.partial(api.fit, callbacks=[keras.callbacks.LambdaCallback(on_epoch_end=kill)])
sys.exit(cli.main(sys.argv[2:]))
"""


def words(data, out):
    settings = (f"{name}={value}" for name, value in SETTINGS.items())
    return ["train", data, "--out", out, "--resume", "--set", *settings]


@pytest.fixture(scope="module")
def loop(planted_file):
    return Loop(api.prepare(planted_file, **SETTINGS).build())


def run(loop, checkpoint=None, callbacks=(), **changes):
    loop.model.reset(loop.model.settings.with_changes(**{"seed": 0} | changes))
    return api.to_recommender(loop.model, train(loop, None, callbacks, checkpoint=checkpoint))


@pytest.fixture(scope="module")
def left_alone(loop):
    return run(loop)


def epochs_saved(out):
    return len(storage.read(f"{out}.checkpoint")[0]["record"]["history"]["loss"])


def test_a_run_killed_and_resumed_gives_the_same_lists(
    launch, cli, planted_file, left_alone, tmp_path
):
    command = words(planted_file, out := tmp_path / "model")
    (killed,) = launch(["-c", COMMAND, 3, *command])
    errors = killed.communicate()[1]
    assert killed.returncode == -9, errors
    assert (epochs_saved(out), out.exists()) == (3, False)

    resumed = cli(*command)
    assert "3/5" in resumed.err
    assert list(tmp_path.iterdir()) == [out]
    pd.testing.assert_frame_equal(tfbivae.load(out).recommend(), left_alone.recommend())
    assert tfbivae.load(out).record["history"] == left_alone.record["history"]


def test_a_job_that_loses_a_worker_goes_on_when_restarted(
    launch, planted_file, left_alone, tmp_path
):
    # The second worker reads the chief's checkpoint through a link, and has an --out of its own.
    outs = [tmp_path / "chief", tmp_path / "other"]
    (tmp_path / "other.checkpoint").symlink_to(tmp_path / "chief.checkpoint")
    (tmp_path / "chief.checkpoint").mkdir()
    chief, other = (words(planted_file, out) for out in outs)
    survivor, lost = launch(["-c", COMMAND, -1, *chief], ["-c", COMMAND, 2, *other])
    errors = survivor.communicate()[1]
    assert (lost.wait(), survivor.returncode) == (-9, 2), errors
    assert "Restart every worker with --resume" in errors.splitlines()[-1]
    saved = epochs_saved(outs[0])
    assert saved in (2, 3)

    workers = launch(["-m", "tfbivae", *chief], ["-m", "tfbivae", *other])
    (said, errors), (other_said, _) = (worker.communicate() for worker in workers)
    assert [worker.returncode for worker in workers] == [0, 0], errors
    assert f"{saved}/5" in errors
    assert said.startswith("Saved")
    assert (other_said, outs[1].exists()) == ("", False)
    np.testing.assert_allclose(
        tfbivae.load(outs[0]).users.values, left_alone.users.values, atol=1e-3
    )


def interrupt(after):
    epochs = iter(range(after))

    def count(epoch, logs):
        if next(epochs, None) is None:
            raise InterruptedError

    return [keras.callbacks.LambdaCallback(on_epoch_begin=count)]


@pytest.mark.parametrize("after", [1, 5, 6])
def test_every_phase_resumes_exactly(loop, left_alone, tmp_path, after):
    with pytest.raises(InterruptedError):
        run(loop, Checkpoint(tmp_path, False, 0), interrupt(after))
    resumed = run(loop, Checkpoint(tmp_path, True, 0), interrupt(7 - after))
    np.testing.assert_array_equal(resumed.users.values, left_alone.users.values)
    assert len(resumed.seen) == len(left_alone.seen)


def test_another_runs_checkpoint_is_refused(loop, tmp_path):
    run(loop, Checkpoint(tmp_path, False, 0))
    with pytest.raises(ModelError, match="had different seed"):
        run(loop, Checkpoint(tmp_path, True), seed=1)


def test_a_checkpoint_judged_on_other_rows_is_refused(loop, tmp_path):
    checkpoint, record = Checkpoint(tmp_path, True, 0), Record()
    first, second = (loop.model.data.matrix * factor for factor in (1, 2))
    checkpoint.set_model(loop.model)
    checkpoint.attach(loop.model, first, record, [])
    loop.model.stop_training = False
    checkpoint.on_epoch_end(0)
    with pytest.raises(ModelError, match="had different validation data"):
        checkpoint.attach(loop.model, second, record, [])


def test_a_model_is_never_overwritten_by_a_checkpoint(saved_model):
    with pytest.raises(ModelError, match="a model, not a checkpoint"):
        Checkpoint(saved_model, False)
