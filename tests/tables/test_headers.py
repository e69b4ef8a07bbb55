"""A row of data is never taken for the header, and files without one can be read."""

import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from qmlbench.data.tables.dataset import table_dataset, table_features
from qmlbench.errors import InputError

RNG = np.random.default_rng(0)
VALUES = np.column_stack([RNG.normal(size=(20, 2)), RNG.integers(2, 5, 20), np.resize([-1, 1], 20)])


def saved(values=VALUES, **options):
    file = io.StringIO()
    np.savetxt(file, values, **options)
    return file.getvalue()


@pytest.mark.parametrize(
    ("content", "label"),
    [
        (saved(fmt="%g", delimiter=","), "3"),
        (saved(fmt="%g", delimiter=","), "last"),
        (saved(), None),
        ("5.1,3.5,setosa\n4.9,3.0,setosa\n6.3,3.3,virginica\n", "setosa"),
        ("5.1,3.5,setosa\n4.9,3.0,setosa\n6.3,3.3,virginica\n", "virginica"),
        ("p,x,s,n\ne,x,s,y\ne,b,s,w\np,x,y,w\n", "p"),
        ("3,67,XK 2203,0\n3,31,838124,1\n2,63,599146,0\n", "3"),
        ("Survey\n0.5,1\n0.25,0\n", "1"),
    ],
)
def test_a_file_without_a_header_is_refused(content, label, read):
    with pytest.raises(InputError, match="--no-header"):
        read(content, label=label)


@pytest.mark.parametrize(
    ("names", "label"),
    [
        ("400,410.5,420,kind", "kind"),
        ("0,1,2,3", "3"),
        ("age,2019,2020,2021", "2021"),
        ("a,b,c,last", "last"),
    ],
)
def test_a_header_may_hold_numbers(names, label, read):
    dataset = read(f"{names}\n{saved(delimiter=',')}", label=label)
    np.testing.assert_array_equal(dataset.features, VALUES[:, :3])


@pytest.mark.parametrize("delimiter", [",", ", ", " ", "   ", "\t", " \t", "\xa0 ", ";"])
@pytest.mark.parametrize("header", [True, False])
def test_what_numpy_saves(delimiter, header, read):
    values = VALUES.copy()
    values[0, 1] = np.nan
    comment = delimiter.join("abcy") if header else "Made by a script"
    dataset = read(saved(values, delimiter=delimiter, header=comment), label="last", header=header)
    np.testing.assert_array_equal(dataset.features, values[:, :3])
    np.testing.assert_array_equal(dataset.label_values[dataset.target], values[:, 3])
    assert dataset.feature_names == tuple("abc" if header else "123")


def test_a_header_that_recurs_is_pointed_at(read):
    with pytest.raises(InputError, match="line 4, column 'x': 'x' is not a number"):
        read("x,kind\n0.5,a\n0.25,b\n" * 2)


def test_a_space_in_every_line_is_no_separator(read):
    assert read("Survey 2024\nhome town,x,kind\nNew York,0.5,a\nSan Jose,0.25,b\n").classes == ("a", "b")


def test_spaces_and_tabs_may_part_the_cells_of_one_line(read):
    dataset = read('18.0   307.5\t"big car"\n9.0    350.0\t"van"\n', label="last", header=False)
    assert dataset.features.tolist() == [[18, 307.5], [9, 350]]
    assert dataset.classes == ("big car", "van")


def test_a_header_that_was_denied_is_pointed_at(read):
    with pytest.raises(InputError, match=r"line 1, column '4': 'y' is not a number"):
        read("a,b,c,y\n" + saved(delimiter=","), label="4", header=False)


def test_new_rows_without_a_header_are_matched_by_their_places(read, tmp_path):
    stored = read(saved(VALUES[:, ::-1]), label="1", ignore=["4"], header=False).encoding
    for columns in ([3, 2, 1, 0], [2, 1, 0], [2, 1]):
        (tmp_path / "new.txt").write_text(saved(VALUES[:, columns]))
        for table in (tmp_path / "new.txt", pd.DataFrame(VALUES[:, columns])):
            np.testing.assert_array_equal(table_features(table, stored, header=False), VALUES[:, [2, 1]])
    with pytest.raises(InputError, match="has 1 columns, where 4 or 3 or 2 are expected"):
        table_features(pd.DataFrame(VALUES[:, 0]), stored, header=False)


@settings(max_examples=50, derandomize=True, deadline=None)
@given(st.text(alphabet='ab1.,; \t"#\n-', max_size=40), st.booleans(), st.sampled_from([None, "a", "last"]))
def test_any_text_gives_a_dataset_or_a_message(tmp_path_factory, text, header, label):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    path.write_text(text)
    try:
        dataset = table_dataset(path, name="any", label=label, header=header)
    except InputError:
        return
    assert dataset.features.shape[1] == len(dataset.feature_names)
    assert label is None or len(dataset.target) == len(dataset.features)
