import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.linalg import sqrtm
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax
from sklearn.kernel_ridge import KernelRidge as ReferenceRidge
from sklearn.metrics.pairwise import polynomial_kernel, rbf_kernel
from sklearn.multiclass import OneVsRestClassifier
from sklearn.svm import SVC, SVR

from qmlbench.models.calibration import fit_inverse_temperature, likeliest
from qmlbench.models.kernels import classical, diagnostics
from qmlbench.models.kernels.learners import KernelRidge, SupportVectors
from qmlbench.models.kernels.svm import svm_path


def problem(rows, classes=2, seed=0):
    rng = np.random.default_rng(seed)
    labels = np.arange(rows) % classes
    return rng.normal(0, 0.6, (rows, 3)) + np.eye(3)[labels], labels


def test_classical_kernels_match_scikit_learn():
    x, z = problem(9)[0], problem(4, seed=1)[0]
    np.testing.assert_allclose(classical.rbf(x, z), rbf_kernel(x, z, gamma=1))
    np.testing.assert_allclose(classical.linear(x), polynomial_kernel(x, degree=1))
    np.testing.assert_allclose(classical.polynomial(x, z), polynomial_kernel(x, z))


@pytest.mark.parametrize("precision", [np.float64, np.float32])
@pytest.mark.parametrize(("kernel", "rows"), [("rbf", 40), ("rbf", 250), ("polynomial", 250)])
def test_ridge_matches_scikit_learn_at_full_and_low_rank(kernel, rows, precision):
    x, labels = problem(rows, classes=3)
    gram = classical.CLASSICAL_KERNELS[kernel](x / 2, None).astype(precision).astype(float)
    outputs = KernelRidge().fit(gram, labels, 3, [1e-3, 1.0]).outputs(gram)
    targets = np.eye(3)[labels]
    for index, alpha in enumerate([1e-3, 1.0]):
        model = ReferenceRidge(alpha=alpha, kernel="precomputed").fit(gram, targets - targets.mean(axis=0))
        np.testing.assert_allclose(outputs[:, index].T, model.predict(gram) + targets.mean(axis=0), atol=1e-9)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("kernel", classical.CLASSICAL_KERNELS.values())
def test_the_svm_matches_svc(kernel, classes):
    (x, labels), new, costs = problem(61, classes), problem(20, seed=1)[0], [3.0, 0.1, 30.0]
    learner = SupportVectors()
    outputs = learner.fit(kernel(x), labels, classes, costs).outputs(kernel(new, x))
    for index, cost in enumerate(costs):
        model = OneVsRestClassifier(SVC(kernel="precomputed", C=cost, tol=1e-8)).fit(kernel(x), labels)
        expected = model.decision_function(kernel(new, x))
        # SVC keeps its kernel in single precision.
        np.testing.assert_allclose(outputs[:, index].T.squeeze(), expected, rtol=1e-3, atol=1e-3)
        np.testing.assert_array_equal(
            likeliest(learner.class_scores(outputs))[index], model.predict(kernel(new, x))
        )


@pytest.mark.parametrize("kernel", classical.CLASSICAL_KERNELS.values())
def test_both_learners_fit_a_numeric_label_as_scikit_learn_does(kernel):
    x, new = problem(61)[0], problem(20, seed=1)[0]
    y = 300 + 40 * np.sin(2 * x[:, 0]) * x[:, 1]
    ridge = ReferenceRidge(alpha=0.1, kernel="precomputed").fit(kernel(x), y - y.mean())
    found = KernelRidge().fit(kernel(x), y, 0, [0.1]).outputs(kernel(new, x))[0, 0]
    np.testing.assert_allclose(found, ridge.predict(kernel(new, x)) + y.mean())
    svr = SVR(kernel="precomputed", C=3, epsilon=0, tol=1e-8).fit(kernel(x), (y - y.mean()) / y.std())
    found = SupportVectors().fit(kernel(x), y, 0, [3.0]).outputs(kernel(new, x))[0, 0]
    np.testing.assert_allclose((found - y.mean()) / y.std(), svr.predict(kernel(new, x)), atol=1e-3)


@settings(max_examples=150)
@given(
    seed=st.integers(0, 10**6),
    rows=st.integers(2, 80),
    kernel=st.sampled_from(list(classical.CLASSICAL_KERNELS.values())),
    bandwidth=st.sampled_from([0.0, 1e-4, 0.1, 1.0, 3.0]),
    on_a_lattice=st.booleans(),
    precision=st.sampled_from([np.float64, np.float32]),
)
def test_the_svm_meets_the_conditions_for_an_optimum(seed, rows, kernel, bandwidth, on_a_lattice, precision):
    rng = np.random.default_rng(seed)
    x = rng.integers(-1, 2, (rows, 2)) if on_a_lattice else rng.uniform(-1, 1, (rows, 2))
    signs = np.r_[-1.0, 1.0, np.where(rng.random(rows - 2) < rng.random(), -1, 1)]
    gram, costs = kernel(bandwidth * x).astype(precision), [0.01, 1.0, 1000.0]
    for cost, weights, intercept in zip(costs, *svm_path(gram, signs, costs), strict=True):
        alphas, margins = weights * signs / cost, signs * (gram @ weights + intercept)
        assert abs(weights.sum()) < 1e-8 * cost and alphas.min() > -1e-9 and alphas.max() < 1 + 1e-9
        assert (margins[alphas < 1 - 1e-9] > 1 - 1e-6).all() and (margins[alphas > 1e-9] < 1 + 1e-6).all()


def test_a_rare_class_that_nothing_predicts_leaves_every_row_on_one_side():
    # Nearly all of the other class then lies on the margin, which is the hardest case for the solver.
    gram = classical.linear(np.random.default_rng(0).uniform(-2, 2, (1500, 6)))
    fit = SupportVectors().fit(gram, (np.arange(1500) % 7 == 0).astype(int), 2, [1000.0])
    np.testing.assert_allclose(fit.outputs(gram), -1, atol=1e-8)


def test_rounding_in_the_gram_matrix_does_not_move_the_svm():
    x, labels = problem(150)
    gram, wobble = classical.rbf(x / 4), np.random.default_rng(0).normal(0, 1e-16, (150, 150))
    first, second = (
        SupportVectors().fit(each, labels, 2, [1, 100]) for each in (gram, gram + wobble + wobble.T)
    )
    np.testing.assert_allclose(first.outputs(gram), second.outputs(gram), atol=1e-9, rtol=0)


@given(
    st.integers(0, 10**6), st.integers(2, 5), st.sampled_from([-1.0, 0.0, 0.5, 30.0]), st.floats(0.01, 100)
)
def test_the_temperature_minimises_the_smoothed_log_loss(seed, classes, signal, scale):
    labels = np.arange(20) % classes
    truth = np.eye(classes)[:, labels]
    scores = scale * (np.random.default_rng(seed).normal(size=truth.shape) + signal * truth)

    def loss(sharpness):
        smoothed = (20 * truth + 1) / (20 + classes)
        return -(smoothed * log_softmax(sharpness * scores, axis=0)).sum() + 1e-4 * sharpness**2 / 2

    best = minimize_scalar(loss, bounds=(0, 1000), options={"xatol": 1e-12})
    found = fit_inverse_temperature(scores[:, None], labels)[0]
    assert found >= 0 and loss(found) <= best.fun + 1e-9


def test_rounding_breaks_no_tie():
    assert likeliest(np.array([[0.5 + 1e-13, 0.5 - 1e-13, 0.6], [0.5, 0.5, 0.4]])).tolist() == [1, 1, 0]


def test_diagnostics_match_their_formulas():
    x, labels = problem(12, classes=3)
    quantum, other = classical.rbf(2 * x), classical.polynomial(x)
    root, inverse = sqrtm(quantum), np.linalg.inv(other * 12 / other.trace() + 0.01 * np.eye(12))
    expected = np.sqrt(np.linalg.norm(root @ inverse @ root, 2))
    assert diagnostics.geometric_difference(5 * quantum, other) == pytest.approx(expected)
    centring = np.eye(12) - 1 / 12
    left, right = (centring @ matrix @ centring for matrix in (quantum, labels == labels[:, None]))
    expected = (left * right).sum() / np.linalg.norm(left) / np.linalg.norm(right)
    assert diagnostics.target_alignment(quantum, np.eye(3)[labels]) == pytest.approx(expected)
    assert diagnostics.target_alignment(np.full((12, 12), 0.1), np.eye(3)[labels]) == 0
    entries = quantum[~np.eye(12, dtype=bool)]
    assert diagnostics.off_diagonal(quantum) == pytest.approx((entries.mean(), entries.std()))
