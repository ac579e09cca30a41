import io
import json

import pandas as pd
import pytest

from tfbivae import evaluate
from tfbivae.evaluation import ranking


@pytest.mark.parametrize(
    ("words", "call"),
    [
        ("recommend --user u1 u2 --user x", lambda m: m.recommend(["u1", "u2", "x"])),
        ("recommend --all --k 60 --keep-seen", lambda m: m.recommend(k=60, keep_seen=True)),
        ("recommend --user u1 --k 0", lambda m: m.recommend("u1", 0)),
        ("recommend --history i1 i2", lambda m: m.recommend_from_history(["i1", "i2"])),
        ("recommend --user u1 --spread", lambda m: m.recommend("u1", spread=True)),
        ("recommend --user u1 --explore --seed 3", lambda m: m.recommend("u1", explore=1, seed=3)),
        ("similar --item i1 --k 3", lambda m: m.similar_items("i1", 3)),
        ("similar --all-items", lambda m: m.similar_items()),
        ("similar --user u1 --deny u2", lambda m: m.similar_users("u1", deny="u2")),
        ("similar --users-for i1", lambda m: m.users_for("i1")),
        ("explain --user u1", lambda m: m.explain("u1")),
        (
            "explain --history i1 i2 --item i3",
            lambda m: m.explain(None, "i3", history=["i1", "i2"]),
        ),
    ],
)
def test_commands_give_the_librarys_lists(cli, recommender, saved_model, monkeypatch, words, call):
    monkeypatch.setattr(ranking, "_LIST_CELLS", 500)
    command, *flags = words.split()
    result = cli(command, saved_model, *flags, "--json")
    assert result.status == 0
    expected = call(recommender).to_dict("records")
    assert json.loads(result.out) == [pytest.approx(row, abs=1e-6) for row in expected]


def test_all_lists_go_to_a_file_or_to_standard_output(cli, saved_model, tmp_path):
    written = cli("recommend", saved_model, "--all", "--k", 2, "--out", tmp_path / "x.csv")
    text = (tmp_path / "x.csv").read_text()
    assert (written.out, "80 rows" in written.err) == ("", True)
    assert text.startswith("user,item,rank,score,source\nu0,")
    assert cli("recommend", saved_model, "--all", "--k", 2).out == text


def test_what_was_unknown_is_noted_apart_from_the_result(cli, saved_model):
    result = cli("recommend", saved_model, "--history", "i1", "gone")
    assert result.err == "Ignored 1 unknown item(s) in the history: 'gone'\n"
    assert "gone" not in result.out
    assert "1 unknown user" in cli("recommend", saved_model, "--user", "nobody", "u1").err
    assert "2 unknown items" in cli("similar", saved_model, "--item", "x", "y", "i1").err


def test_a_stock_table_is_a_deny_list(cli, saved_model, tmp_path):
    (stock := tmp_path / "stock.csv").write_text('Name,SKU\n"Jam, red",i1\n')
    result = cli("recommend", saved_model, "--all", "--allow", "i1", "i2", "--deny-file", stock)
    assert (set(pd.read_csv(io.StringIO(result.out))["item"]), result.err) == ({"i2"}, "")


def test_filters_and_titles_come_from_files(cli, saved_model, tmp_path):
    (stock := tmp_path / "stock.txt").write_bytes(b"\xef\xbb\xbfi1\r\ni2\r\n\r\ni3\r\n")
    (titles := tmp_path / "titles.csv").write_text("item,title\ni1,=1+1\ni2,a\x1b[2Jb\n")
    flags = "--keep-seen", "--allow-file", stock, "--deny", "i3", "--titles", titles
    table = pd.read_csv(io.StringIO(cli("recommend", saved_model, "--all", *flags).out))
    assert dict(table[["item", "title"]].values) == {"i1": "'=1+1", "i2": "a\x1b[2Jb"}
    shown = cli("recommend", saved_model, "--user", "u1", *flags)
    assert (shown.err, len(shown.out.splitlines())) == ("", 3)
    assert r"a\x1b[2Jb" in shown.out


@pytest.mark.parametrize("keep_seen", [False, True])
def test_evaluate_reports_what_the_library_does(cli, recommender, saved_model, tmp_path, keep_seen):
    test, validation = tmp_path / "test.csv", tmp_path / "validation.csv"
    for path, step in (test, 7), (validation, 11):
        path.write_text(
            "user,item\n" + "".join(f"u{n % 43},i{n * step % 61}\n" for n in range(200))
        )
    words = ["evaluate", saved_model, test, "--k", 5, 20, "--exclude", validation]
    words += ["--keep-seen"] * keep_seen
    report = evaluate(recommender, test, [5, 20], exclude=validation, keep_seen=keep_seen)
    assert json.loads(cli(*words, "--json").out) == report.as_dict() | {"k": [5, 20]}
    assert cli(*words).out == f"{report}\n"
