"""Margins and probabilities are read rightly in each form that estimators give them, or refused."""

import numpy as np
import pytest
from sklearn.base import BaseEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

from qmlbench.tasks.protocol.own import LabelledEstimator


def outputs(estimator, classes):
    labels = np.arange(150) % classes
    rows = np.random.default_rng(0).normal(size=(150, 2)) + labels[:, None]
    return LabelledEstimator(estimator, np.arange(classes)).fit(rows, labels).outputs(rows, classes)


class HiddenPairs(BaseEstimator):
    def fit(self, X, y):
        svc = SVC(decision_function_shape="ovo").fit(X, y)
        self.predict, self.decision_function = svc.predict, svc.decision_function


def reshaped(change):
    class Reshaped(LogisticRegression):
        def predict_proba(self, X):
            return change(super().predict_proba(X))

    return Reshaped()


@pytest.mark.parametrize("classes", [2, 3, 4])
@pytest.mark.parametrize("model", [make_pipeline(SVC(decision_function_shape="ovo")), HiddenPairs()])
def test_one_against_one_margins_become_scikit_learns_one_against_the_rest(model, classes):
    np.testing.assert_allclose(outputs(model, classes).margins, outputs(SVC(), classes).margins, atol=1e-12)


@pytest.mark.parametrize("change", [lambda p: p[:, 1:], lambda p: p[:, 1], lambda p: p[:, 0]])
def test_one_column_of_probabilities_gives_both(change):
    expected = outputs(LogisticRegression(), 2).probabilities
    np.testing.assert_allclose(outputs(reshaped(change), 2).probabilities, expected, atol=1e-12)


@pytest.mark.parametrize(
    ("change", "classes", "cause"),
    [
        (lambda p: 2 * p - 1, 2, "outside"),
        (lambda p: 100 * p, 3, "outside"),
        (lambda p: p / 2, 2, "do not add up to 1"),
        (lambda p: p[:, 1:], 3, "2 columns for 3 classes"),
    ],
)
def test_what_is_no_probability_is_refused(change, classes, cause):
    with pytest.raises(ValueError, match=cause):
        outputs(reshaped(change), classes)
