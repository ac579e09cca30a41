import json
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

from tfbivae.errors import ModelError
from tfbivae.export import build, publishing
from tfbivae.export.tables import Tables


@pytest.fixture
def quick_build(monkeypatch):
    """Stands in for the child process."""

    def write(tables, draft):
        draft.mkdir()
        (draft / "saved_model.pb").write_text(str(draft))

    monkeypatch.setattr(publishing, "_build", write)


def test_the_graph_uses_tfrs_and_only_operations_that_tf_serving_has(version):
    [graph] = SavedModel.FromString((version / "saved_model.pb").read_bytes()).meta_graphs
    nodes = [node for function in graph.graph_def.library.function for node in function.node_def]
    assert not [node.op for node in nodes if "PyFunc" in node.op or "Xla" in node.op]
    assert not [node for node in nodes if node.attr["_XlaMustCompile"].b]
    assert max(node.ByteSize() for node in nodes if node.op == "Const") < 2000  # no tables
    if find_spec("tensorflow_recommenders"):
        assert any("brute_force" in node.name for node in nodes)


@pytest.mark.skipif(sys.platform != "linux", reason="opens TensorFlow's library by its Linux name")
def test_the_loader_of_tf_serving_runs_it_without_any_python_package(shop, version):
    [graph] = SavedModel.FromString((version / "saved_model.pb").read_bytes()).meta_graphs
    signature = graph.signature_def["serving_default"]
    tensors = signature.inputs["user_id"], signature.inputs["k"], signature.outputs["item_ids"]
    command = [sys.executable, "-S", Path(__file__).with_name("c_session.py")]
    command += [Path(tf.__file__).with_name("libtensorflow_cc.so.2"), version, "顧客", "5"]
    out = subprocess.check_output([*command, *(tensor.name for tensor in tensors)])
    assert json.loads(out) == shop.recommend("顧客", 5).item.tolist()


def test_towers_and_parquet_vectors_multiply_to_the_scores(shop, version):
    scores = shop.scores(np.arange(len(shop.seen.users)))
    users, items = (pd.read_parquet(version / f"vectors/{s}.parquet") for s in ("users", "items"))
    assert (users.id.tolist(), items.id.tolist()) == (list(shop.seen.users), list(shop.seen.items))
    np.testing.assert_allclose(np.stack(users.vector) @ np.stack(items.vector).T, scores, atol=1e-4)

    loaded = tf.saved_model.load(str(version))
    catalogue = loaded.item_tower(tf.constant(items.id.tolist())).numpy().T
    queries = loaded.user_tower(tf.constant([*users.id, "stranger"])).numpy()
    np.testing.assert_allclose(queries @ catalogue, [*scores, shop.items.bias], atol=1e-4)
    [query] = loaded.history_tower(tf.constant([["i1", "i2", ""]]), tf.constant([2])).numpy()
    best = shop.recommend_from_history(["i1", "i2"], keep_seen=True).score
    np.testing.assert_allclose(np.sort(query @ catalogue)[::-1][:10], best, atol=1e-4)


def test_the_check_refuses_a_graph_that_gives_other_scores(shop, version):
    tables = Tables.of(shop.seen, shop.users, shop.items, shop.fold_in, repeats=True)
    with pytest.raises(ModelError, match="does not give the model's scores"):
        build.check(tables, version)


def test_exports_at_the_same_time_each_get_a_new_number(recommender, quick_build, tmp_path):
    (tmp_path / "7").mkdir()
    with ThreadPoolExecutor(8) as pool:
        folders = list(pool.map(recommender.export, [tmp_path] * 24))
    assert sorted(int(path.name) for path in tmp_path.iterdir()) == list(range(7, 32))
    assert len({(folder / "saved_model.pb").read_text() for folder in folders}) == 24


def test_a_tilde_is_the_home_folder(recommender, quick_build, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    assert recommender.export("~/served") == tmp_path / "served/1"


def test_a_failed_build_leaves_nothing(recommender, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "executable", shutil.which("false"))
    with pytest.raises(ModelError, match="no version was added: its process ended with status 1"):
        recommender.export(tmp_path)
    assert not list(tmp_path.iterdir())


def test_a_model_that_is_not_finite_is_refused(recommender, tmp_path):
    recommender.items.values[3, 0] = np.nan
    with pytest.raises(ModelError, match="NaN"):
        recommender.export(tmp_path / "served")
    assert not (tmp_path / "served").exists()


def test_only_old_leftovers_of_killed_exports_are_removed(recommender, quick_build, tmp_path):
    for name in (".exporting-killed", ".exporting-running", "notes"):
        (tmp_path / name).mkdir()
        if name != ".exporting-running":
            os.utime(tmp_path / name, (0, 0))
    recommender.export(tmp_path)
    assert {path.name for path in tmp_path.iterdir()} == {".exporting-running", "notes", "1"}


def test_the_command_prints_the_version_or_one_line(cli, saved_model, quick_build, tmp_path):
    assert cli("export", saved_model, tmp_path / "served").out == f"{tmp_path / 'served' / '1'}\n"
    assert json.loads(cli("export", saved_model, tmp_path / "served", "--json").out)["version"] == 2
    (tmp_path / "file").write_text("mine")
    result = cli("export", saved_model, tmp_path / "file")
    assert (result.status, result.err.count("\n")) == (2, 1)
    assert (tmp_path / "file").read_text() == "mine"
