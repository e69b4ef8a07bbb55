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
        ("PassengerId", RNG.choice(9999, ROWS, replace=False), "an ID"),
        ("Unnamed: 0", RNG.integers(0, 9999, ROWS), "an ID"),
        ("row names", RNG.permutation(ROWS), "an ID or a row number"),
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
        ("amount_paid", RNG.choice(5000, ROWS, replace=False)),
        ("uric acid", RNG.choice(5000, ROWS, replace=False)),
        ("dose", np.sort(RNG.choice(5000, ROWS, replace=False))),
    ],
)
def test_quantities_that_resemble_ids_are_used(name, values):
    np.testing.assert_array_equal(dataset_with(name, values).features[:, 1], values)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("X", RNG.choice(10**5, ROWS, replace=False)),
        ("Sample code number", RNG.choice(10**6, ROWS, replace=False)),
        ("n", RNG.permutation(ROWS) + 1001),
        ("n", RNG.choice(2 * ROWS, ROWS, replace=False)),
        ("dose", np.arange(ROWS)),
        ("index", np.arange(ROWS) % 50),
        ("seen", RNG.integers(45000, 45100, ROWS)),
        ("site_id", np.arange(ROWS) % 4),
    ],
)
def test_an_unclear_column_is_asked_about_in_any_order_of_rows(name, values):
    for ordered in (values, np.sort(values)):
        with pytest.raises(InputError, match=f"--keep '?{name}'? to use it, or --ignore '?{name}"):
            dataset_with(name, ordered)
    np.testing.assert_array_equal(dataset_with(name, values, keep=[name]).features[:, 1], values)
    assert dataset_with(name, values, ignore=[name]).feature_names == ("x",)


@pytest.mark.parametrize(
    ("values", "options", "names"),
    [
        (["NA", "EU"], {}, ["c=NA"]),
        (["NA", "EU"], {"keep": ["c"]}, ["c=NA"]),
        (["NA", "Europe", "Asia"], {"keep": ["c"]}, ["c=Asia", "c=Europe", "c=NA"]),
        (["NA", "Europe", "Asia"], {}, ["c=Europe", "c is empty"]),
        (["0", "1", "2", "3+"], {"keep": ["c"]}, ["c=0", "c=1", "c=2", "c=3+"]),
    ],
)
def test_categories_that_resemble_empty_cells_or_numbers(values, options, names):
    dataset = dataset_with("c", np.resize(values, ROWS), **options)
    assert list(dataset.feature_names[1:]) == names
    rows = BASE.assign(c=np.resize(values, ROWS))
    np.testing.assert_array_equal(table_features(rows, dataset.encoding), dataset.features)


def test_a_category_of_many_values_is_asked_about():
    towns = pd.DataFrame({"town": [f"t{row % 101}" for row in range(303)], "kind": np.arange(303) % 2})
    with pytest.raises(InputError, match=r"'town' has 101 different texts.*--group town.*--keep town"):
        table_dataset(towns, name="table", label="kind")
    assert table_dataset(towns, name="table", label="kind", keep=["town"]).features.shape == (303, 101)


@pytest.mark.parametrize("options", [{"keep": ["kind"]}, {"label_kind": "classes"}])
def test_classes_that_differ_only_in_case_can_be_told_apart(options):
    vowels = np.resize(["hid", "hId", "hEd"], ROWS)
    with pytest.raises(InputError, match=r"'hId' is nearly 'hid'.*--keep kind"):
        dataset_with("kind", vowels)
    dataset = dataset_with("kind", vowels, test=BASE[:2].assign(kind=["hId", "HED"]), **options)
    assert dataset.label_values[dataset.target].tolist() == [*vowels, "hId", "hEd"]
    with pytest.raises(InputError, match="'HID' was not in the training table"):
        dataset_with("kind", vowels, test=BASE[:1].assign(kind="HID"), **options)


def test_kept_categories_that_differ_only_in_case_are_two():
    assert dataset_with("allele", np.resize(["A", "a"], ROWS), keep=["allele"]).features[:2, 1].tolist() == [
        0,
        1,
    ]


@pytest.mark.parametrize("name", ["smoker", "kind"])
def test_stray_numbers_among_words_are_blamed(name):
    with pytest.raises(InputError, match=f"index 117, column '{name}': '7' is a number.*words such as 'yes'"):
        dataset_with(name, [*np.resize(["yes", "no"], ROWS - 3), "7", "0", "1.5"])


def test_na_is_a_category_where_a_frame_declares_it():
    dataset = dataset_with("region", pd.Categorical(np.resize(["NA", "Europe"], ROWS)))
    assert dataset.features[:, 1].tolist() == [1, 0] * (ROWS // 2)


@pytest.mark.parametrize("values", [["0", "1", "2", "3+"], ["XK 2203", "838124", "599146", "408444"]])
def test_words_among_numbers_are_asked_about(values):
    with pytest.raises(InputError, match="--keep booking to use it, or --ignore booking"):
        dataset_with("booking", np.resize(values, ROWS))


@pytest.mark.parametrize("codes", [["1.1", "1.10", "1.2"], ["01", "1", "2"], ["1.1", "1.10", "1.2", "1.3"]])
def test_label_codes_that_are_equal_as_numbers_stay_apart(codes, read):
    text = BASE.assign(kind=np.resize(codes, ROWS)).to_csv(index=False)
    dataset = read(text, label_kind="classes")
    assert dataset.label_values[dataset.target].tolist() == np.resize(codes, ROWS).tolist()
    with pytest.raises(InputError, match="--label-kind classes"):
        read(text)


def test_label_values_are_the_numbers_that_the_file_holds(read):
    values = read("x,kind\n0.5,-1.0e+00\n0.25,+1\n0.75,1.0\n").label_values
    assert values.tolist() == [-1, 1] and values.dtype.kind == "i"


def test_an_encoding_stored_in_format_1_still_reads_new_rows(tmp_path):
    columns = {"# mass": [], "cylinders": ["4", "6", "8"], "wild": ["false", "true"]}
    stored = {
        "columns": [{"name": name, "categories": values} for name, values in columns.items()],
        "labels": [],
    }
    (tmp_path / "new.csv").write_text("# mass,wild,cylinders\n1.5,TRUE,8\nNA,NA,4\n")
    frame = pd.DataFrame({"wild": [True, None], "cylinders": [8.0, 4.0], "# mass": [1.5, None]})
    for table in (tmp_path / "new.csv", frame):
        np.testing.assert_array_equal(
            table_features(table, stored), [[1.5, 0, 0, 1, 1], [np.nan, 1, 0, 0, np.nan]]
        )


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
