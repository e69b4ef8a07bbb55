import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import load_diabetes, load_wine, make_moons
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import train_test_split
from sklearn.utils.estimator_checks import parametrize_with_checks

from qmlbench import AnnealedKANClassifier, AnnealedKANRegressor, InputError

QUICK = {"num_reads": 2, "num_sweeps": 2, "random_state": 0}


@parametrize_with_checks([AnnealedKANRegressor(), AnnealedKANClassifier()])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


def wavy(count, seed=0):
    X = np.random.default_rng(seed).random((count, 2))
    return X, np.sin(3 * X[:, 0]) + X[:, 1] ** 2


@pytest.mark.parametrize(("size", "shift"), [(1, 0), (1e-9, 0), (1e9, 0), (1, 1.7e9)])
def test_the_defaults_fit_at_any_scale(size, shift):
    X, y = (part * size + shift for part in wavy(300))
    assert AnnealedKANRegressor(random_state=0).fit(X, y).score(X, y) > 0.99


def test_the_defaults_fit_real_data_and_hidden_layers():
    X, y = load_diabetes(return_X_y=True)
    assert AnnealedKANRegressor(random_state=0).fit(X, y).score(X, y) > LinearRegression().fit(X, y).score(
        X, y
    )
    X, X_test, y, y_test = train_test_split(*load_wine(return_X_y=True), random_state=0)
    assert AnnealedKANClassifier(**QUICK).fit(X, y).score(X_test, y_test) > 0.9
    X, y = make_moons(500, noise=0.1, random_state=0)
    assert (
        AnnealedKANClassifier((2, 1, 1), (3, 1), bits=(4, 1), bound=(8, 2), random_state=0)
        .fit(X, y)
        .score(X, y)
        > 0.95
    )


def test_a_heavy_tail_and_a_constant_column_are_fitted():
    x = np.random.default_rng(0).lognormal(size=20_000)
    X = np.column_stack([x, np.full(len(x), 7.0)])
    assert AnnealedKANRegressor(random_state=0).fit(X, x).score(X, x) > 0.99


@given(st.lists(st.integers(1, 59), max_size=4, unique=True), st.booleans(), st.booleans())
def test_batches_give_the_qubo_of_one_fit(cuts, ordered, deep):
    X, y = wavy(60)
    order = np.argsort(X[:, 0]) if ordered else slice(None)  # so that the range grows with each batch
    X, y = X[order] * [50, 0.01] + 3, 100 * y[order]
    settings = QUICK | ({"shape": (2, 1, 1), "degree": (1, 2), "bits": 1} if deep else {})
    batched = AnnealedKANRegressor(**settings)
    for rows in np.split(np.arange(60), sorted(cuts)):
        batched.partial_fit(X[rows], y[rows])
    whole = AnnealedKANRegressor(**settings).fit(X, y).qubo()
    np.testing.assert_allclose(batched.qubo().coefficients, whole.coefficients, rtol=1e-9, atol=1e-9)
    assert batched.qubo().offset == pytest.approx(whole.offset, abs=1e-9)


def test_forgetting_and_the_validation_term_weight_the_rows():
    old, new, held = wavy(30, 1), wavy(20, 2), wavy(10, 3)
    model = AnnealedKANRegressor(forgetting=0.5, scale_targets=False, **QUICK).fit(*old)
    model.partial_fit(*new, X_val=held[0], y_val=held[1])
    errors = [((model.predict(X) - y) ** 2).sum() for X, y in (old, new, held)]
    assert model.loss_ == pytest.approx(np.dot([0.5, 1, 0.9], errors) / (15 + 20 + 9))


def test_a_failed_batch_is_not_counted():
    model = AnnealedKANRegressor(**QUICK).fit(*wavy(30))
    before = model.qubo().coefficients
    with pytest.raises(InputError, match="exact solver"):
        model.set_params(sampler="exact").partial_fit(*wavy(30, 1))
    assert np.array_equal(model.qubo().coefficients, before)


def test_a_saved_model_predicts_and_retrains_as_the_original(tmp_path):
    X, y = wavy(90)
    X, y = (
        pd.DataFrame(X, columns=["a", "b"]),
        pd.Series(np.array(["low", "mid", "top"])[(y * 1.5).astype(int)]),
    )
    model = AnnealedKANClassifier(shape=(2, 1), **QUICK).partial_fit(X[:60], y[:60], classes=y.unique())
    model.save(tmp_path / "model")
    loaded = AnnealedKANClassifier.load(tmp_path / "model")
    assert np.array_equal(loaded.predict(X), model.predict(X))
    assert np.array_equal(*(each.partial_fit(X[60:], y[60:]).predict_proba(X) for each in (model, loaded)))
    with pytest.raises(InputError, match="it holds AnnealedKANClassifier"):
        AnnealedKANRegressor.load(tmp_path / "model")
    (tmp_path / "model").write_bytes((tmp_path / "model").read_bytes()[:200])
    with pytest.raises(InputError, match="Cannot load"):
        AnnealedKANClassifier.load(tmp_path / "model")


@pytest.mark.parametrize("kind", [AnnealedKANRegressor, AnnealedKANClassifier])
def test_plain_arrays_hold_the_whole_model(kind):
    X, y = wavy(60)
    y = y.round() if kind is AnnealedKANClassifier else np.column_stack([y, -y])
    model = kind(**QUICK).fit(X, y)
    arrays = model.to_arrays()
    assert not any(array.dtype.hasobject for array in arrays.values())
    assert np.array_equal(kind(**QUICK).load_arrays(arrays).predict(X), model.predict(X))


def test_a_saved_regressor_keeps_its_output_shape(tmp_path):
    X, y = wavy(30)
    model = AnnealedKANRegressor(**QUICK).fit(X, y)
    model.save(tmp_path / "model.npz")
    assert np.array_equal(AnnealedKANRegressor.load(tmp_path / "model.npz").predict(X), model.predict(X))


def test_a_label_that_arrives_late_must_be_announced():
    X, labels = np.arange(9.0)[:, None], np.arange(9) // 3
    with pytest.raises(InputError, match="Label 2 is new"):
        AnnealedKANClassifier(**QUICK).partial_fit(X[:6], labels[:6]).partial_fit(X[6:], labels[6:])
    model = AnnealedKANClassifier(**QUICK).partial_fit(X[:3], labels[:3], classes=[0, 1, 2])
    assert model.partial_fit(X[3:], labels[3:]).score(X, labels) == 1


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"shape": (3, 1)}, "does not suit 2 features"),
        ({"shape": (2,)}, r"not \(2,\)"),
        ({"degree": 0}, "degree must be"),
        ({"degree": (1, 2, 3)}, "one for each edge"),
        ({"bits": 2.5}, "bits must be"),
        ({"bound": -1}, "bound must be"),
        ({"penalty": 0}, "penalty must be"),
        ({"forgetting": 1.5}, "forgetting must be"),
        ({"sampler": "natve"}, "Did you mean 'native'"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(InputError, match=message):
        AnnealedKANRegressor(**settings).fit(*wavy(10))
