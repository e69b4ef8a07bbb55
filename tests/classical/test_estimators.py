"""The rivals predict as scikit-learn's own fitted models do, also after they have been stored."""

import io

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from sklearn import ensemble
from sklearn.base import clone, is_classifier
from sklearn.datasets import load_breast_cancer, load_diabetes, load_digits, load_wine
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.preprocessing import scale
from sklearn.utils.estimator_checks import check_estimator
from threadpoolctl import threadpool_limits

from qmlbench.backends import threads
from qmlbench.errors import InputError
from qmlbench.models.classical import ensemble as shared
from qmlbench.models.classical import forest
from qmlbench.models.classical.boosting import BoostingClassifier, BoostingRegressor
from qmlbench.models.classical.forest import ForestClassifier, ForestRegressor, ranked
from qmlbench.models.classical.linear import LogisticClassifier, RidgeRegressor
from qmlbench.models.classical.network import NetworkClassifier, NetworkRegressor

TOWNS = 40  # more than one word of scikit-learn's bitsets holds
INDICATORS = range(3, 3 + TOWNS)
CLASS_COUNTS = pytest.mark.parametrize("classes", [0, 2, 3])


@pytest.fixture(autouse=True)
def one_thread():
    """On a busy machine, scikit-learn's boosting crawls on more threads."""
    with threadpool_limits(1):
        yield


def table(classes, rows, seed, towns=range(TOWNS)):
    """Three numbers and a town, all with gaps. It gives the features, the towns' numbers and the labels."""
    rng = np.random.default_rng(seed)
    numbers, town = rng.normal(size=(rows, 3)), rng.choice(towns, rows).astype(float)
    numbers[rng.random(numbers.shape) < [0.2, 0.1, 0.0 if seed == 0 else 0.1]] = np.nan
    signal = np.isnan(numbers[:, 0]) + np.nansum(numbers[:, 1:], axis=1) / 2 + np.sin(5 * town)
    town[rng.random(rows) < 0.05] = np.nan
    indicators = np.where(np.isnan(town)[:, None], np.nan, town[:, None] == np.arange(TOWNS))
    labels = np.digitize(signal, [0, 1][: classes - 1]) if classes else 100 + 7 * signal
    return np.hstack([numbers, indicators]), town, labels


def stored(model):
    file = io.BytesIO()
    np.savez(file, allow_pickle=False, **model.to_arrays())
    file.seek(0)
    return type(model)().load_arrays(dict(np.load(file)))


def outputs(model, X):
    return model.predict_proba(X) if is_classifier(model) else model.predict(X)


def as_trained(y, classes, like=None):
    like = y if like is None else like
    return y if classes else (y - like.mean()) / like.std()


def assert_predicts_as(ours, X, theirs, their_X, y):
    expected = outputs(theirs, their_X)
    expected = expected if is_classifier(ours) else expected * y.std() + y.mean()
    for model in ours, stored(ours):
        np.testing.assert_allclose(outputs(model, X), expected, atol=1e-12, rtol=0)


@CLASS_COUNTS
def test_boosting_is_scikit_learns_with_gaps_categories_and_early_stopping(classes):
    X, town, y = table(classes, 900, seed=0, towns=range(1, TOWNS))  # town 0 is new to the model
    (held, held_town, held_y), (new, new_town, _) = (table(classes, 200, seed) for seed in (1, 2))
    chosen = {"learning_rate": 0.5, "max_leaf_nodes": 8, "max_features": 0.8, "n_iter_no_change": 3}
    ours = (BoostingClassifier if classes else BoostingRegressor)(
        chosen, categories=[INDICATORS], random_state=0
    ).fit_and_stop(X, y, held, held_y)
    kind = ensemble.HistGradientBoostingClassifier if classes else ensemble.HistGradientBoostingRegressor
    theirs = kind(**chosen, categorical_features=[0], early_stopping=True, random_state=0).fit(
        np.column_stack([town, X]),
        as_trained(y, classes),
        X_val=np.column_stack([held_town, held]),
        y_val=as_trained(held_y, classes, like=y),
    )
    assert ours.n_iter_ == theirs.n_iter_ < theirs.max_iter
    assert ours.trees_.left_categories[:, 32:].any()
    assert_predicts_as(ours, new, theirs, np.column_stack([new_town, new]), y)


@pytest.mark.parametrize("bins", [16, 255])
def test_boosting_takes_an_empty_column_too_many_categories_and_an_unseen_class(bins):
    town = np.concatenate([np.arange(300), np.repeat([298, 299], 30)])
    X, y = np.column_stack([np.eye(300)[town], np.full(len(town), np.nan)]), town % 2
    model = BoostingClassifier({"max_iter": 10, "max_bins": bins}, categories=[range(300)])
    model.fit_and_stop(X, y, X[-3:], np.array([1, 1, 2]))
    assert model.predict(X[298:300]).tolist() == [0, 1]


@CLASS_COUNTS
@pytest.mark.parametrize(("kind", "name"), [("random-forest", "RandomForest"), ("extra-trees", "ExtraTrees")])
def test_a_forest_is_scikit_learns_on_ranks_whatever_the_batches_and_threads(
    monkeypatch, kind, name, classes
):
    monkeypatch.setattr(forest, "TREES", 20)
    monkeypatch.setattr(forest, "_BYTES_PER_BATCH", 0)
    monkeypatch.setattr(shared, "_THREADED_CELLS", 0)
    monkeypatch.setattr(threads, "_count", 7)
    (X, _, y), (new, _, _) = table(classes, 200, seed=0), table(classes, 200, seed=1)
    ours = (ForestClassifier if classes else ForestRegressor)(kind=kind, random_state=0).fit(X, y)
    distinct = [np.unique(column[~np.isnan(column)]) for column in X.T]

    def nearest_ranks(rows):
        ranks = [np.abs(rows[:, [at]] - values).argmin(axis=1) for at, values in enumerate(distinct)]
        return np.where(np.isnan(rows), np.nan, np.transpose(ranks))

    theirs = getattr(ensemble, name + ("Classifier" if classes else "Regressor"))(20, random_state=0)
    theirs.fit(nearest_ranks(X), as_trained(y, classes))
    assert_predicts_as(ours, new, theirs, nearest_ranks(new), y)


@settings(max_examples=50)
@given(arrays(float, st.integers(1, 30), elements=st.floats(allow_infinity=False), fill=st.nothing()))
def test_ranks_keep_the_order_of_any_numbers(column):
    ranks, (borders,) = ranked(column[:, None])
    np.testing.assert_array_equal(np.isnan(ranks[:, 0]), np.isnan(column))
    values, ranks = column[~np.isnan(column)], ranks[~np.isnan(column), 0]
    np.testing.assert_array_equal(values[:, None] < values, ranks[:, None] < ranks)
    np.testing.assert_array_equal(values[:, None] <= borders, ranks[:, None] <= np.arange(len(borders)))


def test_a_forest_of_a_hundred_classes_is_as_small_as_one_of_ten(monkeypatch):
    monkeypatch.setattr(forest, "TREES", 5)
    X = np.random.default_rng(0).normal(size=(1000, 4))
    fits = [ForestClassifier(random_state=0).fit(X, np.arange(1000) % classes) for classes in (10, 100)]
    few, many = (sum(array.nbytes for array in fit.to_arrays().values()) for fit in fits)
    assert many < 1.5 * few


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@CLASS_COUNTS
@pytest.mark.parametrize("activation", ["relu", "tanh"])
def test_a_network_is_scikit_learns(classes, activation):
    X, _, y = table(classes, 250, seed=0)
    X, chosen = np.nan_to_num(X), {"hidden_layer_sizes": (8, 5), "activation": activation, "max_iter": 15}
    ours = (NetworkClassifier if classes else NetworkRegressor)(chosen, random_state=0).fit(X, y)
    theirs = (MLPClassifier if classes else MLPRegressor)(**chosen, random_state=0)
    assert_predicts_as(ours, X + 0.1, theirs.fit(X, as_trained(y, classes)), X + 0.1, y)


def test_ctrl_c_stops_a_network_although_scikit_learn_catches_it():
    class Interrupting(float):
        def __mul__(self, other):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        NetworkRegressor({"alpha": Interrupting(1.0)}).fit([[0], [1]], [0, 1])


@pytest.mark.parametrize(("load", "rows"), [(load_breast_cancer, 569), (load_wine, 178), (load_digits, 55)])
def test_logistic_path_equals_scikit_learns_separate_fits(load, rows):
    X, y = load(return_X_y=True)
    X, y = scale(X[:rows]), np.array(list("abcdefghij"), object)[y[:rows]]
    for fitted in LogisticClassifier().fit_path(X, y, [100, 1, 0.05]):
        reference = LogisticRegression(C=1 / fitted.alpha, solver="newton-cholesky", tol=1e-14).fit(X, y)
        np.testing.assert_allclose(
            stored(fitted).predict_proba(X), reference.predict_proba(X), atol=1e-9, rtol=0
        )
        assert (stored(fitted).predict(X) == reference.predict(X)).all()


def test_logistic_regression_ends_at_one_optimum_from_any_start():
    X, y = load_breast_cancer(return_X_y=True)
    *_, along_a_path = LogisticClassifier().fit_path(scale(X), y, [100, 1, 0.05])
    direct = LogisticClassifier(0.05).fit(scale(X), y)
    np.testing.assert_allclose(
        along_a_path.predict_proba(scale(X)), direct.predict_proba(scale(X)), atol=1e-10, rtol=0
    )


@pytest.mark.parametrize("rows", [6, 442])
def test_ridge_equals_scikit_learn_with_more_or_fewer_rows_than_columns(rows):
    X, y = load_diabetes(return_X_y=True)
    for fitted in RidgeRegressor().fit_path(X[:rows], y[:rows], [10, 0.001]):
        reference = Ridge(alpha=fitted.alpha).fit(X[:rows], y[:rows])
        np.testing.assert_allclose(stored(fitted).predict(X), reference.predict(X), rtol=1e-12)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("model", [LogisticClassifier(), RidgeRegressor()], ids=repr)
def test_follows_scikit_learns_conventions(model):
    check_estimator(model)


@pytest.mark.parametrize(
    "model",
    [
        BoostingClassifier({"min_samples_leaf": 5, "max_iter": 30}),
        ForestClassifier(random_state=0),
        LogisticClassifier(),
        NetworkClassifier({"learning_rate_init": 0.02}, schedule="falling", random_state=0),
    ],
    ids=lambda model: type(model).__name__,
)
def test_noise_in_the_last_bit_changes_nothing(model):
    """Generated rows differ so between processors, and a drift check must not report it."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 4))
    y, noisy = X.sum(axis=1) > rng.normal(size=300), X * (1 + 2e-16 * rng.integers(-2, 3, X.shape))
    clean, other = clone(model).fit(X[:100], y[:100]), clone(model).fit(noisy[:100], y[:100])
    np.testing.assert_allclose(outputs(other, noisy), outputs(clean, X), atol=1e-10, rtol=0)


@pytest.mark.parametrize(
    ("model", "name"),
    [
        (BoostingRegressor({"max_iter": 0}), "max_iter"),
        (ForestRegressor(kind="jungle"), "kind"),
        (NetworkRegressor(schedule="rising"), "schedule"),
        (NetworkRegressor({"activation": "identity"}), "activation"),
        (RidgeRegressor(0), "alpha"),
    ],
)
def test_a_bad_setting_is_named(model, name):
    with pytest.raises((InputError, ValueError), match=name):
        model.fit([[0], [1]], [0, 1])


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *((name, 10**6) for name in ("roots", "feature", "category_set", "value_counts", "value_outputs")),
        *(("children", place) for place in (10**6, -(10**6), 0)),
    ],
)
def test_damaged_trees_are_refused(name, value):
    found = BoostingRegressor({"max_iter": 2}).fit(*load_diabetes(return_X_y=True)).to_arrays()
    found[name][0] = value
    with pytest.raises(InputError, match="damaged"):
        BoostingRegressor().load_arrays(found)
