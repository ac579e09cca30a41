"""Tables 3 to 5 on made-up files in the formats of their downloads, and the other recipes."""

import bz2
import gzip
import importlib
import json
import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from tfbivae import random_split
from tfbivae.api import prepare
from tfbivae.baselines.searching import Method
from tfbivae.errors import InputError
from tfbivae.recommender import Vectors

TRAINERS = Path(__file__).parents[2] / "trainers"
PAIRS = [(user, item) for user in range(40) for item in range(30) if (user + item) % 3 == 0]


@pytest.fixture(autouse=True)
def importable(monkeypatch):
    monkeypatch.syspath_prepend(TRAINERS)


@pytest.fixture
def table(monkeypatch, capsys, make_recommender):
    """`table(number, *words)` -> the rows, and each BiVAE's keywords. Nothing is trained."""
    paper, keywords = importlib.import_module("paper"), []

    def untrained(*_, **options):
        def fits(task):
            record = {"unit_variance": {"users": [1, 0], "items": [1, 1]}}
            model = make_recommender(seen=task.train, record=record)
            return lambda **_: iter([(20, model), (100, model)])

        keywords.append(options)
        return Method(fits)

    def run(number, *words):
        monkeypatch.setattr("sys.argv", ["table", *map(str, words), "--json"])
        runpy.run_path(TRAINERS / f"table{number}.py", run_name="__main__")
        rows = json.loads(capsys.readouterr().out)["models"]
        return rows, dict(zip(rows, keywords, strict=True))

    monkeypatch.setattr(paper, "bivae", untrained)
    monkeypatch.setattr(paper, "baseline", untrained)
    return run


@pytest.fixture
def amazon(tmp_path):
    reviews = [{"reviewerID": f"A{u}", "asin": f"{i:04}", "reviewText": "good"} for u, i in PAIRS]
    products = [{"asin": f"{i:04}", "related": {"also_viewed": ["0001"]}} for i in range(25, 35)]
    products += [{"asin": "0002", "title": "Bob's pen"}, {"asin": "0003", "related": {}}]
    files = tmp_path / "reviews_Office_5.json.gz", tmp_path / "meta_Office.json.gz"
    for file, lines in zip(files, (map(json.dumps, reviews), map(repr, products)), strict=True):
        file.write_bytes(gzip.compress("\n".join(lines).encode()))
    return files


def test_table_4_takes_amazons_reviews_and_metadata_and_adds_no_items(table, amazon):
    rows, keywords = table(4, amazon[0], "--item-graph", amazon[1])

    assert list(rows) == ["SG", "CAP", "CAP-user-text", "CAP-item-graph"]
    assert (rows["CAP"]["active users"], rows["CAP"]["active items"]) == (1, 2)
    assert rows["SG"]["settings"]["epochs"] == 100
    assert rows["SG"]["ndcg, seen left out"] > rows["SG"]["metrics"]["ndcg@50"]
    [sources] = [given for given in keywords.values() if len(given) == 2]
    data = pd.DataFrame([(f"A{u}", f"{i:04}") for u, i in PAIRS], columns=["user", "item"])
    job = prepare(data, holdout=0, **sources)
    assert len(job.data.items) == 30
    assert any("graph for 6 of 30 items" in note for note in job.notes)


def test_table_5_takes_epinions_and_fixes_only_the_side_that_has_features(table, tmp_path):
    ratings, trust = tmp_path / "ratings_data.txt.bz2", tmp_path / "trust_data.txt.bz2"
    ratings.write_bytes(bz2.compress("".join(f" {u} {i} 4\n" for u, i in PAIRS).encode()))
    trust.write_bytes(bz2.compress(b" 1 2 1\n 2 3 1\n"))
    _, keywords = table(5, ratings, "--user-graph", trust)

    assert keywords["MoG"] == {"user_prior": "mixture", "item_prior": "mixture"}
    assert sorted(keywords["HPrior"].pop("user_graph").ids) == ["1", "2", "3"]
    assert keywords["HPrior"] == {"user_prior": "hprior"}


def test_table_3_has_both_models_with_both_likelihoods(table, amazon):
    _, keywords = table(3, amazon[0])
    assert list(keywords) == ["VAE-Bern", "VAE-Poiss", "BiVAE-Bern", "BiVAE-Poiss"]
    assert keywords["BiVAE-Bern"] == {"likelihood": "bernoulli"}


def test_reviews_given_as_metadata_are_refused(table, amazon, capsys):
    with pytest.raises(SystemExit, match="2"):
        table(4, amazon[0], "--item-graph", amazon[0])
    assert "found no also_viewed links" in capsys.readouterr().err


def test_ract_reuses_a_kept_model_only_on_its_own_split(make_recommender, tmp_path):
    data = pd.DataFrame(PAIRS, columns=["user", "item"])
    own, other = (random_split(data, seed).train for seed in (0, 1))
    make_recommender(seen=own).save(tmp_path)
    kept = importlib.import_module("ract").kept
    assert len(kept(tmp_path, own).seen) == len(own)
    with pytest.raises(InputError, match="another split"):
        kept(tmp_path, other)


def test_coclusters_join_documents_to_their_words(make_recommender):
    coclusters = importlib.import_module("coclusters")
    texts = pd.Series(["the gene protein", "Protein, gene", "web search", "web search once", "of"])
    data = coclusters.document_words(texts, 2)
    assert (list(data.users), list(data.items)) == (
        [0, 1, 2, 3],
        ["gene", "protein", "search", "web"],
    )
    with pytest.raises(InputError, match="Lower --min-count"):
        coclusters.document_words(texts, 3)

    model, topics = make_recommender(seen=data), np.eye(2)[[0, 0, 1, 1]]
    # An offset on one side alone, as a model without a bias learns, must not part the tables.
    model.users, model.items = (Vectors(topics + by, np.zeros(4), topics) for by in (9, -9))
    documents, words, _ = coclusters.cocluster(model, 2, 0)
    assert list(documents) == list(words) in ([0, 0, 1, 1], [1, 1, 0, 0])


def test_modularity_agrees_with_its_definition():
    random = np.random.default_rng(0)
    dense = random.random((30, 20)) < 0.3
    rows, columns = random.integers(4, size=30), random.integers(3, size=20)
    excess = dense - np.outer(dense.sum(1), dense.sum(0)) / dense.sum()
    found = importlib.import_module("coclusters").modularity(sparse.csr_array(dense), rows, columns)
    assert found == pytest.approx(excess[rows[:, None] == columns].sum() / dense.sum())
