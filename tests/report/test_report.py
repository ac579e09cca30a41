import base64
import json
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest

from tfbivae import diagnose, write_interactions
from tfbivae.report import accuracy, subject

TITLE = '<script>alert(1)</script> "><img src=x onerror=1> &amp; $x$ é 映'
RECORD = {
    "history": {
        "loss": [9, 8, 7, 5, 5, 4],
        "val_ndcg": [0.1, 0.3, 0.2, None, 0.3, 0.4],
        "critic_loss": [None, None, None, 0.2, 0.1, 0.1],
    },
    "phases": [
        {"label": "Training", "after": 0},
        {"label": "Critic", "after": 3},
        {"label": "Actor-critic", "after": 5},
        {"label": "With every row", "after": 6},
    ],
    "best_epoch": 6,
    "critic": {"metric": "ndcg@9", "predicted": [0.1, 0.5], "true": [0, 0.6], "correlation": 1.0},
    "unit_variance": {"users": [0, 0.0009, 0.0011, 2], "items": [0.5, 0.5, 0.5, 0.001]},
}


class Parsed(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.texts = set(), [], []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes += attributes

    def handle_data(self, text):
        self.texts.append(text)


@pytest.fixture(scope="module")
def parts(make_interactions):
    """Dense training, validation and test matrices; and the same under ids that hold markup."""
    random = np.random.default_rng(0)
    taken = random.random((50, 40)) < random.uniform(0.2, 0.9, 40)
    dense = taken & (random.choice(3, taken.shape, p=[0.6, 0.1, 0.3]) == np.c_[:3][..., None])
    ids = [f"<b>{n}" for n in range(50)], [f"<i>{n}" for n in range(40)]
    return dense, [make_interactions(part, *ids) for part in dense]


@pytest.fixture(scope="module")
def model(parts, make_recommender):
    return make_recommender(
        seen=parts[1][0], record=RECORD, settings={"preset": "<u>", "ract": True}
    )


@pytest.fixture(scope="module")
def page(model, parts):
    titles = dict.fromkeys(model.seen.items[::2], TITLE)
    return diagnose(model, parts[1][2], exclude=parts[1][1], titles=titles, k=5)


def listed(model, excluded):
    """A mask of each user's top five."""
    scores = np.where(excluded, -np.inf, model.scores(np.arange(50)))
    return scores >= np.sort(scores, 1)[:, [-5]]


def bounds(group):
    return int(group["group"].split()[0]), int(group["group"].split()[-1])


def test_titles_ids_and_settings_stay_text(page):
    parsed = Parsed(page.html())
    assert not parsed.tags & {"script", "b", "i", "u", "link", "a"}
    assert not [name for name, _ in parsed.attributes if name.startswith("on")]
    assert TITLE in parsed.texts
    for start in (f"{TITLE} (", "<i>", "User <b>", "preset = <u>"):
        assert any(text.startswith(start) for text in parsed.texts)


def test_page_holds_its_figures_and_a_notebook_gets_the_same(page):
    sources = [value for name, value in Parsed(page.html()).attributes if name in ("src", "href")]
    assert len(sources) == 6
    assert all(source.startswith("data:image/svg+xml;") for source in sources)
    assert page._repr_html_() in page.html()


def test_recall_by_item_popularity_matches_a_naive_count(page, model, parts):
    train, validation, test = parts[0]
    hits, degrees = listed(model, train | validation) & test, train.sum(0)
    covered = np.zeros(40, int)
    for group in page.as_dict()["by_item_popularity"]:
        low, high = bounds(group)
        covered += (items := (low <= degrees) & (degrees <= high))
        found, wanted = hits[:, items].sum(1), test[:, items].sum(1)
        assert group["model"] == pytest.approx(np.mean(found[wanted > 0] / wanted[wanted > 0]))
    assert (covered[test.any(0)] == 1).all()


def test_groups_of_users_add_up_to_the_whole(page, parts):
    (train, _, test), figures = parts[0], page.as_dict()
    degrees, groups = train.sum(1)[test.any(1)], figures["by_user_activity"]
    sizes = [np.sum((low <= degrees) & (degrees <= high)) for low, high in map(bounds, groups)]
    assert [group["users"] for group in groups] == sizes
    mean = np.average([group["model"] for group in groups], weights=sizes)
    assert mean == pytest.approx(figures["accuracy"]["metrics"]["ndcg@5"])


def test_coverage_and_active_units_match_a_naive_count(page, model, parts):
    figures, train = page.as_dict(), parts[0][0]
    places, head = listed(model, train).sum(0), np.argsort(-train.sum(0), kind="stable")[:4]
    assert figures["coverage"]["share"] == np.mean(places > 0)
    assert figures["coverage"]["most_popular_tenth"] == pytest.approx(
        {"lists": places[head].sum() / 250, "training": train[:, head].sum() / train.sum()}
    )
    assert figures["active_units"] == {"users": 2, "items": 3}


def test_a_ract_run_shows_its_phases_and_its_critic(page):
    text = " ".join(Parsed(page.html()).texts)
    assert "Training, epochs 1 to 3; Critic, epochs 4 to 5; Actor-critic, epochs 6 to 6." in text
    assert "one of 2 users that the critic never trained on" in text
    assert "The correlation is 1.00" in text
    [curves] = [part for part in page.sections if part.title == "Learning curves"]
    drawing = base64.b64decode(dict(Parsed(curves.content[0]).attributes)["src"].split(",")[1])
    assert all(word in drawing for word in (b"negative ELBO", b"masked entries", b"Actor-critic"))


def test_a_tiny_model_with_no_record_and_no_test_gets_what_can_be_shown(
    make_recommender, make_interactions
):
    page = diagnose(make_recommender(seen=make_interactions([[1, 1], [1, 0]])))
    assert repr(page) == "<Page: Accuracy, Coverage, Sample lists>"
    assert "Pass --test" in page.html()


def test_many_users_are_sampled_and_unknown_ones_are_misses(model, parts, monkeypatch):
    for module in (subject, accuracy):
        monkeypatch.setattr(module, "MOST_USERS", 45)
    strangers = pd.DataFrame({"user": [f"new{n}" for n in range(30)], "item": "new"})
    known = pd.DataFrame({"user": model.seen.users[parts[0][2][:, 0]], "item": "<i>0"})
    page = diagnose(
        model, pd.concat([strangers] * 2 + [known, known.assign(user=known.user + "x")])
    )
    assert "Scored 45 users, drawn at random from" in page.html()
    first = page.as_dict()["by_user_activity"][0]
    assert (first["group"], first["model"]) == ("0", 0)


def test_command_writes_the_page_and_prints_its_figures(cli, model, parts, page, tmp_path):
    model.save(tmp_path / "model")
    for name, part in zip(("validation", "test"), parts[1][1:], strict=True):
        write_interactions(part, tmp_path / f"{name}.csv")
    pd.DataFrame({"item": model.seen.items, "title": TITLE}).to_csv(tmp_path / "t.csv", index=False)
    result = cli(
        *["report", tmp_path / "model", "--out", tmp_path / "r.html", "--k", 5, "--json"],
        *["--test", tmp_path / "test.csv", "--exclude", tmp_path / "validation.csv"],
        *["--titles", tmp_path / "t.csv"],
    )
    expected = page.as_dict()["accuracy"]["metrics"]
    assert json.loads(result.out)["accuracy"]["metrics"] == pytest.approx(expected)
    assert TITLE in Parsed((tmp_path / "r.html").read_text("utf-8")).texts


def test_command_never_replaces_a_data_file(cli, saved_model, tmp_path):
    (data := tmp_path / "orders.csv").write_text("mine")
    result = cli("report", saved_model, "--out", data)
    assert (result.status, data.read_text()) == (2, "mine")
    assert ".html" in result.err
