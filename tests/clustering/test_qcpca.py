import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.spatial.distance import cdist
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score
from sklearn.utils.estimator_checks import check_estimator

from qmlbench import QCPCA, InputError
from qmlbench.backends import threads
from qmlbench.models.clustering.potential import potential_at, potential_at_rows, slope_of_potential
from qmlbench.models.clustering.refinement import refine


def test_it_is_a_scikit_learn_clusterer():
    check_estimator(QCPCA(), on_skip=None)


def test_circuit_mode_at_full_size_agrees_with_ideal_mode(source_blobs):
    rows, _ = source_blobs(9.0)
    circuit, ideal = QCPCA(mode="circuit", random_state=0).fit(rows), QCPCA().fit(rows)
    exact = np.linalg.svd(rows, compute_uv=False)
    assert (circuit.mode_, ideal.mode_, ideal.resources_) == ("circuit", "ideal", {})
    assert ideal.singular_values_ == pytest.approx(exact)
    assert circuit.singular_values_ == pytest.approx(exact, abs=np.linalg.norm(rows) * np.pi / 2**7)
    assert (np.diff(circuit.singular_values_) < -0.2).all()
    assert circuit.resources_["fidelity"] >= 0.98
    assert (circuit.resources_["qubits"], circuit.resources_["walk"]) == (7 + 7 + 3 + 1, "dense")
    projectors = [model.components_.T @ model.components_ for model in (circuit, ideal)]
    np.testing.assert_allclose(*projectors, atol=0.01)
    assert adjusted_rand_score(circuit.labels_, ideal.labels_) == 1


def test_the_modes_agree_on_every_backend(backend):
    rows, classes = make_blobs(8, 2, centers=[[0, 0], [9, 3]], random_state=0)
    model = QCPCA(2, mode="circuit", backend=backend, clock_qubits=4, shots=500, random_state=0).fit(rows)
    assert (
        adjusted_rand_score(model.labels_, classes)
        == adjusted_rand_score(QCPCA(2).fit_predict(rows), classes)
        == 1
    )


def test_nearest_centres_come_from_the_search():
    rows, _ = make_blobs(32, 2, centers=3, random_state=1)
    model = QCPCA(mode="circuit", clock_qubits=4, retries=0, max_iter=1, random_state=0).fit(rows)
    assert (model.labels_ == model.predict(rows)).mean() == model.resources_["search_success"] < 1


@pytest.mark.parametrize("rows", [1, 5, 256, 700])
def test_the_tiled_potential_is_the_formula(rows):
    points = np.random.default_rng(rows).normal(1e3, 3, size=(rows, 3))
    squares = cdist(points, points, "sqeuclidean")
    weights = np.exp(-squares / (2 * 0.7**2))
    expected = (squares * weights).sum(axis=1) / (2 * 0.7**2 * weights.sum(axis=1))
    np.testing.assert_allclose(potential_at_rows(points, 0.7), [expected, weights.sum(axis=1)], atol=1e-11)
    np.testing.assert_allclose(potential_at(points, points, 0.7), expected, atol=1e-11)


def test_the_potential_takes_little_memory_on_any_number_of_threads(monkeypatch):
    rows, results = np.random.default_rng(0).normal(size=(5000, 4)), []
    for count in (1, 3):
        monkeypatch.setattr(threads, "_count", count)
        potential_at_rows(rows[:2], 0.5)
        tracemalloc.start()
        results.append(potential_at_rows(rows, 0.5))
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < 5000**2 * 8 / 20
    np.testing.assert_allclose(*results, rtol=1e-12, atol=1e-12)


def test_the_slope_matches_central_differences():
    rows, points = np.split(np.random.default_rng(0).normal(size=(30, 3)), [25])
    steps = 1e-5 * np.eye(3)
    rises = [
        potential_at(points + step, rows, 1.0) - potential_at(points - step, rows, 1.0) for step in steps
    ]
    np.testing.assert_allclose(slope_of_potential(rows)(points), np.transpose(rises) / 2e-5, atol=1e-8)


def test_the_literal_rule_starts_in_one_blob_and_the_separated_rule_in_each():
    rows, classes = make_blobs(
        90, centers=[[0, 0], [20, 0], [0, 20]], cluster_std=[0.2, 1, 1], random_state=0
    )
    assert set(classes[QCPCA(centres="literal").fit(rows).start_rows_]) == {0}
    assert set(classes[QCPCA().fit(rows).start_rows_]) == {0, 1, 2}


def test_an_isolated_row_has_the_lowest_potential_but_is_no_separated_centre():
    rows = np.vstack([make_blobs(90, centers=[[0, 0], [9, 0], [0, 9]], random_state=0)[0], [[25, 25]]])
    assert QCPCA(centres="literal").fit(rows).start_rows_[0] == 90
    assert 90 not in QCPCA().fit(rows).start_rows_


@pytest.mark.parametrize("sizes", [(200, 15, 15), (15, 200), (40, 200, 15, 200), (30,) * 8])
@pytest.mark.parametrize("features", [6, 20])
def test_defaults_recover_clear_clusters_of_any_size(sizes, features):
    rows, classes = make_blobs(sizes, features, random_state=7)
    assert adjusted_rand_score(QCPCA(len(sizes)).fit_predict(rows), classes) == 1


def test_outliers_barely_widen_the_default_delta():
    rows, _ = make_blobs(90, centers=[[0, 0], [9, 0], [0, 9]], random_state=0)
    strays = np.random.default_rng(0).uniform(-200, 200, (10, 2))
    assert QCPCA().fit(np.vstack([rows, strays])).delta_ < 1.5 * QCPCA().fit(rows).delta_


@pytest.mark.parametrize(("scale", "shift"), [(1e-30, 0), (1e30, 0), (1, 1e8)])
def test_units_and_origin_do_not_matter(source_blobs, scale, shift):
    rows, _ = source_blobs(6.0)
    assert (QCPCA().fit_predict(rows * scale + shift) == QCPCA().fit_predict(rows)).all()


def test_large_data_takes_its_potential_from_a_sample():
    rows, classes = make_blobs(3000, 5, centers=4, shuffle=False, random_state=0)
    assert adjusted_rand_score(QCPCA(4, max_potential_rows=200).fit_predict(rows), classes) == 1


def test_tau_keeps_the_values_above_it(source_blobs):
    rows, _ = source_blobs(9.0)
    values = np.linalg.svd(rows, compute_uv=False)
    assert len(QCPCA(tau=values[3] - 1e-3).fit(rows).components_) == 4
    assert QCPCA().fit(rows).tau_ == pytest.approx(values[1:3].mean())
    assert QCPCA(n_components=4).fit(rows).tau_ == pytest.approx(values[3:5].mean())


def test_transform_is_the_exponential_distance(source_blobs):
    rows, _ = source_blobs(3.0)
    model = QCPCA().fit(rows)
    expected = 1 - np.exp(-(cdist(rows, model.cluster_centers_) ** 2) / 6)
    np.testing.assert_allclose(model.transform(rows), expected, atol=1e-12)
    far = 1e6 * model.cluster_centers_  # where that distance rounds to 1 for every centre
    assert model.predict(far).tolist() == [0, 1, 2]


def test_weighted_recentring_discounts_a_far_row():
    rows = np.append(np.linspace(-1, 1, 21), 30)[:, None]
    assert QCPCA(1).fit(rows).cluster_centers_[0] == pytest.approx(30 / 22)
    assert QCPCA(1, recentring="weighted").fit(rows).cluster_centers_[0] == pytest.approx(0, abs=1e-4)


@pytest.mark.parametrize("mode", ["ideal", "circuit"])
def test_constant_columns_change_nothing(mode):
    rows, classes = make_blobs(15, 2, centers=[[0, 0], [9, 0], [0, 9]], random_state=0)
    padded = np.column_stack([np.full(15, 1e15 / 3), rows, np.zeros(15)])
    assert adjusted_rand_score(QCPCA(mode=mode, random_state=0).fit_predict(padded), classes) == 1


def test_an_empty_cluster_takes_the_farthest_row():
    rows = np.array([[0.0], [1.0], [2.0], [10.0]])
    refined = refine(rows, np.array([[1.0], [1.0]]), "mean", max_iter=9)
    assert (refined.history[-1].tolist(), refined.centres.tolist()) == ([0, 0, 0, 1], [[1.0], [10.0]])


@given(
    arrays(
        float,
        st.tuples(st.integers(1, 12), st.integers(1, 4)),
        elements=st.integers(-2, 2).map(lambda n: n / 10),
    ),
    st.integers(1, 5),
    st.sampled_from(["separated", "literal"]),
)
def test_every_cluster_is_filled_or_the_error_says_why(rows, clusters, centres):
    model, distinct = QCPCA(clusters, centres=centres), len(np.unique(rows, axis=0))
    if distinct < clusters:
        with pytest.raises(InputError, match=f"{clusters} clusters from {distinct} distinct rows"):
            model.fit(rows)
    else:
        assert set(model.fit_predict(rows)) == set(range(clusters))
        assert (model.labels_ == model.predict(rows)).all()


@pytest.mark.parametrize(
    ("settings", "shape", "message"),
    [
        ({"tau": 99}, (8, 2), "tau=99 keeps no component"),
        ({"tau": 99, "mode": "circuit"}, (8, 2), "tau=99 keeps no component"),
        ({"mode": "circuit"}, (500, 9), "walk on 13 qubits"),
        ({"mode": "circuit", "clock_qubits": 40}, (8, 2), "40 clock qubits"),
        ({"mode": "circuit", "walk": "gates", "clock_qubits": 10}, (120, 6), "walk='dense'"),
        ({"mode": "circuit", "backend": "nativ"}, (8, 2), "Did you mean 'native'"),
        ({"mode": "quantum"}, (8, 2), "not 'quantum'"),
        ({"delta": 0}, (8, 2), "delta must be a positive number, not 0"),
        ({"tau": np.nan}, (8, 2), "not nan"),
        ({"n_clusters": 2.5}, (8, 2), "not 2.5"),
    ],
)
def test_bad_settings_are_named(settings, shape, message):
    with pytest.raises(InputError, match=message):
        QCPCA(**settings).fit(np.random.default_rng(0).normal(size=shape))


def test_a_spectrum_cannot_be_shared_between_different_rows():
    rows = np.random.default_rng(0).normal(size=(8, 2))
    with pytest.raises(InputError, match="other rows"):
        QCPCA().fit_sharing(2 * rows, QCPCA().fit_sharing(rows, None)[1])
