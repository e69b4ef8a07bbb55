"""The fidelity kernel, k(x, z) = |<phi(z)|phi(x)>|^2 (Havlicek and others, 2018)."""

from decimal import Decimal
from functools import lru_cache
from hashlib import blake2b
from numbers import Real
from typing import Any, Literal, TypeAlias, get_args

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg.lapack import dpotrf
from sklearn.base import BaseEstimator

from qmlbench.backends.device import Device, device_for
from qmlbench.backends.gram import measure_gram
from qmlbench.backends.program import Noise, Program, Seed
from qmlbench.backends.registry import get_backend
from qmlbench.circuits.feature_maps import Entanglement, FeatureMap, feature_map
from qmlbench.circuits.sources import PicklesFunctions
from qmlbench.errors import InputError, unknown_name
from qmlbench.records.base import Array

Fidelity: TypeAlias = Literal["overlap", "compute-uncompute"]
_FIDELITIES = get_args(Fidelity)


class QuantumKernel(PicklesFunctions, BaseEstimator):
    """A fidelity kernel, `|<state of z|state of x>|^2`, which scikit-learn's `SVC` takes as its `kernel`.

    `kernel(X, Y=None)` is the Gram matrix of the rows times `bandwidth`, with no other scaling. `X` and `Y`
    have shape (rows, features), and the result has shape (rows of X, rows of Y).

    Parameters
    ----------
    feature_map : str or circuit
        "zz", "iqp", "ry-cnot" or "separable"; a `MapFamily`; or your own Qiskit or Cirq circuit, `Circuit`,
        OpenQASM text or PennyLane function of a row. Every parameter of your own circuit is a feature.
    reps : int, optional
        Repeats the map. The default is 2 for "zz" and "iqp", and otherwise 1.
    bandwidth : float
        Multiplies the features.
    backend : str
        Where the circuits run. "twin:fez", or any Qiskit backend object, simulates that device.
    entanglement : {"full", "linear", "ring"}
        Which pairs of qubits "zz" and "iqp" couple.
    fidelity : {"overlap", "compute-uncompute"}
        Simulate one state a row, or U(x) and then the inverse of U(z) for every pair. The values are equal.
    shots : int, optional
        Shots for each entry. By default, entries are exact.
    noise : Noise, optional
        Errors in the gates and the readout. With noise or shots, a square matrix is moved to the nearest
        positive semidefinite one.
    random_state : int or Generator, optional
        For the shots. With a whole number, the same tables get the same draws, and others get their own.

    References
    ----------
    Havlíček and others, "Supervised learning with quantum-enhanced feature spaces", Nature 567 (2019).

    Examples
    --------
    >>> float(QuantumKernel("zz", reps=2)([[0.3, -0.7]], [[0.5, 0.2]])[0, 0].round(8))
    0.57209625
    """

    def __init__(
        self,
        feature_map: Any = "zz",
        reps: int | None = None,
        bandwidth: float = 1.0,
        backend: str = "native",
        *,
        entanglement: Entanglement = "full",
        fidelity: Fidelity = "overlap",
        shots: int | None = None,
        noise: Noise | None = None,
        random_state: Seed = None,
    ) -> None:
        self.feature_map = feature_map
        self.reps = reps
        self.bandwidth = bandwidth
        self.backend = backend
        self.entanglement = entanglement
        self.fidelity = fidelity
        self.shots = shots
        self.noise = noise
        self.random_state = random_state

    def __call__(self, X: ArrayLike, Y: ArrayLike | None = None) -> Array:
        if Y is not None and np.ndim(X) == np.ndim(Y) == 1:  # KernelRidge asks for one pair at a time
            return self._one_pair(X, Y)
        others = None if Y is X else Y  # SVC.fit passes its rows twice
        gram = self.measure(X, others)
        return nearest_psd(gram) if others is None and not self._device.is_ideal else gram

    def measure(self, X: ArrayLike, Y: ArrayLike | None = None) -> Array:
        """The Gram matrix as measured, (rows of X, rows of Y), with its negative eigenvalues left in."""
        return self._measure(X, Y, self.random_state)

    @property
    def _device(self) -> Device:
        return device_for(self.backend, self.shots, self.noise)

    def _one_pair(self, x: ArrayLike, z: ArrayLike) -> Array:
        """A single entry. Successive entries take their shots from one stream, so they are independent."""
        if not self._device.is_ideal and (x is z or np.shares_memory(x, z)):
            raise InputError(
                "A square matrix with shots or noise must be repaired as a whole, which cannot be done when "
                "it is asked for one pair at a time, as KernelRidge does. Give the estimator "
                'kernel="precomputed", fit it on kernel(X_train), and predict on kernel(X_test, X_train).'
            )
        if not hasattr(self, "_stream") or self._stream[0] != self.random_state:
            self._stream: tuple[Seed, Seed] = (self.random_state, generator_for(self.random_state))
        return self._measure(np.atleast_2d(x), np.atleast_2d(z), self._stream[1])[0, 0]

    def _measure(self, X: ArrayLike, Y: ArrayLike | None, seed: Seed) -> Array:
        if self.fidelity not in _FIDELITIES:
            raise unknown_name("fidelity", str(self.fidelity), _FIDELITIES)
        if self.shots is not None and not (isinstance(self.shots, int | np.integer) and self.shots > 0):
            raise InputError(f"Shots must be a whole number of at least 1, not {self.shots!r}.")
        backend, shots, noise = self._device
        encoding, left = self._encode(X)
        right = None if Y is None else self._encode(Y, encoding)[1]
        seed = seed_for(seed, left, right) if shots else None
        program = _compiled(encoding, backend, noise)
        return measure_gram(program, left, right, shots, seed, pairs=self.fidelity == "compute-uncompute")

    def projections(self, X: ArrayLike) -> Array:
        """<X>, <Y> and <Z> of each qubit, (rows, 3 * qubits): the features of a projected kernel."""
        backend, shots, noise = self._device
        encoding, rows = self._encode(X)
        words = [f"{axis}{qubit}" for axis in "XYZ" for qubit in range(encoding.circuit.qubits)]
        program = _compiled(encoding, backend, noise)
        return program.expectations(rows, words, shots, seed_for(self.random_state, rows))

    def _encode(self, X: ArrayLike, encoding: FeatureMap | None = None) -> tuple[FeatureMap, Array]:
        if not isinstance(self.bandwidth, int | float | np.number):
            raise InputError(f"The bandwidth must be a number, not {self.bandwidth!r}.")
        rows = real_table(X)
        encoding = encoding or feature_map(self.feature_map, rows.shape[1], self.reps, self.entanglement)
        if rows.shape[1] != encoding.features:
            raise InputError(f"The feature map takes {encoding.features} features, not {rows.shape[1]}.")
        return encoding, encoding.lift(rows * self.bandwidth)


def real_table(X: ArrayLike) -> Array:
    """`X` as floats of shape (rows, features). A frame may mix floats, booleans and nullable types."""
    try:
        rows = np.asarray(X)
    except ValueError:
        raise InputError("Every row must have the same number of features.") from None
    if rows.dtype.kind not in "fiubO" or rows.ndim != 2:
        raise InputError(f"A kernel takes a table of real numbers, not {rows.dtype} of shape {rows.shape}.")
    if rows.dtype.kind == "O":
        for (row, column), cell in np.ndenumerate(rows):
            if not isinstance(cell, Real | Decimal | np.bool_):
                raise InputError(f"A kernel takes finite real numbers, but [{row}, {column}] is {cell!r}.")
    return rows.astype(np.float64, copy=False)


def generator_for(seed: Seed) -> np.random.Generator:
    """Without a seed it follows NumPy's global stream, as in scikit-learn. A trial seeds that."""
    return np.random.default_rng(np.random.randint(2**31) if seed is None else seed)  # noqa: NPY002


def seed_for(seed: Seed, *tables: Array | None) -> Seed:
    """Mix a whole-number seed with the rows, so that a call repeats but other rows get other draws."""
    if not isinstance(seed, int | np.integer):
        return generator_for(seed)
    digest = blake2b(b"|".join(table.tobytes() for table in tables if table is not None), digest_size=16)
    return np.random.default_rng([int(seed), int.from_bytes(digest.digest())])


def nearest_psd(gram: Array) -> Array:
    """Drop negative eigenvalues, which gives the nearest such matrix in the Frobenius norm."""
    if dpotrf(gram.T, lower=True, clean=False)[1] == 0:  # Cholesky's test takes a twentieth of the time
        return gram
    values, vectors = np.linalg.eigh(gram)
    lost = vectors[:, values < 0] * np.sqrt(-values[values < 0])
    return gram + lost @ lost.T


@lru_cache(maxsize=64)
def _compiled(encoding: FeatureMap, backend: str, noise: Noise | None) -> Program:
    """Kept out of the kernel, which must clone and pickle where a compiled program cannot."""
    return get_backend(backend).compile(encoding.circuit, noise)
