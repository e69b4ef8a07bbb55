import numpy as np
import pytest
from sklearn.decomposition import PCA
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler

from qmlbench.data.preparation import Preparation


@pytest.fixture
def rows():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(80, 6)) @ rng.normal(size=(6, 6)) * [1, 10, 100, 0.1, 1, 1] + 5
    values[rng.random(values.shape) < 0.05] = np.nan
    return values[:30], values[30:]


@pytest.mark.parametrize(
    ("options", "scaler"),
    [
        ({"scaling": (-1, 1)}, MinMaxScaler((-1, 1))),
        ({"scaling": (0, 3), "clip": True}, MinMaxScaler((0, 3), clip=True)),
        ({"scaling": "standard"}, StandardScaler()),
        ({"scaling": "none"}, "passthrough"),
    ],
)
def test_new_rows_are_filled_and_scaled_as_scikit_learn_does(rows, options, scaler):
    train, new = rows
    expected = make_pipeline(SimpleImputer(strategy="median"), scaler).fit(train).transform(new)
    np.testing.assert_allclose(Preparation.fit(train, **options).apply(new), expected, atol=1e-12)


def test_reduction_is_standardised_pca_and_survives_storage(rows):
    train, new = rows
    expected = (
        make_pipeline(SimpleImputer(strategy="median"), StandardScaler(), PCA(3)).fit(train).transform(new)
    )
    stored = Preparation.fit(train, scaling="none", max_features=3).to_arrays()
    found = Preparation.from_arrays(stored).apply(new)
    np.testing.assert_allclose(found * np.sign(found[0] * expected[0]), expected, atol=1e-10)


def test_the_signs_of_the_axes_do_not_depend_on_row_order(rows):
    train, new = rows
    forward, backward = (Preparation.fit(t, scaling=(-1, 1), max_features=4) for t in (train, train[::-1]))
    np.testing.assert_allclose(forward.apply(new), backward.apply(new), atol=1e-10)


def test_constant_and_empty_columns_and_missing_directions_stay_constant():
    line = np.linspace(0, 1, 9)
    train = np.column_stack([line, 3 * line, np.full(9, 0.1), np.full(9, np.nan)])
    assert not Preparation.fit(train, scaling=(-1, 1)).apply(train)[:, 2:].any()
    assert not Preparation.fit(train, scaling=(-1, 1), max_features=3).apply(train)[:, 1:].any()


def test_marks_of_a_few_stray_gaps_push_no_column_out_of_the_reduction():
    rng = np.random.default_rng(0)
    whole = rng.normal(size=(600, 4))
    is_empty = rng.random(whole.shape) < 0.02
    train = np.hstack([np.where(is_empty, np.nan, whole), is_empty])
    reduced = Preparation.fit(train, scaling="standard", max_features=4).apply(train)
    for column in whole.T:
        assert LinearRegression().fit(reduced, column).score(reduced, column) > 0.95
