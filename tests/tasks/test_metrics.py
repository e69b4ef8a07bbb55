import numpy as np
import pytest
from sklearn import metrics as reference

from qmlbench.data.dataset import Dataset
from qmlbench.errors import InputError
from qmlbench.tasks.metrics import METRICS, Predictions, judged_metric, scores, selection_loss


def classified(classes, rows=200, seed=0):
    rng = np.random.default_rng(seed)
    truth = rng.choice(classes, rows, p=np.arange(1, classes + 1) / sum(range(classes + 1)))
    votes = rng.integers(1, 5, (rows, classes)) + np.eye(classes)[truth]  # few values, so with ties
    probabilities = votes / votes.sum(axis=1, keepdims=True)
    return Predictions(truth, probabilities.argmax(axis=1), probabilities)


def regressed(rows=200):
    truth, error = np.random.default_rng(0).normal(size=(2, rows))
    return Predictions(3 * truth, 3 * truth + error)


def labelled(target, classes=()):
    features = np.zeros((len(target), 1))
    return Dataset(
        name="t", features=features, target=np.array(target), feature_names=("x",), classes=classes
    )


@pytest.mark.parametrize("classes", [2, 3, 7])
@pytest.mark.parametrize("seed", range(3))
def test_class_scores_are_scikit_learns(classes, seed):
    made = classified(classes, seed=seed)
    truth, predicted, probabilities = made.truth, made.predicted, made.probabilities
    ranked = probabilities[:, 1] if classes == 2 else probabilities
    assert scores(made) == pytest.approx(
        {
            "accuracy": reference.accuracy_score(truth, predicted),
            "balanced_accuracy": reference.balanced_accuracy_score(truth, predicted),
            "auc": reference.roc_auc_score(truth, ranked, multi_class="ovr"),
            "f1": reference.f1_score(truth, predicted, average="macro"),
            "brier": reference.brier_score_loss(truth, ranked, scale_by_half=True),
            "log_loss": reference.log_loss(truth, probabilities),
        }
    )


def test_numeric_scores_are_scikit_learns():
    made = regressed()
    pair = made.truth, made.predicted
    expected = {"r2": reference.r2_score(*pair), "rmse": reference.root_mean_squared_error(*pair)}
    assert scores(made) == pytest.approx(expected)


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("name", METRICS)
def test_contributions_are_the_jackknifes_pseudo_values(name, classes):
    metric, rows = METRICS[name], 1000
    made = classified(classes, rows) if metric.targets == "classes" else regressed(rows)
    contributions = metric.contributions(made)
    assert contributions.mean() == pytest.approx(metric.score(made))
    for row in range(10):
        rest = Predictions(*(None if a is None else np.delete(a, row, axis=0) for a in vars(made).values()))
        pseudo_value = rows * metric.score(made) - (rows - 1) * metric.score(rest)
        assert contributions[row] == pytest.approx(pseudo_value, abs=0.03 * contributions.std())


def test_a_score_that_the_rows_leave_undefined_is_nan_and_never_selected():
    one_class = Predictions(np.zeros(3, int), np.zeros(3, int), np.array([[0.9, 0.1]] * 3))
    assert np.isnan(scores(one_class)["auc"])
    assert selection_loss(METRICS["auc"], one_class) == (np.inf, pytest.approx(0.01))
    assert np.isnan(scores(Predictions(np.ones(3), np.zeros(3)))["r2"])


def test_the_default_metric_suits_the_label():
    assert judged_metric(None, labelled([0] * 70 + [1] * 30, ("a", "b"))).name == "accuracy"
    assert judged_metric(None, labelled([0] * 96 + [1] * 4, ("a", "b"))).name == "auc"
    assert judged_metric(None, labelled([0.5, 1.5])).name == "r2"


@pytest.mark.parametrize(
    ("name", "message"), [("auc", "holds numbers. Use one of: r2, rmse"), ("rsme", "rmse")]
)
def test_a_metric_that_does_not_fit_is_refused(name, message):
    with pytest.raises(InputError, match=message):
        judged_metric(name, labelled([0.5, 1.5]))
