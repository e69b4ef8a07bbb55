"""What a split is built from: groups, times and a table of test rows."""

import numpy as np
import pandas as pd
import pytest

from qmlbench.data.tables.dataset import table_dataset
from qmlbench.errors import InputError

RNG = np.random.default_rng(0)
BASE = pd.DataFrame({"x": RNG.normal(size=40), "kind": np.resize(["ill", "well"], 40)})
PERSON = np.arange(40) % 10
DAYS = pd.Timestamp("1998-11-25") + pd.to_timedelta(RNG.integers(0, 900, 40), unit="D")


def dataset(table, **options):
    return table_dataset(table, name="table", **{"label": "kind"} | options)


@pytest.mark.parametrize("name", ["patient_id", "PatientID", "patientid", "subject", "Participant no.", "ID"])
@pytest.mark.parametrize("values", [PERSON + 1000, [f"P{number}" for number in PERSON]])
def test_an_id_that_repeats_is_the_group(name, values):
    table = BASE.assign(**{name: values})
    for found in (dataset(table), dataset(table.set_index(name))):
        assert found.feature_names == ("x",)
        np.testing.assert_array_equal(found.groups, PERSON)
        assert any(f"same {name!r} are a group" in note for note in found.notes)


def test_the_default_group_can_be_overruled():
    table = BASE.assign(patient_id=PERSON, ward=PERSON // 2, day=DAYS)
    for options in ({"ignore": ["patient_id"]}, {"keep": ["patient_id"]}):
        assert dataset(table, **options).groups is None
    chosen = dataset(table, group="ward")
    np.testing.assert_array_equal(chosen.groups, PERSON // 2)
    assert chosen.feature_names == ("x",)
    assert dataset(BASE.assign(patient_id=np.arange(40))).groups is None


def test_an_id_with_thousands_separators_is_no_measurement(read):
    table = BASE.assign(patient_id=[f"{1001 + number:,}" for number in PERSON])
    np.testing.assert_array_equal(read(table.to_csv(index=False)).groups, PERSON)


def test_spellings_of_one_id_are_one_group(read):
    text = "who,x,kind\n7,0.5,a\n007,0.1,b\n7.0,0.2,a\nP1,0.3,b\np1,0.4,a\n1.1,0.6,b\n1.10,0.7,a\n"
    assert read(text, group="who").groups.tolist() == [0, 0, 0, 1, 1, 2, 3]


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({"patient_id": PERSON, "site_id": PERSON // 2}, {}, "'patient_id' .10 values., 'site_id'.*--group"),
        ({"patient_id": [None, *PERSON[1:]]}, {}, "index 0, column 'patient_id': no group"),
        ({"day": [None, *DAYS[1:]]}, {"time": "day"}, "index 0, column 'day': no time"),
        ({}, {"group": "kind"}, "cannot be the group"),
    ],
)
def test_unclear_groups_and_times_are_refused(columns, options, message):
    with pytest.raises(InputError, match=message):
        dataset(BASE.assign(**columns), **options)


@pytest.mark.parametrize(
    "spelling",
    [
        *("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d-%m-%y", "%m/%d/%y"),
        *("%d %b %Y", "%d-%b-%y", "%B %d, %Y", "%a %d %b %Y", "%d/%m/%Y %H:%M", "%m/%d/%Y %I:%M:%S %p"),
        "%Y-%m-%dT%H:%M:%SZ",
    ],
)
def test_dates_in_any_spelling_are_the_same_times(spelling, read):
    found = read(BASE.assign(day=DAYS.strftime(spelling)).to_csv(index=False), time="day")
    assert found.times.tolist() == [day.timestamp() for day in DAYS]
    assert found.feature_names == ("x",)
    assert found.sha256 == dataset(BASE.assign(day=DAYS), time="day").sha256


@pytest.mark.parametrize(
    "in_order",
    [
        ["9", "10", "10.5"],
        ["20231231", "20240101", "20240201"],
        ["11.2024", "12.2024", "01.2025"],
        ["02.01.2024", "01.02.2024", "03.02.2024"],
        ["Dec 2023", "Feb 2024", "April 2024"],
        ["2023Q4", "2024Q1", "2024Q2"],
        ["2024-03-01T09:00+02:00", "2024-03-01T08:00Z", "2024-03-01T04:00-05:00"],
    ],
)
def test_times_sort_as_they_passed(in_order):
    assert (np.diff(dataset(BASE[:3].assign(day=in_order), time="day").times) > 0).all()


@pytest.mark.parametrize(
    ("days", "message"),
    [
        (["01/02/2024", "02/01/2024", "03/01/2024"], "'01/02/2024' may start with its day, its month"),
        (["13/02/2024", "02/13/2024", "03/01/2024"], "may start with its day"),
        (["24/01/30", "24/01/31", "24/02/01"], "or its year"),
        (["2024-01-01", "2024-02-30", "2024-03-01"], "index 1.*'2024-02-30' is not a date"),
        (["10:30", "11:30", "12:30"], "not a date with a year"),
        (["Jan-24", "Feb-24", "Mar-24"], "not a date with a year"),
        (["2024-01-01", "today", "2024-03-01"], "'today' is not a date"),
    ],
)
def test_an_ambiguous_date_is_refused(days, message):
    with pytest.raises(InputError, match=message):
        dataset(BASE[:3].assign(day=days), time="day")


@pytest.mark.parametrize("labels", [["ill", "well"], [-1, 1], np.linspace(0, 1, 40)])
def test_test_rows_are_read_as_the_training_rows_were(labels):
    table = BASE.assign(kind=np.resize(labels, 40), site=np.resize(["n", "e", "s"], 40), patient_id=PERSON)
    test = table[[*reversed(table.columns)]][31::6].assign(remark="new")  # of one class and one site
    found = dataset(table[:30], test=test, group="patient_id")
    whole = dataset(table.iloc[[*range(30), 31, 37]])
    assert found.fixed_test_rows == 2
    for field in ("features", "target", "groups", "classes"):
        np.testing.assert_array_equal(getattr(found, field), getattr(whole, field))


@pytest.mark.parametrize(
    ("train", "test", "header", "message"),
    [
        ("x,y\n0.5,a\n0.1,b\n", "x,y\n0.5,c\n", True, "test.csv, line 2, column 'y': 'c' was not in the"),
        (
            "x,y\n0.5,-1\n0.1,1\n",
            "x,y\n0.5,0\n",
            True,
            "'0' was not in the training table. Use one of: -1, 1",
        ),
        ("x,y\n0.5,a\n0.1,b\n", "x,y\n0.5,\n", True, "test.csv, line 2, column 'y': the label is missing"),
        ("x,y\n0.5,a\n0.1,b\n", "z,y\n0.5,a\n", True, "test.csv: Unknown column 'x'"),
        ("x,y\n0.5,a\n0.1,b\n", "x,z\n0.5,a\n", True, "test.csv: Unknown column 'y'"),
        ("0.5,a\n0.1,b\n", "0.5,1,a\n", False, "test.csv has 3 columns"),
    ],
)
def test_a_test_table_that_does_not_match_is_refused(train, test, header, message, read, tmp_path):
    (tmp_path / "test.csv").write_text(test)
    with pytest.raises(InputError, match=message):
        read(train, label="last", test=tmp_path / "test.csv", header=header)
