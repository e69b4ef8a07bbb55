import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from sklearn import metrics
from sklearn.cluster import AgglomerativeClustering, KMeans, SpectralClustering
from sklearn.datasets import make_blobs, make_circles, make_moons
from sklearn.decomposition import PCA
from sklearn.mixture import GaussianMixture
from sklearn.preprocessing import scale

from qmlbench.data.sources.clusters import blobs, true_clusters
from qmlbench.models.clustering.classical import KCentres
from qmlbench.models.clustering.connected import SingleLinkage, SpectralClusterer
from qmlbench.models.clustering.descent import (
    QuantumClustering,
    cramers_v,
    separation_and_consistency,
)
from qmlbench.models.clustering.kmeans import KMeansClusterer
from qmlbench.models.clustering.mixture import MixtureClusterer
from qmlbench.models.clustering.refinement import refine
from qmlbench.models.clustering.silhouettes import Silhouettes
from qmlbench.tasks.clustering.scores import Truth

labellings = arrays(int, 12, elements=st.integers(0, 3), fill=st.nothing())


def test_the_shared_loop_is_scikit_learns_lloyd(source_blobs):
    rows, _ = source_blobs(9.0)
    ours, theirs = refine(rows, rows[:3], "mean", 300), KMeans(3, init=rows[:3], n_init=1, tol=0).fit(rows)
    assert (ours.history[-1] == theirs.labels_).all()
    assert (len(ours.history), ours.cost) == (theirs.n_iter_, pytest.approx(theirs.inertia_))


def test_k_means_is_scikit_learns(source_blobs):
    rows, _ = source_blobs(9.0)
    ours, theirs = KMeansClusterer(3, restarts=2, random_state=0), KMeans(3, n_init=2, random_state=0)
    assert (ours.fit_predict(rows) == theirs.fit_predict(rows)).all()
    assert (ours.predict(rows + 0.3) == theirs.predict(rows + 0.3)).all()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", [KMeansClusterer, SpectralClusterer])
@pytest.mark.parametrize(("rows", "clusters"), [(3, 3), (4, 3), (3, 2), (5, 1)])
def test_clusters_may_be_one_or_as_many_as_the_rows(kind, rows, clusters):
    assert len(set(kind(clusters).fit_predict(3.0 ** np.arange(rows)[:, None]))) == clusters


def test_the_controls_k_means_is_as_good_as_scikit_learns(source_blobs):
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


def test_consistency_runs_from_independent_labels_to_renamed_ones():
    halves, alternate = np.repeat([0, 1], 4), np.tile([0, 1], 4)
    assert [cramers_v(halves, other) for other in (1 - halves, alternate, 0 * halves)] == [1, 0, 0]


@given(labellings.filter(lambda labels: len(set(labels)) > 1))
def test_silhouettes_match_scikit_learn(labels):
    rows = np.random.default_rng(0).normal(size=(12, 3))
    widths = metrics.silhouette_samples(rows, labels)
    expected = (widths.mean(), np.mean([widths[labels == label].mean() for label in set(labels)]))
    silhouettes = Silhouettes(rows)
    assert (silhouettes.plain(labels), silhouettes.balanced(labels)) == pytest.approx(expected)


def test_path_distances_are_the_longest_step():
    # Steps are 1 within each cluster and 8 between them, so each row's silhouette is 7 / 8.
    rows, labels = np.array([[0.0], [1], [2], [10], [11]]), np.array([0, 0, 0, 1, 1])
    assert Silhouettes(rows).by_path(labels) == pytest.approx(7 / 8)


@given(st.integers(0, 10_000), st.integers(1, 6))
def test_plain_single_linkage_is_scikit_learns(seed, clusters):
    rows = np.random.default_rng(seed).normal(size=(25, 2))
    theirs = AgglomerativeClustering(clusters, linkage="single").fit_predict(rows)
    assert metrics.adjusted_rand_score(SingleLinkage(clusters, least_share=0).fit_predict(rows), theirs) == 1


@pytest.mark.parametrize("kind", [SingleLinkage, SpectralClusterer])
@pytest.mark.parametrize("rows", [150, 2500])
def test_connected_methods_find_rings_and_moons_despite_a_stray_row(kind, rows):
    for points, classes in (
        make_circles(rows, noise=0.03, factor=0.3, random_state=0),
        make_moons(rows, noise=0.03, random_state=0),
    ):
        labels = kind(2, max_rows=400).fit_predict(np.vstack([points, [[9, 9]]]))
        assert metrics.adjusted_rand_score(labels[:-1], classes) == 1


def test_spectral_clustering_agrees_with_scikit_learns_on_overlapping_blobs(source_blobs):
    rows, _ = source_blobs(5.0)
    theirs = SpectralClustering(3, affinity="nearest_neighbors", n_neighbors=11, random_state=0)
    assert Truth(theirs.fit_predict(rows)).accuracy(SpectralClusterer(3).fit_predict(rows)) > 0.95


def test_a_mixture_is_scikit_learns_and_bic_finds_its_shape():
    rows = make_blobs(300, centers=[[0, 0], [0, 6]], random_state=0)[0] @ [[5.0, 5.0], [-0.3, 0.3]]
    fits = {
        shape: MixtureClusterer(2, covariance=shape, random_state=0).fit(rows) for shape in ("tied", "diag")
    }
    theirs = GaussianMixture(2, covariance_type="tied", random_state=0).fit_predict(rows)
    assert Truth(theirs).accuracy(fits["tied"].labels_) > 0.98
    assert fits["tied"].cost_ < fits["diag"].cost_


@pytest.mark.parametrize(
    "kind", [SingleLinkage, SpectralClusterer, MixtureClusterer, KMeansClusterer, KCentres]
)
def test_stored_arrays_predict_the_fitted_labels(source_blobs, kind):
    rows, _ = source_blobs(6.0)
    fitted = kind(3).fit(rows)
    assert (kind().load_arrays(fitted.to_arrays()).predict(rows) == fitted.labels_).all()


@pytest.mark.parametrize("model", [SingleLinkage(3), SpectralClusterer(3, neighbours=2)], ids=repr)
@given(st.integers(0, 10_000))
def test_noise_in_the_last_bit_moves_no_label(model, seed):
    rng = np.random.default_rng(seed)
    rows = rng.integers(10, size=(40, 2)) / 7  # many distances tie, and the graph falls into pieces
    noisy = rows * (1 + 2e-16 * rng.integers(-2, 3, rows.shape))
    assert metrics.adjusted_rand_score(model.fit_predict(rows), model.fit_predict(noisy)) == 1


def test_choosing_random_starts_by_exponential_cost_resists_outliers():
    accuracies = []
    for seed in range(8):
        data = blobs(seed, spread=3.0, outliers=0.2)
        truth, rows = Truth.of(data, np.arange(120)), scale(data.features)
        fits = (KCentres(3, starts=starts, random_state=0).fit(rows) for starts in ("k-means++", "random"))
        accuracies.append([truth.accuracy(fit.labels_) for fit in fits])
    k_means, random_starts = np.mean(accuracies, axis=0)
    assert random_starts > k_means + 0.1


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
