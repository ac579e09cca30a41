from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from tfbivae.data.ids import lookup
from tfbivae.data.options import ReadOptions


def dense(data):
    return pd.DataFrame(data.matrix.toarray(), data.users, data.items)


@pytest.fixture(params=range(5))
def two(request, make_interactions):
    """Two sets of counts whose ids overlap, in different orders, some with no entries."""
    random = np.random.default_rng(request.param)

    def one():
        counts = random.integers(1, 4, (6, 5)) * (random.random((6, 5)) < 0.25)
        data = make_interactions(counts, random.permutation(9)[:6], random.permutation(8)[:5])
        return replace(data, options=ReadOptions(counts=True))

    return one(), one()


def test_select_and_compact_agree_with_a_dense_table(two):
    data, _ = two
    table = dense(data).where(dense(data) > 1, 0)
    selected = data.select(data.matrix.data > 1)
    assert dense(selected).equals(table)
    assert dense(selected.compact()).equals(table.loc[table.any(axis=1), table.any(axis=0)])


def test_aligned_agrees_with_reindexing(two):
    data, other = two
    expected = dense(data).reindex(index=other.users, columns=other.items, fill_value=0)
    np.testing.assert_array_equal(data.aligned(other.users, other.items).toarray(), expected)


def test_merged_keeps_positions_and_adds_only_counts(two):
    data, other = two
    union = data.merged(other)
    assert union.users[:6].equals(data.users) and union.items[:5].equals(data.items)
    expected = dense(data).add(dense(other), fill_value=0).fillna(0).loc[union.users, union.items]
    np.testing.assert_array_equal(union.matrix.toarray(), expected)
    binary = replace(data, options=ReadOptions()).merged(other)
    np.testing.assert_array_equal(binary.matrix.toarray(), expected > 0)


def test_an_id_is_found_as_text_or_as_a_number():
    known = pd.Index(["007", "17850", "1.10"])
    asked = [17850, "17850.0", 17850.0, np.int64(17850), b"007", 7, 1.1]
    assert lookup(known, asked).tolist() == [1, 1, 1, 1, 0, -1, -1]
    assert lookup(known, "1.10").tolist() == [2]


def test_merging_rows_without_times_keeps_the_earlier_times(make_interactions):
    dated = replace(make_interactions([[1, 1, 0]]), times=np.array([5.0, 7.0]))
    union = dated.merged(make_interactions([[0, 1, 1]]))
    np.testing.assert_array_equal(union.times, [5, 7, np.nan])
