"""A device's twin against Aer on the same routed circuit and errors, and what shots add to a training step.

Every entrant reports CPU time.
"""

from collections.abc import Callable
from functools import cache, partial, reduce
from tempfile import TemporaryDirectory
from time import process_time
from typing import Any

import numpy as np
from bench.peers.noise import NOISE
from bench.peers.workload import OURS, Case, SelfTimed

import qmlbench as qb
from qmlbench.circuits.circuit import Circuit
from qmlbench.circuits.feature_maps import feature_map
from qmlbench.models.hybrid.layer import layered_circuit
from qmlbench.records.base import Array

TWIN, ROWS, BATCH = "twin:fez", 100, 32
AER = "Aer (scaled from a sample)"
_GRAM_SIZES = [("linear", 4), ("full", 4), ("linear", 6), ("full", 6), ("linear", 8)]
_SAMPLES = {4: 16, 6: 8, 8: 2}  # by qubits: how many circuits, or rows, Aer is timed on
_STUDY_SECONDS = 120


def _timed(work: Callable[[], Any], scale: float = 1.0) -> Callable[[], SelfTimed]:
    def call() -> SelfTimed:
        start = process_time()
        result = work()
        return SelfTimed((process_time() - start) * scale, result)

    return call


def _rows(count: int, columns: int) -> Array:
    return np.random.default_rng(0).uniform(-1, 1, (count, columns))


def _program(circuit: Circuit) -> Any:
    return qb.get_backend(TWIN).compile(circuit)


@cache
def _aer_errors() -> tuple[Any, dict[tuple[str, tuple[int, ...]], Any]]:
    from qiskit_aer.noise.device import basic_device_gate_errors
    from qiskit_ibm_runtime.fake_provider import FakeFez

    target = FakeFez().target
    return target, {
        (name, tuple(qubits)): error for name, qubits, error in basic_device_gate_errors(target=target)
    }


def _aer_circuit(routed: Any, qubits: tuple[int, ...], *, backwards: bool = False) -> Any:
    """Aer at its quickest: only the qubits in use, and one superoperator for each gate with its error.

    `backwards` gives the adjoint, which carries an observable back.
    """
    from qiskit import QuantumCircuit
    from qiskit.circuit import Instruction
    from qiskit.quantum_info import SuperOp
    from qiskit_aer.noise import thermal_relaxation_error

    (target, errors), circuit = _aer_errors(), QuantumCircuit(len(qubits))
    for gate in routed.isa.data[:: -1 if backwards else 1]:
        physical = tuple(routed.isa.find_bit(qubit).index for qubit in gate.qubits)
        if gate.name == "barrier" or physical[0] not in qubits:
            continue
        places = list(map(qubits.index, physical))
        if gate.name == "rz":
            circuit.append(gate.operation.inverse() if backwards else gate.operation, places)
            continue
        if gate.name == "delay":
            known, seconds = target.qubit_properties[physical[0]], gate.operation.duration * target.dt
            channel = SuperOp(thermal_relaxation_error(known.t1, min(known.t2, 2 * known.t1), seconds))
        else:
            channel = SuperOp(gate.operation).compose(SuperOp(errors[gate.name, physical]))
        matrix = channel.adjoint().data if backwards else channel.data
        circuit.append(Instruction("superop", len(places), 0, [matrix]), places)
    return circuit


def _aer_runner(circuit: Any, parameters: tuple[Any, ...]) -> Callable[[Array], Array]:
    """From rows of angles to what the circuit saves for each."""
    from qiskit_aer import AerSimulator

    simulator = AerSimulator(method="density_matrix", max_parallel_threads=1)

    def run(angles: Array) -> Array:
        bindings = dict(zip(parameters, angles.T.tolist(), strict=True))
        result = simulator.run(circuit, parameter_binds=[bindings], shots=1).result()
        return np.array([np.asarray(*result.data(row).values()) for row in range(len(angles))])

    return run


def _read(routed: Any, zero: float, one: float) -> Array:
    """For each state of the qubits read, in Aer's order, the mean product of their readings' scores."""
    flips = [routed.calibration.flips[qubit] for qubit in reversed(routed.ends)]
    return reduce(np.kron, [np.array([[1 - up, up], [down, 1 - down]]) @ [zero, one] for up, down in flips])


def _aer_means(routed: Any, zero: float, one: float) -> Callable[[Array], Array]:
    circuit = _aer_circuit(routed, routed.qubits)
    circuit.save_probabilities(range(len(routed.ends)))
    run, scores = _aer_runner(circuit, routed.parameters), _read(routed, zero, one)
    return lambda angles: run(angles) @ scores


def _aer_pairs(circuit: Circuit, rows: Array, sample: int) -> Callable[[], SelfTimed]:
    """The first entries of the first row."""
    all_zeros, angles = _aer_means(_program(circuit).route.there_and_back, 1, 0), circuit.gate_angles(rows)
    pairs = np.hstack([angles[[0] * sample], angles[:sample]])
    return _timed(lambda: all_zeros(pairs), ROWS * (ROWS + 1) / 2 / sample)


def _aer_two_simulations(circuit: Circuit, rows: Array, sample: int) -> Callable[[], SelfTimed]:
    """Our own method. Its product of all rows is left out of Aer's time."""
    from qiskit import QuantumCircuit

    there, angles = _program(circuit).route, circuit.gate_angles(rows[:sample])
    back = there.inverse
    zeros = np.kron(np.ones(1 << len(back.qubits) - len(back.ends)), _read(back, 1, 0))
    reading = QuantumCircuit(len(back.qubits))
    reading.set_density_matrix(np.diag(zeros / zeros.sum()))
    reading.compose(_aer_circuit(back, back.qubits, backwards=True), inplace=True)
    state = _aer_circuit(there, back.qubits)
    state.save_density_matrix()
    reading.save_density_matrix()
    states, readings = _aer_runner(state, there.parameters), _aer_runner(reading, back.parameters)
    return _timed(
        lambda: zeros.sum() * np.einsum("ij,rji->r", states(angles)[0], readings(angles)).real, ROWS / sample
    )


def _gram_case(entanglement: Any, qubits: int, aer: Callable[..., Any], target: float) -> Case:
    encoding = feature_map("zz", qubits, 2, entanglement)
    circuit, rows = encoding.circuit, encoding.lift(_rows(ROWS, qubits))
    return Case(
        name=f"Gram on {TWIN}, zz {entanglement}, {qubits} qubits, {ROWS} rows",
        entrants={
            OURS: lambda: _timed(partial(_program(circuit).overlaps, rows)),
            AER: partial(aer, circuit, rows, _SAMPLES[qubits]),
        },
        target=target,
        tolerance=1e-7,
        difference=lambda ours, theirs: float(np.abs(ours[0, : len(theirs)] - theirs).max()),
        limit_s=60,
    )


def _step_case(qubits: int) -> Case:
    """The value and all derivatives for a batch. Aer's sample is the first derivatives of the first row."""
    circuit = layered_circuit(qubits, 3)
    rows, sample = 3 * _rows(BATCH, circuit.columns), _SAMPLES[qubits]

    def aer() -> Callable[[], SelfTimed]:
        parity = _aer_means(_program(circuit).route, 1, -1)
        shifts = np.pi / 2 * np.kron(np.eye(sample, circuit.columns), [[1], [-1]])
        circuits = BATCH * (1 + 2 * circuit.columns)
        return _timed(lambda: parity(rows[0] + shifts).reshape(-1, 2) @ [0.5, -0.5], circuits / len(shifts))

    word = " ".join(f"Z{qubit}" for qubit in range(qubits))
    return Case(
        name=f"Training step on {TWIN}, {qubits} qubits, {circuit.columns} angles, {BATCH} rows",
        entrants={OURS: lambda: _timed(partial(_program(circuit).adjoint, rows, word)), AER: aer},
        target=300,
        tolerance=1e-7,
        difference=lambda ours, theirs: float(np.abs(ours[1][0, : len(theirs)] - theirs).max()),
        limit_s=60,
    )


def _shots_case(label: str, target: float, *, qubits: int, steps: int, copies: int, **device: Any) -> Case:
    """A step of the hybrid network, against the same step without shots. Both must reach like weights."""
    X = _rows(256, 4)

    def entrant(shots: int | None) -> Callable[[], SelfTimed]:
        from qmlbench.models.hybrid.layer import QuantumLayer
        from qmlbench.models.hybrid.networks import HybridNetwork
        from qmlbench.models.hybrid.training import descend

        network = HybridNetwork(4, QuantumLayer(qubits=qubits, depth=2, shots=shots, **device))
        plan = {"rates": [0.01] * copies, "penalties": 0.0, "steps": steps, "batch_size": BATCH}

        def train() -> Array:
            *_, (_, weights) = descend(network, X, X.T[:1] > 0, **plan, rng=np.random.default_rng(0))
            return weights

        return _timed(train, 1 / steps)

    return Case(
        name=f"Step with 1,000 shots, {label}, {qubits} qubits, {copies} at once",
        entrants={OURS: partial(entrant, 1000), "without shots": partial(entrant, None)},
        target=1 / target,
        tolerance=0.05,
        difference=lambda ours, theirs: float(np.abs(ours - theirs).mean()),  # of the trained weights
        limit_s=60,
    )


@cache  # once is enough
def _study() -> SelfTimed:
    X = _rows(500, 6)
    table = np.column_stack([X, np.sin(3 * X[:, 0]) + X[:, 1] * X[:, 2] > 0])
    start = process_time()
    with TemporaryDirectory() as folder:
        np.savetxt(f"{folder}/table.csv", table, delimiter=",", header="a,b,c,d,e,f,label", comments="")
        run = qb.run(
            "kernel",
            data=f"{folder}/table.csv",
            label="label",
            backends=[TWIN],
            workers=0,
            out=f"{folder}/run",
        )
        unfinished = int((run.trials["status"] != "ok").sum())
        return SelfTimed(process_time() - start, unfinished, f"{len(run.trials)} trials, with the report")


def pair_cases() -> list[Case]:
    return [_gram_case(*size, _aer_pairs, 1000) for size in _GRAM_SIZES]


def gram_cases() -> list[Case]:
    return [_gram_case(*size, _aer_two_simulations, 20) for size in _GRAM_SIZES]


def step_cases() -> list[Case]:
    return [_step_case(qubits) for qubits in _SAMPLES]


def shots_cases() -> list[Case]:
    """Four at once are the restarts of a `HybridClassifier`. A study's candidates are more."""
    noisy = [
        _shots_case(label, 4, qubits=qubits, steps=steps, copies=1, **device)
        for label, device in {"under noise": {"noise": NOISE}, f"on {TWIN}": {"backend": TWIN}}.items()
        for qubits, steps in [(4, 50), (7, 5)]
    ]
    return noisy + [
        _shots_case("without noise", 15, qubits=qubits, steps=400 if qubits < 10 else 50, copies=copies)
        for copies in (4, 1)
        for qubits in (4, 7, 10)
    ]


def study_cases() -> list[Case]:
    """No trial may fail, and the yardstick is a fixed time."""
    entrants = {OURS: lambda: _study, "2 minutes": lambda: lambda: SelfTimed(_STUDY_SECONDS, 0)}
    return [Case(name=f"The kernel suite on {TWIN}, 6 qubits, 500 rows", entrants=entrants, target=1)]
