"""An ID is told from a category by its rows, whatever the column is called."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.datasets import load_diabetes, load_digits, load_wine

from qmlbench.data.splits import SplitSpec, split_rows
from qmlbench.data.tables.dataset import table_dataset
from qmlbench.errors import InputError

QUESTION = "--group mrn to keep.*--keep mrn to use it, or --ignore mrn"
SPELLINGS = {
    "text": lambda who: [f"P{number}" for number in who],
    "counted": lambda who: who + 1,
    "scattered": lambda who: 100_000 + who * 7919 % 9973,
}


def dataset(table, **options):
    return table_dataset(table, name="table", label="y", **options)


def visits(patients, each, noise=0.05, spelling="text", seed=0):
    """Labels are random for each patient, so only a leak can predict them."""
    rng, who = np.random.default_rng(seed), np.repeat(np.arange(patients), each)
    rows = rng.normal(size=(patients, 4))[who] + noise * rng.normal(size=(len(who), 4))
    table = pd.DataFrame(rows).add_prefix("c").assign(y=rng.permutation(patients)[who] % 2)
    return table.assign(mrn=SPELLINGS[spelling](who))


@pytest.mark.parametrize("spelling", SPELLINGS)
@pytest.mark.parametrize(
    ("patients", "each", "noise"),
    [
        (6, 40, 0.05),
        (12, 30, 0.5),
        (60, 5, 0.05),
        (60, 5, 3),
        (120, 5, 0.05),
        (200, np.resize([1, 1, 3], 200), 0.05),
    ],
)
def test_an_id_is_asked_about_and_each_answer_works(patients, each, noise, spelling):
    table = visits(patients, each, noise, spelling).sample(frac=1, random_state=0)
    with pytest.raises(InputError, match=QUESTION):
        dataset(table)
    assert len(np.unique(dataset(table, group="mrn").groups)) == patients
    assert dataset(table, ignore=["mrn"]).feature_names == ("c0", "c1", "c2", "c3")
    assert dataset(table, keep=["mrn"]).feature_names[-1].startswith("mrn")


@pytest.mark.parametrize(
    ("change", "options"),
    [
        (lambda table: table.set_index("mrn"), {}),
        (lambda table: table.astype({"mrn": "category"}), {}),
        (lambda table: table.assign(y=np.sin(40.0 * (table.index // 5))), {}),
        (lambda table: table.assign(day=table.index % 5), {"time": "day"}),
        (lambda table: table.assign(visit_id=table.index % 5), {}),
        (lambda table: table.assign(town=(table.index % 7).astype(str) + "a"), {"keep": ["town"]}),
    ],
    ids=["index", "declared", "regression", "time", "another default group", "another column kept"],
)
def test_an_id_is_found_in_any_setting(change, options):
    with pytest.raises(InputError, match=QUESTION):
        dataset(change(visits(60, 5)), **options)


def test_one_answer_settles_the_columns_that_follow_the_id():
    table = visits(60, 5)
    table["birth weight"] = 2500 + table.index // 5 * 7919 % 1500
    with pytest.raises(InputError, match=QUESTION):
        dataset(table)
    for answer in ({"ignore": ["mrn"]}, {"keep": ["mrn"]}, {"group": "mrn"}):
        assert "birth weight" in dataset(table, **answer).feature_names
    assert dataset(table.rename(columns={"mrn": "patient"})).groups.max() == 59


@pytest.mark.parametrize("spelling", ["text", "scattered"])
def test_an_id_that_repeats_only_across_the_two_files_is_found(spelling):
    table = visits(120, 2, spelling=spelling)
    with pytest.raises(InputError, match=QUESTION):
        dataset(table[::2], test=table[1::2])


@pytest.mark.parametrize("name", ["patient_id", "id"])
def test_a_named_id_in_both_files_is_refused_and_can_be_kept_out_of_training(name):
    table = visits(120, 2).rename(columns={"mrn": name})
    with pytest.raises(InputError, match=f"overlap: both have 30 values of '{name}'.*--group {name}"):
        dataset(table[::2], test=table[1:60:2])
    grouped = dataset(table[::2], test=table[1:60:2], group=name)
    split = split_rows(grouped, SplitSpec(), 0)
    assert sorted([*split.train, *split.validation]) == list(range(30, 120))
    with pytest.raises(InputError, match="test file overlap: every row"):
        split_rows(dataset(table[::2], test=table[1::2], group=name), SplitSpec(), 0)


def test_files_that_each_number_their_rows_overlap_only_if_the_rows_show_it():
    table = visits(120, 2, spelling="counted").rename(columns={"mrn": "id"})
    with pytest.raises(InputError, match="'id' may be the ID"):
        dataset(table[::2], test=table[1::2])
    strangers = visits(120, 1, spelling="counted", seed=1).rename(columns={"mrn": "id"})
    assert dataset(table[::2], test=strangers).groups is None


def test_an_id_that_repeats_in_time_is_asked_about():
    table = visits(60, 5).rename(columns={"mrn": "patient_id"}).assign(day=np.arange(300) % 17)
    with pytest.raises(
        InputError, match=r"--group patient_id to test on new.*--ignore patient_id to forecast"
    ):
        dataset(table, time="day")
    assert dataset(table, time="day", group="patient_id").groups.max() == 59
    assert dataset(table, time="day", ignore=["patient_id"]).groups is None


@settings(max_examples=15)
@given(st.integers(0, 2**32), st.integers(2, 40))
def test_ordinary_categories_and_counts_raise_no_question(seed, towns):
    rng = np.random.default_rng(seed)
    town, school, age = rng.integers(towns, size=800), rng.integers(8, size=800), rng.integers(18, 90, 800)
    table = pd.DataFrame(
        {
            "town": [f"t{number}" for number in town],
            "school": np.array(list("abcdefgh"))[school],
            "years at school": 8 + school,
            "age": age,
            "income": rng.normal(size=800) + age / 30 + school / 4,
            "children": rng.poisson(1.5, 800),
        }
    )
    for label in (town % 2, age > 50, table["income"] + rng.normal(size=towns)[town] + rng.normal(size=800)):
        assert dataset(table.assign(y=label)).groups is None


@pytest.mark.parametrize("load", [load_digits, load_wine, lambda **how: load_diabetes(scaled=False, **how)])
def test_real_measurements_raise_no_question_even_with_copied_rows(load):
    table = load(as_frame=True).frame.rename(columns={"target": "y"})[:400]
    assert dataset(pd.concat([table, table])).groups is None
