"""QC-PCA: clustering seeded by quantum principal component analysis."""

from typing import Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.distance import cdist
from sklearn.base import TransformerMixin
from sklearn.utils import check_random_state

from qmlbench.circuits.walk import WalkForm
from qmlbench.errors import InputError
from qmlbench.models.clustering.base import Clusterer
from qmlbench.models.clustering.potential import (
    default_delta,
    lowest_rows,
    potential_at_rows,
    separated_rows,
    some_rows,
)
from qmlbench.models.clustering.refinement import exponential_cost, exponential_rate, refine
from qmlbench.models.clustering.search import MinimumSearch
from qmlbench.models.clustering.spectrum import ExactSpectrum, MeasuredSpectrum, Spectrum
from qmlbench.records.base import Array, Scalar

DEFAULT_SHOTS = 100_000
_CHOICES = {
    "mode": ("ideal", "circuit"),
    "centres": ("separated", "literal"),
    "recentring": ("mean", "weighted"),
    "walk": ("dense", "gates"),
}


class QCPCA(TransformerMixin, Clusterer):
    """The clustering algorithm of Liu, Wang and Chen (2022, doi:10.7544/issn1000-1239.20210333).

    It centres the rows, keeps the components whose singular values exceed `tau`, and starts from the rows
    where the Schrödinger potential of that projection is lowest. It then assigns each whole row to its
    nearest centre by the distance 1 - exp(-beta |x - c|^2), and re-centres until stable.

    >>> QCPCA(n_clusters=2).fit_predict([[0, 0], [0, 1], [9, 9], [9, 8], [8, 9]]).tolist()
    [1, 1, 0, 0, 0]

    Parameters
    ----------
    mode : "ideal" uses linear algebra. "circuit" measures singular values, the subspace and each nearest
        centre on simulated circuits.
    tau : by default the middle of the widest gap in the spectrum after `n_clusters` - 1 values.
    n_components : where `tau` is not given, put it in the first clear gap after so many values.
    delta : the potential's width. By default `width` / sqrt(2) times the mean distance from a row to the
        nearest 1 / `n_clusters` of the others, leaving out isolated rows.
    centres : "literal" takes the rows of lowest potential, which often share a cluster or are outliers.
        "separated" keeps them at least 2 delta apart and passes over isolated rows.
    recentring : "mean" as published, or "weighted" by exp(-beta |x - c|^2), which discounts far rows.
    max_potential_rows : beyond so many rows the potential, whose cost is quadratic, is that of a sample.
    backend, clock_qubits, walk, shots, random_state : for circuit mode.
    retries : misses that a minimum search sits out beyond the published ceil(log2 n_clusters).

    Attributes
    ----------
    labels_, cluster_centers_, inertia_, n_iter_ : as in K-Means.
    cost_ : the summed exponential distance from rows to their centres.
    label_history_ : the labels after each iteration.
    mode_, singular_values_, tau_, components_, delta_ : what the fit used. `components_` spans the subspace.
    start_rows_ : the indices of the first centres.
    resources_ : in circuit mode, qubits, depth, oracle calls, post-selection probability, search success.
    """

    def __init__(
        self,
        n_clusters: int = 3,
        *,
        mode: Literal["ideal", "circuit"] = "ideal",
        tau: float | None = None,
        n_components: int | None = None,
        delta: float | None = None,
        width: float = 1.0,
        centres: Literal["separated", "literal"] = "separated",
        recentring: Literal["mean", "weighted"] = "mean",
        max_iter: int = 300,
        max_potential_rows: int = 50_000,
        backend: str = "native",
        clock_qubits: int = 7,
        walk: WalkForm = "dense",
        shots: int = DEFAULT_SHOTS,
        retries: int = 10,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.n_clusters, self.mode, self.tau, self.n_components = n_clusters, mode, tau, n_components
        self.delta, self.width, self.centres, self.recentring = delta, width, centres, recentring
        self.max_iter, self.max_potential_rows = max_iter, max_potential_rows
        self.backend, self.clock_qubits, self.walk, self.shots = backend, clock_qubits, walk, shots
        self.retries, self.random_state = retries, random_state

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        return self.fit_sharing(X, None)[0]

    def fit_sharing(self, X: ArrayLike, spectrum: Spectrum | None) -> tuple[Self, Spectrum]:
        """Fit, and return the spectrum too. Given back for the same rows, it spares a sweep its circuits."""
        self._check_settings()
        rows = self._checked_rows(X)
        centred = rows - rows.mean(axis=0)
        centred[:, np.ptp(rows, axis=0) == 0] = 0.0  # a constant column's mean may be off by a rounding
        if spectrum is not None and not np.array_equal(spectrum.matrix, centred):
            raise InputError("The shared spectrum is that of other rows.")
        search = None
        if self.mode == "circuit":
            rng = np.random.default_rng(check_random_state(self.random_state).randint(2**31))
            search = MinimumSearch(self.n_clusters, self.backend, self.retries, rng)
            spectrum = spectrum or self._measured(centred, rng)
        spectrum = spectrum or ExactSpectrum(centred)
        self.mode_, self.singular_values_, self.tau_ = self.mode, spectrum.values, self._threshold(spectrum)
        subspace = spectrum.above(self.tau_)
        self.components_ = subspace.axes
        self.start_rows_ = self._start_rows(centred @ subspace.axes.T)
        refined = refine(rows, rows[self.start_rows_], self.recentring, self.max_iter, search)
        self._keep(refined, refined.centres)
        self.beta_ = exponential_rate(rows)
        self.cost_ = exponential_cost(rows, refined, self.beta_)
        self.resources_ = subspace.resources | _search_resources(search)
        return self, spectrum

    def transform(self, X: ArrayLike) -> Array:
        """The exponential distance from each row to each centre."""
        return self._exponential_distances(self._new_rows(X))

    def settings_used(self) -> dict[str, Scalar]:
        if self.tau == 0:  # every component is kept
            return {"delta": self.delta_}
        return {
            "delta": self.delta_,
            "mode": self.mode_,
            "tau": self.tau_,
            "components": len(self.components_),
        }

    def _exponential_distances(self, rows: Array) -> Array:
        return -np.expm1(-self.beta_ * cdist(rows, self.cluster_centers_, "sqeuclidean"))

    def _check_settings(self) -> None:
        self._require_choice(_CHOICES)
        self._require_whole(max_iter=1, max_potential_rows=2, clock_qubits=2, shots=1, retries=0)
        self._require_positive("width")
        if self.n_components is not None:
            self._require_whole(n_components=1)
        if self.tau is not None:
            self._require_positive("tau", or_zero=True)
        if self.delta is not None:
            self._require_positive("delta")

    def _measured(self, centred: Array, rng: np.random.Generator) -> Spectrum:
        return MeasuredSpectrum(
            centred,
            backend=self.backend,
            clock_qubits=self.clock_qubits,
            walk=self.walk,
            shots=self.shots,
            seed=rng,
        )

    def _threshold(self, spectrum: Spectrum) -> float:
        if self.tau is not None:
            return float(self.tau)
        # k centres span k - 1 dimensions, so fewer components could hide a cluster.
        fewest = self.n_components or max(1, self.n_clusters - 1)
        return spectrum.threshold(fewest, widest=self.n_components is None)

    def _start_rows(self, projected: Array) -> Array:
        sample = some_rows(len(projected), max(self.max_potential_rows, self.n_clusters))
        projected = projected[sample]
        self.delta_ = self.delta or self.width * default_delta(projected, self.n_clusters)
        potential, psi = potential_at_rows(projected, self.delta_)
        if self.centres == "literal":
            return sample[lowest_rows(potential, self.n_clusters)]
        return sample[separated_rows(projected, potential, psi, self.delta_, self.n_clusters)]


def _search_resources(search: MinimumSearch | None) -> dict[str, Scalar]:
    if search is None:
        return {}
    return {
        "searches": search.searches,
        "search_qubits": search.qubits,
        "search_depth": search.depth,
        "oracle_calls": search.oracle_calls,
        "search_success": search.found / search.searches,
    }
