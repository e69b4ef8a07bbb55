"""Which columns are features, and what kind of label a column is."""

import json

import numpy as np
import pandas as pd
import pytest

from qmlbench.data.tables.dataset import table_dataset, table_features
from qmlbench.errors import InputError

ROWS = 120
RNG = np.random.default_rng(0)
BASE = pd.DataFrame({"x": RNG.normal(size=ROWS), "kind": RNG.choice(["a", "b"], ROWS)})


def dataset_with(name, values, **options):
    return table_dataset(BASE.assign(**{name: values}), name="table", label="kind", **options)


@pytest.mark.parametrize(
    ("name", "values", "reason"),
    [
        ("PassengerId", RNG.integers(0, 9999, ROWS), "an ID"),
        ("site_id", RNG.integers(0, 4, ROWS), "an ID"),
        ("Unnamed: 0", RNG.integers(0, 9999, ROWS), "an ID"),
        ("Sample code number", RNG.choice(10**6, ROWS, replace=False), "an ID"),
        ("n", RNG.permutation(ROWS) + 1001, "a row number"),
        ("n", np.cumsum(RNG.integers(1, 4, ROWS)), "a row number"),
        ("who", [f"P{number}" for number in range(ROWS)], "an ID or free text"),
        ("visit date", RNG.integers(45000, 45100, ROWS), "dates"),
        ("when", pd.date_range("2024-01-01", periods=ROWS, freq="h", tz="UTC"), "dates"),
        ("flat", 3.5, "the same in every row"),
        ("flat", "same", "the same in every row"),
        ("void", np.nan, "empty"),
        ("void", "n/a", "empty"),
    ],
)
def test_left_out_and_said_so(name, values, reason):
    dataset = dataset_with(name, values)
    assert dataset.feature_names == ("x",)
    assert any(f"Left out {name!r} ({reason}" in note for note in dataset.notes)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("body mass index", RNG.integers(18, 35, ROWS)),
        ("ID", RNG.uniform(1, 2, ROWS)),
        ("number of rooms", RNG.integers(1, 6, ROWS)),
        ("area", RNG.choice(10**6, ROWS, replace=False)),
        ("time", np.linspace(0, 1, ROWS)),
    ],
)
def test_quantities_that_resemble_ids_are_used(name, values):
    np.testing.assert_array_equal(dataset_with(name, values).features[:, 1], values)


def test_keep_and_ignore_overrule_the_guesses():
    dataset = dataset_with("year", np.arange(ROWS) + 1900, keep=["Year"], ignore=["X"])
    assert dataset.features.ravel().tolist() == list(range(1900, 1900 + ROWS))
    assert "Left out 'x' (as asked)." in dataset.notes


def test_categories_are_pandas_dummies():
    values = pd.Categorical(RNG.choice([3, 5, 8], ROWS))
    np.testing.assert_array_equal(dataset_with("cylinders", values).features[:, 1:], pd.get_dummies(values))


def test_a_copy_of_the_label_is_pointed_out():
    assert "'target' matches the label" in dataset_with("target", (BASE["kind"] == "a") * 1).notes[-1]
    assert "matches the label" not in dataset_with("other", RNG.integers(0, 2, ROWS)).notes[-1]


@pytest.mark.parametrize(
    ("values", "classes"),
    [
        (np.resize([-1, 1], ROWS), ("-1", "1")),
        (np.resize([0.5, 2.0], ROWS), ("0.5", "2")),
        (np.resize([True, False], ROWS), ("false", "true")),
        (np.resize([10.0, 2.0, 3.0], ROWS), ("2", "3", "10")),
        (np.resize(["None", "-", "mild"], ROWS), ("-", "mild", "None")),
        (np.arange(ROWS) % 20, tuple(map(str, range(20)))),
        (np.resize([0.5, 1.0, 1.5], ROWS), ()),
        (RNG.integers(18, 80, ROWS), ()),
        (RNG.poisson(6, ROWS), ()),
        (RNG.normal(size=ROWS), ()),
    ],
)
def test_classes_or_regression(values, classes):
    dataset = dataset_with("kind", values)
    assert dataset.classes == classes
    if not classes:
        np.testing.assert_array_equal(dataset.target, values)
    elif values.dtype.kind in "if":
        np.testing.assert_array_equal(np.array(classes, dtype=float)[dataset.target], values)


def test_label_kind_overrules_the_guess():
    grades = np.resize([3, 4, 5], ROWS)
    assert dataset_with("kind", grades, label_kind="numbers").target.tolist() == grades.tolist()
    assert dataset_with("kind", grades / 2, label_kind="classes").classes == ("1.5", "2", "2.5")
    mixed = np.resize(["1", "2", "other"], ROWS)
    assert dataset_with("kind", mixed, label_kind="classes").classes == ("1", "2", "other")


def test_measurements_among_one_frequent_word_are_not_categories():
    with pytest.raises(InputError, match="index 0, column 'lead': 'ND' is not a number"):
        dataset_with("lead", np.resize(["ND", "ND", "ND", "0.4", "ND", "1.7"], ROWS))


def test_new_rows_are_matched_by_name():
    encoding = json.loads(json.dumps(dataset_with("site", np.resize(["n", "e", "s"], ROWS)).encoding))
    rows = pd.DataFrame({"note": ["?", None, None], " SITE": ["S", None, "e"], "x": [1, None, 1]})
    expected = [[1, 0, 0, 1], [np.nan] * 4, [1, 1, 0, 0]]
    np.testing.assert_array_equal(table_features(rows, encoding), expected)
    with pytest.raises(InputError, match="index 0, column 'site': 'w' was not in the training table"):
        table_features(pd.DataFrame({"x": [1], "site": ["w"]}), encoding)
    with pytest.raises(InputError, match="column 'x': 'tall' is not a number"):
        table_features(pd.DataFrame({"x": ["tall"], "site": ["e"]}), encoding)
    with pytest.raises(InputError, match="Unknown column 'site'"):
        table_features(BASE, encoding)
