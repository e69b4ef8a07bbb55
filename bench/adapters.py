"""What the `cirq` and `cudaq` adapters cost over the best direct use of each SDK.

Run `python bench/adapters.py [cirq] [cudaq]`. Contenders take turns, each keeps its best time, and all must
give the same answer. A ratio under 1.10 meets the target.
"""

import sys
from collections.abc import Callable
from functools import partial
from time import perf_counter
from typing import Any

import numpy as np

from qmlbench.backends.cudaq_runtime import load_cudaq
from qmlbench.backends.registry import get_backend
from qmlbench.circuits.circuit import Angle, Circuit, Gate
from qmlbench.records.base import Array

LAYERS, ROUNDS = 2, 5
ROWS_BY_QUBITS = {2: 64, 8: 16, 12: 4, 16: 1}
Ways = dict[str, dict[str, Callable[[], Any]]]  # question: {way: run}


def ladder(qubits: int, turn: Callable[[int, int], Any], entangle: Callable[[int], Any]) -> list[Any]:
    """Layers of RY and a chain of CNOTs, in whichever SDK `turn` and `entangle` speak."""
    steps = []
    for layer in range(LAYERS):
        steps += [turn(layer * qubits + qubit, qubit) for qubit in range(qubits)]
        steps += [entangle(qubit) for qubit in range(qubits - 1)]
    return steps


def direct_cirq(qubits: int, rows: Array) -> Ways:
    import cirq
    import sympy

    wires, symbols = cirq.LineQubit.range(qubits), sympy.symbols(f"a:{rows.shape[1]}")
    cnots = [cirq.CNOT(*wires[qubit : qubit + 2]) for qubit in range(qubits - 1)]

    def operations(angles: Any) -> list[Any]:
        return ladder(qubits, lambda column, q: cirq.ry(angles[column])(wires[q]), cnots.__getitem__)

    symbolic = cirq.Circuit(operations(symbols))
    sweep = cirq.Zip(
        *(cirq.Points(s.name, column) for s, column in zip(symbols, rows.T.tolist(), strict=True))
    )

    def swept(split: bool) -> list[Array]:
        simulator = cirq.Simulator(dtype=np.complex128, split_untangled_states=split)
        return [result.final_state_vector for result in simulator.simulate_sweep(symbolic, sweep)]

    def acted() -> list[Array]:
        states = [cirq.StateVectorSimulationState(qubits=wires, dtype=np.complex128) for _ in rows]
        for state, row in zip(states, rows.tolist(), strict=True):
            for operation in operations(row):
                cirq.act_on(operation, state)
        return [state.target_tensor.reshape(-1) for state in states]

    def expect(states: Callable[[], list[Array]]) -> list[float]:
        z, order = cirq.Z(wires[0]), {wire: wire.x for wire in wires}
        return [z.expectation_from_state_vector(s, order, check_preconditions=False).real for s in states()]

    ways: dict[str, Any] = {
        "simulate_sweep": partial(swept, True),
        "simulate_sweep, unsplit": partial(swept, False),
        "act_on": acted,
    }
    return {"states": ways, "expectation": {name: partial(expect, way) for name, way in ways.items()}}


def direct_cudaq(qubits: int, rows: Array) -> Ways:
    cudaq = load_cudaq()
    from cudaq.kernel.kernel_decorator import mk_decorator

    builder, angles = cudaq.make_kernel(list[float])
    register = builder.qalloc(qubits)
    wires = [register[qubit] for qubit in reversed(range(qubits))]
    ladder(
        qubits,
        lambda column, q: builder.ry(angles[column], wires[q]),
        lambda q: builder.cx(*wires[q : q + 2]),
    )

    def states(kernel: Any) -> list[Array]:
        return [np.array(cudaq.get_state(kernel, row)) for row in rows.tolist()]

    def expect(kernel: Any) -> list[float]:
        return [result.expectation() for result in cudaq.observe(kernel, cudaq.spin.z(qubits - 1), rows)]

    kernels = {"builder": builder, "compiled kernel": mk_decorator(builder)}
    return {
        "states": {name: partial(states, kernel) for name, kernel in kernels.items()},
        "expectation": {name: partial(expect, kernel) for name, kernel in kernels.items()},
    }


def race(ways: dict[str, Callable[[], Any]]) -> dict[str, float]:
    answers = [run() for run in ways.values()]  # also the warm-up
    for answer in answers:
        np.testing.assert_allclose(answer, answers[0], rtol=0, atol=1e-10)
    best = dict.fromkeys(ways, np.inf)
    for name, run in [*ways.items()] * ROUNDS:
        start = perf_counter()
        run()
        best[name] = min(best[name], perf_counter() - start)
    return best


def main(sdks: list[str]) -> None:
    print("| SDK | question | qubits | adapter, µs a row | best direct, µs a row | that way | ratio |")
    print("|---|---|--:|--:|--:|---|--:|")
    for sdk in sdks:
        for qubits, count in ROWS_BY_QUBITS.items():
            rows = np.random.default_rng(0).uniform(-3, 3, (count, LAYERS * qubits))
            gates = ladder(
                qubits, lambda c, q: Gate("ry", (q,), Angle.of(c)), lambda q: Gate("x", (q + 1,), None, (q,))
            )
            program = get_backend(sdk).compile(
                Circuit(qubits=qubits, gates=tuple(gates), columns=rows.shape[1])
            )
            ours = {
                "states": partial(program.states, rows),
                "expectation": partial(program.expectation, rows, "Z0"),
            }
            for question, ways in {"cirq": direct_cirq, "cudaq": direct_cudaq}[sdk](qubits, rows).items():
                times = race({"adapter": ours[question], **ways})
                adapter, (direct, way) = times.pop("adapter"), min((t, name) for name, t in times.items())
                cells = f"{adapter / count * 1e6:,.0f} | {direct / count * 1e6:,.0f} | {way}"
                print(f"| {sdk} | {question} | {qubits} | {cells} | {adapter / direct:.2f} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:] or ["cirq", "cudaq"])
