from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from qmlbench.data.dataset import Dataset
from qmlbench.data.splits import SplitSpec, split_rows
from qmlbench.errors import InputError


def table(features, target, classes=("a", "b")):
    features = np.asarray(features, dtype=float).reshape(len(target), -1)
    return Dataset(name="t", features=features, target=np.asarray(target), feature_names=(), classes=classes)


@given(st.integers(0, 2**32), st.lists(st.integers(5, 40), min_size=2, max_size=4))
def test_every_row_is_used_once_and_each_class_is_split_in_proportion(seed, sizes):
    target = np.random.default_rng(seed).permutation(np.repeat(range(len(sizes)), sizes))
    split = split_rows(
        table(range(len(target)), target, tuple("abcd"[: len(sizes)])), SplitSpec(design="resampled"), seed
    )
    assert sorted([*split.train, *split.validation, *split.test]) == list(range(len(target)))
    assert list(np.bincount(target[split.train])) == [size * 3 // 5 for size in sizes]
    assert list(np.bincount(target[split.validation])) == [size // 5 for size in sizes]


@given(st.integers(0, 2**32))
def test_equal_rows_never_straddle_parts_whatever_their_labels_zeros_or_gaps(seed):
    distinct = np.column_stack([np.arange(20.0), np.zeros(20), np.full(20, np.nan)])
    copies = distinct * [1, -1, 1]
    split = split_rows(
        table([*distinct, *copies], [0, 1] * 10 + [1, 1] * 10), SplitSpec(design="resampled"), seed
    )
    for part in (split.train, split.validation, split.test):
        assert set(np.unique_counts(part % 20).counts) == {2}


def test_the_seed_alone_decides_the_split():
    splits = (split_rows(table(range(50), [0, 1] * 25), SplitSpec(), seed) for seed in (1, 1, 2))
    first, again, other = (split.train.tolist() for split in splits)
    assert first == again != other


def test_an_unshuffled_split_takes_the_first_rows_and_loses_none_to_rounding():
    spec = SplitSpec(train=0.7, validation=0, shuffle=False)
    assert split_rows(table(range(90), np.arange(90.0), ()), spec, 0).train.tolist() == list(range(63))


def test_a_class_too_small_to_split_is_named():
    with pytest.raises(InputError, match=r"Class 'b'.* 4 distinct.* needs 5"):
        split_rows(table(range(14), [0] * 10 + [1] * 4), SplitSpec(), 0)


def test_a_split_must_leave_test_rows():
    with pytest.raises(ValueError, match="leave rows for testing"):
        SplitSpec(train=0.8, validation=0.2)


@pytest.mark.parametrize(
    ("rows", "fields", "part"),
    [
        (slice(0, 60), {"times": np.arange(100)}, "earliest 60 rows"),
        (slice(60, 80), {"times": np.arange(100)}, "validation period of 't' has only one class, 'a'"),
        (slice(80, 100), {"times": np.arange(100)}, "test period of 't' has only one class, 'a'"),
        (slice(80, 100), {"fixed_test_rows": 20}, "test file of 't' has only one class, 'a'"),
        (slice(80, 100), {"fixed_test_rows": 20, "classes": ()}, "test file of 't' has only one value"),
    ],
)
def test_a_part_whose_labels_do_not_vary_is_named(rows, fields, part):
    target = np.arange(100) % 2
    target[rows] = 0
    with pytest.raises(InputError, match=part):
        split_rows(replace(table(range(100), target), **fields), SplitSpec(), 0)
