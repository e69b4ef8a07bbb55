"""Check a backend against an independent simulator, on a circuit that it has just run."""

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache

import numpy as np

from qmlbench.backends.ledger import CircuitUse, Ledger
from qmlbench.backends.program import Program
from qmlbench.backends.registry import TWIN, get_backend
from qmlbench.circuits.circuit import Circuit, qubits_of, written_gates
from qmlbench.records.base import Array
from qmlbench.records.trial import Check

_TOLERANCE = {"double": 1e-9, "single": 1e-4}
# A wider or longer circuit is checked on its first qubits and gates, so that the check stays quick.
_MOST_QUBITS, _MOST_NOISY_QUBITS, _MOST_GATES = 8, 4, 300
_MOST_ROUTED_GATES = 40  # each becomes several of a device's own


def reference_for(backend: str) -> str:
    """Our two simulators share no arithmetic, so each is the other's reference."""
    return "numpy" if backend == "native" else "native"


@lru_cache(maxsize=256)
def spot_check(use: CircuitUse) -> Check:
    """The largest error in overlaps, probabilities, expectations and derivatives, at random angles."""
    if use.backend.startswith(TWIN):  # no ideal simulator can judge it
        from qmlbench.backends.twin.reference import check_twin

        return check_twin(use.backend, _first_part(use.circuit, _MOST_NOISY_QUBITS, _MOST_ROUTED_GATES))
    circuit = _first_part(use.circuit, _MOST_NOISY_QUBITS if use.noise.on_gates else _MOST_QUBITS)
    rng = np.random.default_rng(0)
    rows, last = rng.uniform(-np.pi, np.pi, (2, circuit.columns)), circuit.qubits - 1
    words = ["Z0", f"X{last}", f"Y{last // 2}", " ".join(f"Z{qubit}" for qubit in range(circuit.qubits))]
    columns = rng.permutation(circuit.columns)[:2].tolist()
    measurements: list[Callable[[Program], Array]] = [
        lambda program: program.overlaps(rows[:1], rows[1:]),
        lambda program: program.probabilities(rows),
        lambda program: program.expectations(rows, words),
    ]
    backend = get_backend(use.backend)
    tested = backend.compile(circuit, use.noise)
    reference = get_backend(reference_for(use.backend)).compile(circuit, use.noise)
    if tested.has_adjoint and columns:  # any other gradient is made from expectations
        measurements.append(lambda program: program.gradient(rows[:1], words, np.ones(4), columns=columns))
    with Ledger().recording() as ledger:
        error = np.max([np.abs(measure(tested) - measure(reference)).max() for measure in measurements])
    # A backend that was asked to truncate states is allowed the error that it owns up to.
    truncation = 4 * (ledger.discarded_weight or 0.0) ** 0.5
    return Check(
        name=f"backend {use.backend}",
        backend=use.backend,
        reference=reference_for(use.backend),
        error=float(error),
        tolerance=_TOLERANCE[backend.precision] + truncation,
    )


def _first_part(circuit: Circuit, qubits: int, gates: int = _MOST_GATES) -> Circuit:
    """It keeps or drops together the pieces of a gate, which share their noise."""
    inside = [pieces for pieces in written_gates(circuit.gates) if max(qubits_of(pieces), default=0) < qubits]
    kept = tuple(gate for pieces in inside[:gates] for gate in pieces)
    return replace(circuit, qubits=min(qubits, circuit.qubits), gates=kept)
