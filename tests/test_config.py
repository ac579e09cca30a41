import pytest

from tfbivae.config import Settings, read_settings
from tfbivae.errors import SettingsError
from tfbivae.models.presets import Shape, resolve


def test_a_misspelt_setting_suggests_the_nearest_name():
    with pytest.raises(SettingsError, match="Did you mean 'learning_rate'"):
        Settings.from_mapping({"learning_rte": 0.1})


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("epochs", -1),
        ("epochs", "2.5"),
        ("dropout", 1),
        ("learning_rate", "nan"),
        ("learning_rate", 0),
        ("hidden", ""),
        ("hidden", [40, -1]),
        ("likelihood", "poison"),
        ("repeats", "maybe"),
        ("seed", None),
    ],
)
def test_a_bad_value_names_its_setting(name, value):
    with pytest.raises(SettingsError, match=name):
        Settings.from_mapping({name: value})


def test_text_from_a_command_line_or_a_file_gives_the_same_settings(tmp_path):
    expected = Settings(hidden=(64, 32), dropout=0.5, epochs=3, repeats=True)
    typed = {"hidden": "64,32", "dropout": ".5", "epochs": "3", "repeats": "True"}
    (tmp_path / "a.toml").write_text("hidden = [64, 32]\ndropout = 0.5\nepochs = 3\nrepeats = true")
    assert Settings.from_mapping(typed) == expected
    assert Settings.from_mapping(read_settings(tmp_path / "a.toml")) == expected


@pytest.mark.parametrize("preset", ["default", "paper"])
@pytest.mark.parametrize("shape", [(2, 2, 2), (2, 2, 4), (900, 1700, 10**5), (10**7, 10**6, 10**9)])
def test_a_preset_fills_every_setting_and_keeps_those_given(preset, shape):
    settings = resolve(Settings(preset=preset, epochs=7), Shape(*shape))
    assert None not in vars(settings).values()
    assert settings.epochs == 7
