import errno
import itertools
import os
import subprocess
import sys

import numpy as np
import pytest

from tfbivae import storage
from tfbivae.errors import ModelError


def save(folder, number):
    storage.write(folder, {"number": number}, {name: np.full(9, number) for name in "ab"})


def saved_number(folder):
    content, arrays = storage.read(folder)
    assert arrays["a"].tolist() == arrays["b"].tolist() == [content["number"]] * 9
    return content["number"]


def at_sync(monkeypatch, step, action):
    """Runs `action` in place of one of a save's calls of fsync, which follow each of its steps."""
    calls = itertools.count()
    monkeypatch.setattr(os, "fsync", lambda _: next(calls) == step and action())


@pytest.mark.parametrize("step", range(3))
@pytest.mark.parametrize("fault", [OSError(errno.ENOSPC, "No space left"), KeyboardInterrupt()])
def test_a_failed_save_changes_nothing(tmp_path, monkeypatch, step, fault):
    def fail():
        raise fault

    save(tmp_path / "old", 1)
    before = sorted(tmp_path.rglob("*"))
    for name in "old", "new":
        at_sync(monkeypatch, step, fail)
        with pytest.raises(ModelError if isinstance(fault, OSError) else KeyboardInterrupt):
            save(tmp_path / name, 2)
    assert sorted(tmp_path.rglob("*")) == before
    assert saved_number(tmp_path / "old") == 1


KILLED_SAVE = """
import itertools, os, sys, numpy as np
from tfbivae import storage
calls = itertools.count()
os.fsync = lambda _: next(calls) == int(sys.argv[2]) and os._exit(9)
storage.write(sys.argv[1], {"number": 2}, {name: np.full(9, 2) for name in "ab"})
"""


@pytest.mark.parametrize(
    ("step", "earlier", "survivor"), [(1, 1, 1), (3, 1, 1), (4, 1, 2), (1, 0, 0)]
)
def test_a_killed_save_leaves_one_whole_model(tmp_path, step, earlier, survivor):
    if earlier:
        save(tmp_path, earlier)
    assert subprocess.call([sys.executable, "-c", KILLED_SAVE, tmp_path, str(step)]) == 9
    if survivor:
        assert saved_number(tmp_path) == survivor
    save(tmp_path, 3)
    assert saved_number(tmp_path) == 3
    assert len(list(tmp_path.iterdir())) == 2


@pytest.mark.parametrize("step", range(4))
def test_of_two_saves_at_once_the_overtaken_one_fails(tmp_path, monkeypatch, step):
    at_sync(monkeypatch, step, lambda: save(tmp_path, 2))
    with pytest.raises(ModelError, match="could not save"):
        save(tmp_path, 1)
    assert saved_number(tmp_path) == 2


def test_a_save_during_a_load_gives_the_new_model(tmp_path, monkeypatch):
    save(tmp_path, 1)

    def replaced_first(*arguments):
        monkeypatch.undo()
        save(tmp_path, 2)
        return storage._mapped(*arguments)

    monkeypatch.setattr(storage, "_mapped", replaced_first)
    assert saved_number(tmp_path) == 2


def test_other_files_are_never_harmed(tmp_path):
    save(tmp_path / "model", 1)
    (notes := tmp_path / "model" / "notes.txt").write_text("mine")
    save(tmp_path / "model", 2)
    for place in tmp_path, notes, notes / "below":
        with pytest.raises(ModelError, match="Choose"):
            save(place, 3)
    storage.remove(tmp_path / "model")
    assert [file.read_text() for file in notes.parent.iterdir()] == ["mine"]


def test_large_arrays_are_verified_on_request(tmp_path, monkeypatch):
    monkeypatch.setattr(storage, "_ALWAYS_VERIFIED", 8)
    save(tmp_path, 1)
    np.save(next(tmp_path.glob("*/*a.npy")), np.full(9, 5))
    assert storage.read(tmp_path)[1]["a"][0] == 5
    with pytest.raises(ModelError, match=r"a\.npy is not what was saved"):
        storage.read(tmp_path, verify=True)


def test_a_pickle_is_never_loaded(tmp_path):
    save(tmp_path, 1)
    np.save(next(tmp_path.glob("*/*a.npy")), np.array([{}] * 9), allow_pickle=True)
    with pytest.raises(ModelError, match="not an array"):
        storage.read(tmp_path)
