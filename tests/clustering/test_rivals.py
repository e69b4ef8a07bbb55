import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.stats.contingency import association
from sklearn import metrics
from sklearn.cluster import KMeans
from sklearn.datasets import make_blobs
from sklearn.decomposition import PCA
from sklearn.preprocessing import scale

from qmlbench.data.sources.clusters import blobs, true_clusters
from qmlbench.models.clustering.classical import KCentres
from qmlbench.models.clustering.descent import (
    QuantumClustering,
    contingency,
    cramers_v,
    separation_and_consistency,
)
from qmlbench.models.clustering.refinement import refine
from qmlbench.tasks.clustering.problem import Problem, Truth

labellings = arrays(int, 12, elements=st.integers(0, 3), fill=st.nothing())


def test_the_shared_loop_is_scikit_learns_lloyd(source_blobs):
    rows, _ = source_blobs(9.0)
    ours, theirs = refine(rows, rows[:3], "mean", 300), KMeans(3, init=rows[:3], n_init=1, tol=0).fit(rows)
    assert (ours.history[-1] == theirs.labels_).all()
    assert (len(ours.history), ours.cost) == (theirs.n_iter_, pytest.approx(theirs.inertia_))


def test_k_means_with_restarts_is_as_good_as_scikit_learns(source_blobs):
    rows, _ = source_blobs(9.0)
    theirs = KMeans(3, n_init=10, tol=0, random_state=0).fit(rows)
    assert KCentres(3, restarts=10, random_state=0).fit(rows).inertia_ == pytest.approx(theirs.inertia_)


def test_pca_k_means_clusters_the_principal_components(source_blobs):
    rows, _ = source_blobs(6.0)
    model = KCentres(3, n_components=2, random_state=0).fit(rows)
    theirs = KMeans(3, n_init=10, tol=0, random_state=0).fit(PCA(2).fit_transform(rows))
    assert metrics.adjusted_rand_score(model.labels_, theirs.labels_) == 1
    assert (model.predict(rows) == model.labels_).all()


def test_k_medians_rests_at_medians_by_city_block_distance(source_blobs):
    rows, _ = source_blobs(6.0)
    model = KCentres(3, recentring="median", random_state=0).fit(rows)
    medians = [np.median(rows[model.labels_ == label], axis=0) for label in range(3)]
    np.testing.assert_allclose(model.cluster_centers_, medians, atol=1e-12)
    assert (model.labels_ == metrics.pairwise_distances_argmin(rows, medians, metric="manhattan")).all()


@pytest.mark.parametrize("rows", [90, 1100])
def test_qc_finds_the_wells_and_gives_a_stray_row_no_cluster(rows):
    points, classes = make_blobs(rows, centers=[[0, 0], [9, 0], [0, 9]], random_state=0)
    model = QuantumClustering(3, delta=1.5).fit(np.vstack([[[40, 0]], points]))
    assert metrics.adjusted_rand_score(model.labels_, [1, *classes]) == 1
    assert len(model.label_history_) == model.n_iter_


def test_qc_does_not_invent_wells(source_blobs):
    assert set(QuantumClustering(3, delta=20.0).fit_predict(source_blobs(1.0)[0])) == {0}


def test_nsqc_prefers_a_separated_solution_that_its_neighbours_repeat(source_blobs):
    rows, classes = source_blobs(1.0)
    noise = np.random.default_rng(0).integers(3, size=120)
    merits = separation_and_consistency(rows, [noise, classes, classes, classes, 0 * classes])
    assert merits.argmax() == 2
    assert merits[2] == pytest.approx(1 - KMeans(3, random_state=0).fit(rows).inertia_ / 720)


@given(labellings, labellings)
def test_scores_match_the_libraries(classes, labels):
    scores = Truth(classes).scores(labels)
    assert scores["ari"] == pytest.approx(metrics.adjusted_rand_score(classes, labels))
    assert scores["nmi"] == pytest.approx(metrics.normalized_mutual_info_score(classes, labels), abs=1e-9)
    if min((table := contingency(classes, labels)).shape) > 1:
        assert cramers_v(classes, labels) == pytest.approx(association(table), abs=1e-7)


@given(labellings.filter(lambda labels: len(set(labels)) > 1))
def test_silhouettes_match_scikit_learn(labels):
    rows = np.random.default_rng(0).normal(size=(12, 3))
    widths = metrics.silhouette_samples(rows, labels)
    expected = (widths.mean(), np.mean([widths[labels == label].mean() for label in set(labels)]))
    assert Problem(rows=rows, clusters=2, max_rows=99).silhouettes(labels) == pytest.approx(expected)


def test_accuracy_matches_one_to_one_and_leaves_outliers_out():
    assert Truth(np.array([0, 0, 0, 1, 1, -1])).accuracy(np.array([2, 2, 1, 0, 0, 0])) == 4 / 5


def test_the_first_seed_draws_the_published_blobs_and_others_keep_its_centres(source_blobs):
    np.testing.assert_allclose(scale(blobs(100, spread=9.0).features), source_blobs(9.0)[0], atol=1e-12)
    first, second = (blobs(seed, spread=1e-6) for seed in (100, 5))
    centres = [data.features[np.argsort(data.target)] for data in (first, second)]
    np.testing.assert_allclose(*centres, atol=1e-4)


def test_outliers_replace_a_share_of_the_rows_and_are_no_cluster():
    clean, polluted = blobs(1), blobs(1, outliers=0.2)
    assert ((polluted.target == 3).sum(), true_clusters(polluted)) == (24, 3)
    assert ((polluted.features != clean.features).any(axis=1) == (polluted.target == 3)).all()
