import json
import subprocess
import sys

import numpy as np
import pytest
from scipy import stats

from tfbivae import baselines, compare, comparison, write_interactions
from tfbivae.baselines.searching import Method
from tfbivae.errors import InputError
from tfbivae.evaluation import Popularity

QUICK = ["ease", "popularity"]


@pytest.fixture(scope="module")
def folder(split, tmp_path_factory):
    folder = tmp_path_factory.mktemp("split")
    for name, part in split._asdict().items():
        write_interactions(part, folder / f"{name}.csv")
    return folder


def naive_ndcg(model, split, k, keep_seen):
    users, items = model.seen.users, model.seen.items
    train, validation, test = (part.aligned(users, items).toarray() for part in split)
    scores = model.scores(np.arange(len(users)))
    scores[(train + validation > 0) & (not keep_seen)] = -np.inf
    discount = 1 / np.log2(np.arange(k) + 2)
    return [
        wanted[np.argsort(-row, kind="stable")[:k]] @ discount / discount[: int(wanted.sum())].sum()
        for row, wanted in zip(scores, test, strict=True)
        if wanted.any()
    ]


@pytest.mark.parametrize("keep_seen", [False, True])
def test_means_intervals_and_p_values_match_a_naive_evaluation(split, keep_seen):
    result = compare(split, QUICK, k=20, keep_seen=keep_seen)
    ease, popular = (naive_ndcg(e.model, split, 20, keep_seen) for e in result.entries.values())
    figures = result.as_dict()["models"]["popularity"]
    assert figures["metrics"]["ndcg@20"] == pytest.approx(np.mean(popular))
    interval = stats.ttest_1samp(popular, 0).confidence_interval()
    assert figures["intervals"]["ndcg@20"] == pytest.approx(list(interval))
    p = stats.ttest_rel(ease, popular).pvalue
    assert figures["p_values"]["ndcg@20"] == pytest.approx(p, abs=0)
    assert result.table()["change"].tolist() == pytest.approx([0, sum(popular) / sum(ease) - 1])


def test_the_test_part_has_no_say_in_the_search(split):
    half = split.test.select(np.arange(len(split.test)) % 2 == 0)
    first, second = (compare(split._replace(test=t), "ease").entries for t in (split.test, half))
    scores = [[trial["val_ndcg"] for trial in e["ease"].search.trials] for e in (first, second)]
    assert scores[0] == scores[1]
    assert first["ease"].report.metrics != second["ease"].report.metrics


def test_parts_that_are_not_given_are_held_out(split):
    whole = compare(split.train, "popularity").entries["popularity"]
    assert len(whole.model.seen) == pytest.approx(0.8 * len(split.train), abs=1)
    given = compare(split.train, "popularity", test=split.test).entries["popularity"]
    assert len(given.model.seen) == pytest.approx(0.9 * len(split.train), abs=1)
    assert given.report.counts["test_rows"] == len(split.test)


def test_known_only_scores_the_same_users_when_one_model_knows_more(split, make_interactions):
    test = split.test.merged(make_interactions([[1]], ["newcomer"], ["i0"]))
    wider = Popularity(split.train.merged(make_interactions([[1]], ["newcomer"], ["i1"])))
    models = {"wider": Method(lambda task: lambda: iter([(0, wider)])), "ease": "ease"}
    result = compare(split._replace(test=test), models, known_only=True)
    first, second = (entry.report.per_user.index for entry in result.entries.values())
    assert list(first) == list(second) == list(split.test.users)


def test_labels_can_name_fixed_methods(split):
    models = {"stiff": baselines.method("ease").fixing(penalty=7), "plain": "Popularity"}
    result = compare(split, models)
    assert list(result.entries) == ["stiff", "plain"]
    assert "stiff: penalty=7" in repr(result)


def test_a_default_model_that_cannot_run_is_left_out_with_a_warning(split, monkeypatch):
    monkeypatch.setattr(comparison, "DEFAULT_MODELS", ("popularity", "ease", "als"))
    monkeypatch.setattr(comparison, "_QUICK_EASE", 10)
    monkeypatch.setitem(sys.modules, "implicit.cpu.als", None)
    with pytest.warns(UserWarning, match="Left out") as warned:
        assert list(compare(split).entries) == ["popularity"]
    assert len(warned) == 2
    with pytest.raises(InputError, match="implicit"):
        compare(split, ["als"])


def test_all_models_leaves_out_an_ease_too_large_for_memory(split, monkeypatch):
    monkeypatch.setattr(baselines, "NAMES", tuple(QUICK))
    monkeypatch.setattr("tfbivae.baselines.ease.memory_limit", lambda: 50_000)
    with pytest.warns(UserWarning, match="Left out ease. EASE inverts a matrix of 80 x 80"):
        assert list(compare(split, baselines.NAMES).entries) == ["popularity"]
    with pytest.raises(InputError, match="EASE inverts"):
        compare(split, QUICK)


def test_each_method_is_prepared_once_and_before_any_fit(split):
    events = []

    def prepare(task):
        events.append("prepare")
        return lambda: events.append("fit") or iter([(0, Popularity(task.train))])

    compare(split, {"first": Method(prepare), "second": Method(prepare)})
    assert events == ["prepare", "prepare", "fit", "fit"]


def test_command_trains_bivae_with_its_settings_beside_a_baseline(cli, folder):
    result = cli(
        *["compare", folder, "--models", "bivae", "popularity", "--k", 10, "--json"],
        *["--epochs", 2, "--set", "dimensions=8"],
    )
    figures = json.loads(result.out)
    assert figures["reference"] == "bivae"
    ours, popular = figures["models"].values()
    assert ours["settings"]["epochs"] <= 2
    assert ours["intervals"]["ndcg@10"][0] > popular["intervals"]["ndcg@10"][1]
    assert popular["p_values"]["ndcg@10"] < 0.001


def test_command_prints_a_table_and_needs_no_tensorflow_for_it(folder):
    script = (
        "import sys; from tfbivae.cli import main; "
        "sys.exit(main(sys.argv[1:]) or 'tensorflow' in sys.modules)"
    )
    words = ["compare", folder, "--models", *QUICK, "--trials", "1"]
    out = subprocess.check_output([sys.executable, "-c", script, *words], text=True)
    assert out.startswith("Protocol: full ranking; seen items left out")
    assert "ease: penalty=200 (more --trials may find better)" in out


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (". --models slim", "no model 'slim'"),
        (". --models ease --epochs 3", "for the model bivae"),
        (". --models ease --k 0", "k must be"),
        (". --test test.csv", "it holds a split"),
        ("train.csv --validation test.csv", "--validation needs --test"),
        ("train.csv --validation validation.csv --test train.csv", "has seen every"),
        ("train.csv --validation train.csv --test test.csv", "has seen every"),
    ],
)
def test_faults_are_refused_before_any_training(cli, folder, monkeypatch, words, message):
    monkeypatch.chdir(folder)
    result = cli("compare", *words.split())
    assert (result.status, result.out) == (2, "")
    assert message in result.err.splitlines()[-1]
    assert "Training" not in result.err
