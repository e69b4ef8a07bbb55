"""What a dataset's hash covers, and how its classes are written."""

from dataclasses import replace

import numpy as np
import pytest

from qmlbench.data.catalog import load_dataset
from qmlbench.data.dataset import DatasetSpec

IRIS = load_dataset(DatasetSpec(name="iris"))


def test_the_hash_of_a_plain_dataset_is_the_one_in_stored_runs():
    assert IRIS.sha256.startswith("abf4ffc1cde47304")


def test_groups_times_and_fixed_test_rows_are_part_of_the_hash():
    numbers = np.arange(150)
    changes = [{}, {"groups": numbers}, {"groups": numbers // 2}, {"times": numbers}, {"fixed_test_rows": 5}]
    assert len({replace(IRIS, **change).sha256 for change in changes}) == len(changes)


@pytest.mark.parametrize(
    ("classes", "encoding", "values"),
    [
        (("-1", "1"), {}, [-1, 1]),
        (("01", "1"), {}, ["01", "1"]),
        (("0.5", "2"), {"labels": [0.5, 2]}, [0.5, 2.0]),
        (("false", "true"), {"labels": [False, True]}, [False, True]),
    ],
)
def test_label_values_keep_their_type(classes, encoding, values):
    found = replace(IRIS, classes=classes, encoding=encoding).label_values.tolist()
    assert list(map(repr, found)) == list(map(repr, values))


def test_table_keys_need_a_file():
    with pytest.raises(ValueError, match="group, test_file can only describe a `file`"):
        DatasetSpec(name="iris", group="site", test_file="test.csv")
