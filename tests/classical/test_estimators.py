"""The strong rivals against scikit-learn's, and the promises that their searches and stored runs rely on."""

import io

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from sklearn.base import clone, is_classifier
from sklearn.datasets import load_breast_cancer, load_diabetes, load_wine, make_friedman1
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.preprocessing import scale
from sklearn.tree import DecisionTreeRegressor
from sklearn.utils.estimator_checks import check_estimator

from qmlbench.backends import threads
from qmlbench.errors import InputError
from qmlbench.models.classical import forest
from qmlbench.models.classical.boosting import BoostingClassifier, BoostingRegressor
from qmlbench.models.classical.forest import ForestClassifier, ForestRegressor
from qmlbench.models.classical.growing import BINS
from qmlbench.models.classical.linear import LogisticClassifier, RidgeRegressor
from qmlbench.models.classical.trees import binned

ENSEMBLES = [
    kind(20, random_state=0)
    for kind in (BoostingClassifier, BoostingRegressor, ForestClassifier, ForestRegressor)
]
RIVALS = [*ENSEMBLES, LogisticClassifier(), RidgeRegressor()]


def table(model):
    X, y = (load_wine if is_classifier(model) else load_diabetes)(return_X_y=True)
    return scale(X), y


def outputs(model, X):
    return model.predict_proba(X) if is_classifier(model) else model.predict(X)


def assert_same_arrays(first, second):
    np.testing.assert_equal(first.to_arrays(), second.to_arrays())


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("model", RIVALS, ids=repr)
def test_follows_scikit_learns_conventions(model):
    check_estimator(model)


@pytest.mark.parametrize("load", [load_breast_cancer, load_wine])
def test_logistic_path_equals_scikit_learn(load):
    X, y = load(return_X_y=True)
    X = scale(X)
    for fitted in LogisticClassifier().fit_path(X, y, [100, 1, 0.01]):
        reference = LogisticRegression(C=1 / fitted.alpha, solver="newton-cholesky", tol=1e-12).fit(X, y)
        np.testing.assert_allclose(fitted.predict_proba(X), reference.predict_proba(X), atol=1e-6)
        np.testing.assert_allclose(
            fitted.predict_proba(X), clone(fitted).fit(X, y).predict_proba(X), atol=1e-6
        )


@pytest.mark.parametrize("rows", [6, 442])
def test_ridge_equals_scikit_learn_with_more_or_fewer_rows_than_columns(rows):
    X, y = load_diabetes(return_X_y=True)
    for fitted in RidgeRegressor().fit_path(X[:rows], y[:rows], [10, 0.001]):
        reference = Ridge(alpha=fitted.alpha).fit(X[:rows], y[:rows])
        np.testing.assert_allclose(fitted.predict(X), reference.predict(X), rtol=1e-6)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(seed=st.integers(0, 10_000), depth=st.integers(1, 5), leaf=st.integers(1, 8))
def test_one_full_step_is_scikit_learns_regression_tree(seed, depth, leaf):
    X, y = make_friedman1(150, 5, noise=1, random_state=seed)
    plain = {"learning_rate": 1, "max_features": 1.0, "subsample": 1, "l2": 0}
    ours = BoostingRegressor(1, max_depth=depth, min_leaf_weight=leaf, random_state=0, **plain).fit(X, y)
    reference = DecisionTreeRegressor(max_depth=depth, min_samples_leaf=leaf, random_state=0).fit(X, y)
    np.testing.assert_allclose(ours.predict(X), reference.predict(X), atol=1e-5)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(arrays(float, st.integers(1, 600), elements=st.integers(-400, 400), fill=st.nothing()))
def test_bins_keep_order_and_give_few_values_one_each(column):
    codes = binned(column[:, None]).codes[0].astype(int)
    order = np.argsort(column)
    assert (np.diff(codes[order]) >= 0).all()
    assert (np.diff(codes[order])[np.diff(column[order]) == 0] == 0).all()
    if len(set(column)) <= BINS:
        assert len(set(codes)) == len(set(column))


def test_one_common_value_leaves_the_others_enough_bins():
    column = np.concatenate([np.zeros(99_000), np.arange(1.0, 1001)])
    assert len(set(binned(column[:, None]).codes[0])) > 100


@pytest.mark.parametrize("model", ENSEMBLES, ids=repr)
def test_a_cut_ensemble_is_the_one_that_its_own_fit_gives(model):
    X, y = table(model)
    whole = clone(model).fit(X, y)
    smaller = whole.truncated(7) if hasattr(whole, "truncated") else whole.pruned(12)
    assert len(smaller.trees_.nodes) < len(whole.trees_.nodes)
    assert_same_arrays(smaller, clone(smaller).fit(X, y))


@pytest.mark.parametrize("model", RIVALS, ids=repr)
def test_stored_arrays_predict_the_same(model):
    X, y = table(model)
    y = np.array(["a", "b", "c"], object)[y] if is_classifier(model) else y
    fitted, file = clone(model).fit(X, y), io.BytesIO()
    np.savez(file, allow_pickle=False, **fitted.to_arrays())
    file.seek(0)
    loaded = clone(model).load_arrays(np.load(file))
    np.testing.assert_array_equal(outputs(loaded, X), outputs(fitted, X))
    np.testing.assert_array_equal(loaded.predict(X), fitted.predict(X))


@pytest.mark.parametrize("model", RIVALS, ids=repr)
def test_noise_in_the_last_bit_changes_nothing(model):
    """Whole numbers are the hard case: gains tie, and new rows lie midway between training values."""
    rng = np.random.default_rng(0)
    X = rng.integers(12, size=(300, 4)) / 7
    y = (X.sum(axis=1) + rng.normal(size=300)) // 2.5
    noisy = X * (1 + 2e-16 * rng.integers(-2, 3, X.shape))
    noisy_y = y if is_classifier(model) else y * (1 + 2e-16 * rng.integers(-2, 3, y.shape))
    clean, other = clone(model).fit(X[:100], y[:100]), clone(model).fit(noisy[:100], noisy_y[:100])
    np.testing.assert_allclose(outputs(other, noisy), outputs(clean, X), atol=1e-9)


def test_threads_do_not_change_a_forest(monkeypatch):
    X, y = make_friedman1(5000, 5, random_state=0)
    fits = []
    for count, batch in ((1, 10**6), (3, 10_000)):
        monkeypatch.setattr(threads, "_count", count)
        monkeypatch.setattr(forest, "_ROWS_PER_BATCH", batch)
        fitted = ForestRegressor(7, random_state=0).fit(X, y)
        fits.append((fitted.to_arrays(), fitted.predict(X)))
    np.testing.assert_equal(*fits)


@pytest.mark.parametrize(
    ("model", "name"),
    [
        (BoostingRegressor(0), "n_estimators"),
        (BoostingRegressor(max_depth=2.5), "max_depth"),
        (BoostingRegressor(subsample=0), "subsample"),
        (ForestRegressor(max_features="all"), "max_features"),
        (ForestRegressor(min_samples_split=1), "min_samples_split"),
        (RidgeRegressor(0), "alpha"),
    ],
)
def test_a_bad_setting_is_named(model, name):
    with pytest.raises(InputError, match=name):
        model.fit([[0], [1]], [0, 1])


@pytest.mark.parametrize("name", ["node_left", "node_feature", "roots"])
def test_damaged_trees_are_refused(name):
    stored = ForestRegressor(2, random_state=0).fit(*load_diabetes(return_X_y=True)).to_arrays()
    stored[name][0] = 10**6
    with pytest.raises(InputError, match="damaged"):
        ForestRegressor(2).load_arrays(stored)


def test_logistic_regression_ends_at_one_optimum_from_any_start():
    X, y = load_breast_cancer(return_X_y=True)
    *_, along_a_path = LogisticClassifier().fit_path(scale(X), y, [100, 1, 0.05])
    direct = LogisticClassifier(0.05).fit(scale(X), y)
    np.testing.assert_allclose(
        along_a_path.predict_proba(scale(X)), direct.predict_proba(scale(X)), atol=1e-10, rtol=0
    )
