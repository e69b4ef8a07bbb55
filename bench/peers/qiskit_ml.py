"""One fit of a qiskit-machine-learning model: by itself, and with its circuits on our simulator.

Both sides are exact, start alike and use the model's own optimiser. Times are CPU seconds.
"""

from collections.abc import Callable
from functools import partial
from time import process_time
from typing import Any

import numpy as np
from bench.peers.workload import OURS, Case, SelfTimed

QUBITS, ROWS = 4, 40
MODELS = ("VQC, COBYLA", "VQC, L-BFGS-B", "VQR, L-BFGS-B", "QSVC", "QSVC, state vectors", "PegasosQSVC")


def cases() -> list[Case]:
    return [
        Case(
            name=f"{name}, {ROWS} rows, {QUBITS} qubits",
            entrants={OURS: partial(_fit, name, True), "qiskit-machine-learning": partial(_fit, name, False)},
            target=30.0,
            tolerance=1e-6,
            limit_s=120.0,
        )
        for name in MODELS
    ]


def _model(name: str) -> Any:
    from qiskit.circuit.library import real_amplitudes, zz_feature_map
    from qiskit_machine_learning import algorithms, kernels, optimizers
    from qiskit_machine_learning.utils import algorithm_globals

    algorithm_globals.random_seed = 0
    encoding = zz_feature_map(QUBITS)
    if name.startswith("VQ"):
        optimiser = optimizers.COBYLA(maxiter=30) if "COBYLA" in name else optimizers.L_BFGS_B(maxiter=2)
        kind = getattr(algorithms, name[:3])
        return kind(feature_map=encoding, ansatz=real_amplitudes(QUBITS), optimizer=optimiser)
    if name == "PegasosQSVC":
        return algorithms.PegasosQSVC(kernels.FidelityQuantumKernel(feature_map=encoding), num_steps=50)
    kind = kernels.FidelityQuantumKernel if name == "QSVC" else kernels.FidelityStatevectorKernel
    return algorithms.QSVC(quantum_kernel=kind(feature_map=encoding), tol=1e-9)


def _fit(name: str, is_ours: bool) -> Callable[[], SelfTimed]:
    from qmlbench.integrations.adapt import as_estimator
    from qmlbench.integrations.recipe import Recipe

    X = np.random.default_rng(0).uniform(0, 0.5, (ROWS, QUBITS))
    y = np.sin(X[:, 0] - X[:, 1]) if name.startswith("VQR") else 1 * (X[:, 0] > X[:, 1])

    def fit() -> SelfTimed:
        estimator = as_estimator(Recipe(partial(_model, name))) if is_ours else _model(name)
        start = process_time()
        fitted = estimator.fit(X, y)
        seconds, model = process_time() - start, fitted.model_ if is_ours else fitted
        return SelfTimed(seconds, model.weights if name.startswith("VQ") else model.decision_function(X[:2]))

    return fit
