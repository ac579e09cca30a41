import math

import numpy as np
import pytest
from scipy import stats

from tfbivae.evaluation.significance import margin, paired_t_test


@pytest.mark.parametrize("users", [2, 5, 300])
def test_interval_and_p_value_are_scipys(users):
    first, second = np.random.default_rng(users).random((2, users))
    assert paired_t_test(first, second) == pytest.approx(stats.ttest_rel(first, second).pvalue)
    interval = stats.ttest_1samp(first, 0).confidence_interval()
    assert margin(first) == pytest.approx((interval.high - interval.low) / 2)


@pytest.mark.filterwarnings("error")
def test_samples_with_no_spread_or_one_user():
    assert paired_t_test([1, 2], [1, 2]) == 1
    assert paired_t_test([1, 2], [0, 1]) == 0
    assert math.isnan(paired_t_test([1], [0]))
    assert math.isnan(margin([1]))
