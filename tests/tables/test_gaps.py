"""That a cell is empty may be all that a column has to say."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.impute import MissingIndicator

from qmlbench.data.tables.dataset import table_dataset, table_features
from qmlbench.errors import InputError

RNG = np.random.default_rng(0)
BASE = pd.DataFrame({"x": RNG.normal(size=60), "kind": RNG.choice(["a", "b"], 60)})
IS_FILLED = RNG.random(60) < 0.4


@pytest.mark.parametrize(
    ("tick", "blank"), [("1", ""), ("1.0", "NA"), ("0", ""), ("1", "-"), ("x", ""), ("TRUE", ""), ("✓", " ")]
)
def test_a_box_that_is_ticked_or_blank_is_one_feature(tick, blank, read, tmp_path):
    text = BASE.assign(box=np.where(IS_FILLED, tick, blank)).to_csv(index=False)
    for dataset in (read(text), read(text, keep=["box"])):
        np.testing.assert_array_equal(dataset.features[:, 1:].T, [IS_FILLED])
        np.testing.assert_array_equal(
            table_features(tmp_path / "table.csv", dataset.encoding), dataset.features
        )


def test_another_value_in_a_new_row_is_not_taken_for_a_tick():
    encoding = table_dataset(BASE.assign(box=np.where(IS_FILLED, 1, np.nan)), name="t", label="kind").encoding
    assert table_features(pd.DataFrame({"x": 1, "box": ["1.00", None]}), encoding)[:, 1].tolist() == [1, 0]
    with pytest.raises(InputError, match=r"'0' was not in the training table\. Use one of: 1, an empty cell"):
        table_features(pd.DataFrame({"x": 1, "box": [1, 0]}), encoding)


def test_gaps_are_marked_as_scikit_learn_marks_them_and_stay_empty():
    dose, site = np.where(IS_FILLED, BASE["x"], np.nan), np.resize(["n", "e", "s", None], 60)
    table = BASE.assign(dose=dose, cost=2 * dose, site=site, mass=[np.nan, *RNG.normal(size=59)])
    dataset = table_dataset(table, name="t", label="kind")
    assert dataset.feature_names[-3:] == ("mass", "dose is empty", "site is empty")
    np.testing.assert_array_equal(dataset.features[:, 1], dose)
    marks = MissingIndicator().fit_transform(dataset.features[:, [1, 3]])
    np.testing.assert_array_equal(dataset.features[:, -2:], marks)

    stored = json.loads(json.dumps(dataset.encoding))
    np.testing.assert_array_equal(table_features(table[:4], stored), dataset.features[:4])
    del stored["gaps"]  # as in a run that was stored without marks
    np.testing.assert_array_equal(table_features(table, stored), dataset.features[:, :-2])


def test_a_test_file_does_not_decide_which_gaps_are_marked():
    table = BASE.assign(dose=BASE["x"] * 2)
    assert table_dataset(table, name="t", label="kind", test=table.assign(dose=None)).feature_names == (
        "x",
        "dose",
    )
