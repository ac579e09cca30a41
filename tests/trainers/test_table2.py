"""Table 2's script, on made-up files in the formats of the original downloads."""

import bz2
import importlib
import runpy
from pathlib import Path

import pytest

from tfbivae import baselines

TRAINERS = Path(__file__).parents[2] / "trainers"
PAIRS = [(user, item) for user in range(1, 61) for item in range(1, 91) if (user + item) % 3 == 0]
FORMATS = {
    "ml-100k/u.data": ("", "{}\t{}\t3\t881250949\n"),
    "ml-1m/ratings.dat": ("", "{}::{}::3::978300760\n"),
    "ml-20m/ratings.csv": ("userId,movieId,rating,timestamp\n", "{},{},3.5,1112486027\n"),
    "ratings_Office.csv": ("", "{},{},5.0,1362268800\n"),
    "reviews_Office.json": ("", '{{"reviewerID": "{}", "asin": "{}", "overall": 5.0}}\n'),
    "ratings_data.txt.bz2": ("", " {} {} 4\n"),
}


@pytest.fixture
def paper(monkeypatch):
    monkeypatch.syspath_prepend(TRAINERS)
    return importlib.import_module("paper")


def write(folder, name, pairs):
    header, line = FORMATS[name]
    text = (header + "".join(line.format(*pair) for pair in pairs)).encode()
    (folder / name).parent.mkdir(exist_ok=True)
    (folder / name).write_bytes(bz2.compress(text) if name.endswith(".bz2") else text)
    return str(folder / name.split("/")[0])


@pytest.mark.parametrize("name", FORMATS)
def test_each_download_is_filtered_and_split_80_10_10(paper, tmp_path, name):
    path = write(tmp_path, name, [*PAIRS, (99, 1)])
    [dataset] = paper.datasets(paper.parser("").parse_args([path, "--min-count", "5"]))
    assert [len(part) for part in dataset.split] == [1440, 180, 180]
    assert sorted(map(int, dataset.split.train.users)) == list(range(1, 61))


def test_only_learning_rates_are_searched(paper):
    for method in (paper.bivae(), *map(paper.baseline, ["Gauss-PF", "NeuMF", "VAE-Mult"])):
        assert [name for name, one in method.ranges.items() if one.values[1:]] == ["learning_rate"]


def test_a_significant_gain_over_the_vaes_gets_a_star(paper, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("tfbivae.baselines.variational.VAE_MULT", baselines.method("popularity"))
    words = [write(tmp_path, "ml-100k/u.data", PAIRS), "--models", "HPF", "VAE-Mult"]
    monkeypatch.setattr("sys.argv", ["table2", *words])
    runpy.run_path(TRAINERS / "table2.py", run_name="__main__")
    title, _, hpf, vae = capsys.readouterr().out.strip().splitlines()
    assert "seen items kept" in title
    assert (hpf.count("*"), vae.count("*")) == (2, 0)
