"""Two logical devices, and two worker processes on loopback, against one device."""

from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

from tfbivae.errors import InputError
from tfbivae.training.distribution import choose_strategy

each_preset = pytest.mark.parametrize("preset", ["paper", "default"])


@pytest.fixture(scope="module")
def measure(launch, planted_file, tmp_path_factory):
    def run(processes, devices):
        outs = [tmp_path_factory.mktemp("replicas") / "out.npz" for _ in range(processes)]
        script = Path(__file__).with_name("replicas.py")
        for process in launch(*([script, planted_file, out, devices] for out in outs)):
            errors = process.communicate()[1]
            assert process.returncode == 0, errors
        return [dict(np.load(out)) for out in outs]

    return run


@pytest.fixture(scope="module")
def alone(measure):
    return measure(1, 1)[0]


@pytest.fixture(scope="module", params=[(1, 2), (2, 1)], ids=["two devices", "two workers"])
def spread(request, measure):
    return measure(*request.param)


@each_preset
def test_one_step_gives_the_gradients_of_one_device(alone, spread, preset):
    names = [name for name in alone if name.startswith(f"{preset}.step.")]
    assert sum(alone[name].any() for name in names) >= 8
    for name in names:
        for result in spread:
            tolerance = 1e-4 * np.abs(alone[name]).max()
            np.testing.assert_allclose(result[name], alone[name], atol=tolerance, err_msg=name)


@each_preset
def test_a_full_run_gives_the_ndcg_of_one_device(alone, spread, preset):
    ndcg, popularity = alone[f"{preset}.ndcg"]
    assert ndcg > 1.5 * popularity
    assert spread[0][f"{preset}.ndcg"][0] == pytest.approx(ndcg, rel=0.01)


@each_preset
def test_both_replicas_end_with_the_same_weights(spread, preset):
    first, second = np.concatenate([result[f"{preset}.weights"] for result in spread])
    np.testing.assert_array_equal(first, second)


@pytest.mark.parametrize("devices", [0, -1, 1000, ["GPU:99"], ["CPU:0", "CPU:0"]])
def test_devices_that_do_not_exist_are_refused(devices):
    with pytest.raises(InputError, match="choose a count, or some of CPU:0"):
        choose_strategy(devices, None, None)


def test_splitting_the_cpu_too_late_is_a_clear_error():
    tf.zeros(1)
    with pytest.raises(InputError, match="Start a new process"):
        choose_strategy(2, None, None)


@pytest.mark.parametrize("text", ["{", "[]", '{"clusters": {"worker": ["127.0.0.1:1"]}}'])
def test_a_broken_tf_config_is_a_clear_error(monkeypatch, text):
    monkeypatch.setenv("TF_CONFIG", text)
    with pytest.raises(InputError, match=r"TF_CONFIG: .*unset it"):
        choose_strategy(None, None, None)
