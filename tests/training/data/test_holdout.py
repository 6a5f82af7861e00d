import numpy as np

from osdre_training.data.holdout import hold_out


def test_twins_are_held_out_together_in_any_order():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(1000, 3))
    order = rng.permutation(1000)
    first, second = hold_out([rows, rows[order]], False, rng)
    assert first.sum() == 150
    assert np.array_equal(first[order], second)


def test_common_rows_of_a_discrete_table_are_on_both_sides_of_the_split():
    rng = np.random.default_rng(0)
    rows = rng.integers(3, size=(1000, 1)).astype(float)
    (mask,) = hold_out([rows], False, rng)
    assert set(rows[mask, 0]) == set(rows[~mask, 0]) == {0, 1, 2}


def test_ordered_rows_are_held_out_in_a_few_stretches():
    rng = np.random.default_rng(0)
    (mask,) = hold_out([rng.normal(size=(1000, 1))], True, rng)
    assert mask.sum() == 150
    assert np.count_nonzero(np.diff(mask)) == 10


def test_rows_that_were_generated_from_its_seed_are_held_out_at_random():
    rows = np.random.default_rng(0).random((1000, 1))
    (mask,) = hold_out([rows], False, np.random.default_rng(0))
    assert 0.4 < rows[mask].mean() < 0.6
