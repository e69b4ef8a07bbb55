"""What a training Gram matrix says about a kernel, before any learner sees it."""

import numpy as np
from scipy.linalg import eigh

from qmlbench.records.base import Array


def smallest_eigenvalue(gram: Array) -> float:
    return float(np.linalg.eigvalsh(gram)[0])


def off_diagonal(gram: Array) -> tuple[float, float]:
    """The mean and the standard deviation of the entries off the diagonal."""
    entries = gram[np.tri(len(gram), k=-1, dtype=bool)]
    return float(entries.mean()), float(entries.std())


def is_concentrated(mean: float, spread: float, shots: int, *, sampled: bool) -> bool:
    """Whether fidelities differ by less than the shot noise on one of them, sqrt(k (1 - k) / shots)."""
    noise = max(mean * (1 - mean), 0.0) / shots
    return spread**2 - noise * sampled <= noise


def target_alignment(gram: Array, targets: Array) -> float:
    """The cosine between the Gram matrix and that of the targets, (rows, outputs), both centred.

    With an indicator for each class, the second matrix says which rows are of the same class.
    """
    means = gram.mean(axis=0)
    centred = gram - means - means[:, None] + means.mean()
    wanted = targets - targets.mean(axis=0)
    size = np.linalg.norm(centred)
    if size <= 1e-12 * len(gram) * abs(means.mean()) or not wanted.any():  # constant, but for rounding
        return 0.0
    return float(((centred @ wanted) * wanted).sum() / size / np.linalg.norm(wanted.T @ wanted))


def geometric_difference(quantum: Array, classical: Array, ridge: float = 0.01) -> float:
    """sqrt(|| sqrt(Kq) (Kc + ridge I)^-1 sqrt(Kq) ||), with both traces scaled to the number of rows.

    Far below sqrt(rows), it rules out an advantage over `classical` for any labels; above, it permits one.
    """
    rows = len(quantum)
    softened = classical * (rows / classical.trace()) + ridge * np.eye(rows)
    # The matrix under the norm has the eigenvalues of this pencil, which needs no square root.
    values = eigh(quantum, softened, eigvals_only=True, driver="gv", check_finite=False)
    return float(np.sqrt(values[-1] * rows / quantum.trace()))
