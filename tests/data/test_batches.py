import numpy as np
import pytest
from scipy import sparse

from tfbivae.data.batches import deal, make_batches, strata


@pytest.mark.parametrize("seed", range(12))
def test_both_layouts_hold_exactly_the_matrix(seed):
    random = np.random.default_rng(seed)
    shape, shards = random.integers(2, 60, 2), int(random.integers(1, 4))
    dense = (random.random(shape) < random.random((shape[0], 1))) * random.random(shape)
    batches = make_batches(sparse.csr_array(dense), int(random.integers(1, 20)), shards)

    by_row, by_column = np.zeros((2, *shape))
    for step, rows in enumerate(batches.rows):
        for shard in range(shards):
            owner, index, value = (part[step, shard] for part in batches.by_row)
            np.add.at(by_row, (rows[shard][owner], index), value)
        owner, index, value = (part[step] for part in batches.by_column)
        np.add.at(by_column, (rows.ravel()[index], batches.columns[step][owner]), value)
    np.testing.assert_array_equal(by_row, dense)
    np.testing.assert_array_equal(by_column, dense)
    assert sorted(batches.rows[batches.rows >= 0]) == list(range(shape[0]))


def test_one_huge_row_does_not_pad_every_batch_to_its_length():
    degrees = np.r_[50_000, np.full(100_000, 2)]
    loads = [degrees[batch].sum() for batch in deal(degrees, 128)]
    assert max(loads) * len(loads) < 3 * degrees.sum()


@pytest.mark.parametrize("count", [1, 7, 100, 499, 500])
def test_strata_cover_every_column_once_and_are_smallest_for_popular_ones(count):
    sizes = np.diff(strata(10_000 // np.arange(1, 501), count))
    assert (len(sizes), sizes.sum()) == (count, 500)
    assert 1 <= sizes[0] == sizes.min()
