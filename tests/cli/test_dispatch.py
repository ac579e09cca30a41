import pkgutil
import subprocess
import sys
import warnings

import pytest

from tfbivae.cli import commands
from tfbivae.cli.commands import recommend


@pytest.mark.parametrize(
    "name", [module.name for module in pkgutil.iter_modules(commands.__path__)]
)
def test_every_command_is_listed_and_has_help(cli, capsys, name):
    assert name in cli().out
    with pytest.raises(SystemExit, match="0"):
        cli(name, "--help")
    assert capsys.readouterr().out.startswith(f"usage: tfbivae {name}")


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("recomend", "invalid choice"),
        ("recommend model", "--user"),
        ("recommend model --all --titels x", "--titels x. See `tfbivae recommend --help`"),
        ("recommend model --user u1 --k ten", "--k"),
        ("recommend model --user u1 --k -1", "0 or more"),
        ("recommend model --all --out x.xlsx", ".csv"),
        ("recommend model --all --deny-file gone.txt", "gone.txt"),
        ("recommend gone --all", "no such folder"),
        ("recommend . --all", "not a model"),
        ("explain model --user nobody", "nobody"),
        ("evaluate model gone.csv", "gone.csv"),
        ("train gone.csv --out new", "gone.csv"),
        ("train data.csv --out .", "not a model"),
        ("train data.csv --out data.csv", "is a file"),
        ("train data.csv --out new", "only one user"),
        ("train data.csv --out new --set epohcs=3", "epochs"),
        ("train data.csv --out new --set epochs", "NAME=VALUE"),
        ("demo --user nobody", "nobody"),
    ],
)
def test_a_fault_is_one_line_and_writes_nothing(cli, saved_model, monkeypatch, words, cause):
    monkeypatch.chdir(folder := saved_model.parent)
    (folder / "data.csv").write_text("user,item\na,x\na,y\n")
    before = sorted(folder.rglob("*"))
    result = cli(*words.split())
    assert (result.status, result.out) == (2, "")
    last = result.err.splitlines()[-1]
    assert last.startswith("tfbivae: error: ")
    assert cause in last
    assert sorted(folder.rglob("*")) == before


def test_ctrl_c_is_quiet(cli, monkeypatch):
    def interrupted(args):
        raise KeyboardInterrupt

    monkeypatch.setattr(recommend, "run", interrupted)
    assert vars(cli("recommend", "model", "--all")) == {"status": 130, "out": "", "err": ""}


def test_only_this_packages_user_warnings_are_shown(cli, monkeypatch):
    def warning(args):
        warnings.warn_explicit("RaCT diverged", UserWarning, "x.py", 1, "tfbivae.training.schedule")
        warnings.warn_explicit("noise", UserWarning, "x.py", 1, "keras.layers")

    monkeypatch.setattr(recommend, "run", warning)
    assert cli("recommend", "model", "--all").err == "RaCT diverged\n"


def test_a_closed_pipe_is_quiet(make_recommender, tmp_path):
    make_recommender(users=2000).save(tmp_path)
    words = [sys.executable, "-m", "tfbivae", "recommend", tmp_path, "--all", "--k", "50"]
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"user,item,rank,score,source\n"
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)


def test_help_and_lists_never_import_tensorflow(saved_model):
    script = """
import sys
from tfbivae.cli import main
main([])
assert main(["recommend", sys.argv[1], "--history", "i1"]) == 0
assert not {"tensorflow", "keras"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script, saved_model], check=True, capture_output=True)
