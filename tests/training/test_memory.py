import pytest

import tfbivae
from tfbivae.errors import SettingsError
from tfbivae.models.presets import Shape, resolve
from tfbivae.training import memory

MILLION_USERS = Shape(1_000_000, 200_000, 50_000_000)


def check(shape, **changes):
    return memory.check_memory(resolve(tfbivae.Settings(**changes), shape), shape)


@pytest.fixture(autouse=True)
def sixteen_gigabytes(monkeypatch):
    monkeypatch.setattr(memory, "memory_limit", lambda: 16e9)


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_a_million_users_are_let_into_sixteen_gigabytes(preset):
    assert 2e9 < check(MILLION_USERS, preset=preset) < 16e9


@pytest.mark.parametrize(
    ("shape", "changes", "cure"),
    [
        (MILLION_USERS, {"dimensions": 4096}, "dimensions"),
        (MILLION_USERS, {"sampled_columns": 0, "batch_size": 8192}, "batch_size"),
        (MILLION_USERS._replace(entries=10**9), {}, "the number of interactions"),
    ],
)
def test_a_refusal_names_the_largest_part(shape, changes, cure):
    with pytest.raises(SettingsError, match=rf"16\.0 GB\. Lower .*{cure}"):
        check(shape, **changes)


def test_a_job_that_cannot_fit_is_refused_before_a_model_is_built(
    cli, planted_file, tmp_path, monkeypatch
):
    monkeypatch.setattr(memory, "memory_limit", lambda: 1e8)
    monkeypatch.delattr("tfbivae.api.BiVAE")
    result = cli("train", planted_file, "--out", tmp_path / "model")
    assert (result.status, list(tmp_path.iterdir())) == (2, [])
    assert "Training would need about" in result.err.splitlines()[-1]
