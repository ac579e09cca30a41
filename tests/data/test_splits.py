import json
from functools import partial

import numpy as np
import pandas as pd
import pytest

from tfbivae.data.files import replacing
from tfbivae.data.reading import read_interactions, read_like
from tfbivae.data.splits import leave_last_out, random_split, time_split, user_split
from tfbivae.data.writing import write_interactions
from tfbivae.errors import InputError

SEEDS = range(8)


def log(seed, rows=600):
    """Long-tailed, with repeated pairs, shared times and users of one item."""
    random = np.random.default_rng(seed)
    columns = {
        "user": random.geometric(0.04, rows),
        "item": random.geometric(0.06, rows),
        "quantity": random.integers(1, 9, rows) / 8,
        "timestamp": random.integers(0, 80, rows),
    }
    return pd.DataFrame(columns).astype({"user": str, "item": str})


def entries(data):
    pairs = zip(data.users[data.rows()], data.items[data.matrix.indices], strict=True)
    return dict(zip(pairs, zip(data.matrix.data, data.times, strict=True), strict=True))


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("split", [random_split, time_split, leave_last_out, user_split])
def test_every_pair_lands_in_exactly_one_part(split, seed):
    frame = log(seed)
    merged = frame.groupby(["user", "item"]).agg({"quantity": "sum", "timestamp": "min"})
    parts = split(read_interactions(frame, counts=True))
    found = sorted((*pair, *entry) for part in parts for pair, entry in entries(part).items())
    assert found == sorted(merged.reset_index().itertuples(index=False, name=None))
    assert all(part.user_degrees().all() and part.item_degrees().all() for part in parts)


@pytest.mark.parametrize("split", [random_split, leave_last_out, user_split])
def test_a_split_follows_its_seed_and_not_the_order_of_rows(split):
    frame = log(0).assign(timestamp=1)
    assert entries(split(frame, 1).test) == entries(split(frame[::-1], 1).test)
    assert entries(split(frame, 1).test) != entries(split(frame, 2).test)


def test_a_random_split_has_the_shares_asked_for():
    frame = pd.DataFrame({"user": np.arange(200) // 10, "item": np.arange(200) % 10})
    assert list(map(len, random_split(frame))) == [160, 20, 20]
    assert list(map(len, random_split(frame, validation=0, test=0.25))) == [150, 0, 50]


@pytest.mark.parametrize("seed", SEEDS)
def test_a_time_split_never_trains_on_the_future(seed):
    train, validation, test = parts = time_split(log(seed))
    assert train.times.max() < validation.times.min()
    assert validation.times.max() < test.times.min()
    assert len(train) / sum(map(len, parts)) == pytest.approx(0.8, abs=0.03)


@pytest.mark.parametrize("seed", SEEDS)
def test_leave_last_out_takes_the_latest_and_leaves_everyone_in_training(seed):
    frame = log(seed)
    parts = [entries(part) for part in leave_last_out(frame)]
    for user, count in frame.groupby("user")["item"].nunique().items():
        train, validation, test = (
            [time for (owner, _), (_, time) in part.items() if owner == user] for part in parts
        )
        assert (len(validation), len(test)) == (count > 2, count > 1)
        assert sorted(train) + validation + test == sorted(train + validation + test)


@pytest.mark.parametrize("seed", SEEDS)
def test_held_out_users_are_new_and_have_a_history_and_something_to_find(seed):
    parts = user_split(log(seed), seed)
    train, validation, test = (set(part.users) for part in parts[::2])
    assert not train & validation and not train & test and not validation & test
    for history, held_out in (parts[1:3], parts[3:]):
        assert list(history.users) == list(held_out.users)
        total = history.user_degrees() + held_out.user_degrees()
        assert np.abs(held_out.user_degrees() - 0.2 * total).max() < 1


@pytest.mark.parametrize(
    ("split", "cause"),
    [
        (partial(random_split, test=0.9), "less than 1"),
        (partial(random_split, test=float("nan")), "less than 1"),
        (partial(random_split, seed=-1), "--seed"),
        (partial(user_split, held_out=1), "--held-out"),
        (time_split, "validation part empty"),
    ],
)
def test_a_split_that_cannot_be_made_is_refused(split, cause):
    with pytest.raises(InputError, match=cause):
        split(log(0).assign(timestamp=5))


@pytest.mark.parametrize("name", ["a.csv", "a.tsv", "a.csv.gz", "a.parquet"])
def test_written_interactions_read_back_exactly(tmp_path, name):
    ids = ["007", "7", "NA", "a,b", "c\td", '"e"', 'f"', "=1+1", "é", "g::h", "1.10", "2" * 19]
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.choice(ids, (99, 2)), columns=["user", "item"])
    frame = frame.assign(value=random.lognormal(0, 9, 99), time=random.uniform(0, 2e9, 99))
    data = read_interactions(frame, counts=True)
    write_interactions(data, tmp_path / name)
    assert entries(read_like(tmp_path / name, data.options)) == entries(data)


def test_an_interrupted_write_leaves_the_earlier_file(tmp_path):
    path = tmp_path / "train.csv"
    path.write_text("earlier")
    with pytest.raises(KeyboardInterrupt), replacing(path) as draft:
        draft.write_text("half")
        raise KeyboardInterrupt
    assert [file.read_text() for file in tmp_path.iterdir()] == ["earlier"]


@pytest.mark.parametrize(
    ("method", "split"),
    [
        ("random", random_split),
        ("time", time_split),
        ("last", leave_last_out),
        ("users", user_split),
    ],
)
def test_the_command_writes_what_the_function_returns(cli, tmp_path, method, split):
    log(0).to_csv(tmp_path / "log.csv")
    result = cli(
        "split", f"{tmp_path}/log.csv", "--out", f"{tmp_path}/s", "--method", method, "--json"
    )
    reported = json.loads(result.out)["parts"]
    for name, part in split(log(0))._asdict().items():
        assert entries(read_interactions(tmp_path / "s" / f"{name}.csv")) == entries(part)
        assert reported[name]["interactions"] == len(part)


def test_the_command_replaces_files_only_when_told_and_never_its_input(cli, tmp_path):
    source, other = tmp_path / "train.csv", tmp_path / "other" / "test.csv"
    log(0).to_csv(source)
    other.parent.mkdir()
    other.write_text("mine")
    before = source.read_text()
    assert cli("split", str(source), "--out", str(tmp_path), "--overwrite").status == 2
    assert cli("split", str(source), "--out", str(other.parent)).status == 2
    assert (source.read_text(), other.read_text()) == (before, "mine")
    assert cli("split", str(source), "--out", str(other.parent), "--overwrite").status == 0
    assert other.read_text().startswith("user,item,timestamp\n")
