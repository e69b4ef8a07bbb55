"""Each peer simulator, driven in its fastest ordinary way, on circuits that we describe once.

A `states` function takes a circuit and returns params -> (rows, 2**qubits) with qubit 0 most significant.
A `jacobian` function takes a circuit and the qubits of a Z word, and returns params -> (rows, columns).
Peers get native two-qubit rotations, never our decompositions of them. Aer, CUDA-Q, Lightning and Qulacs
run through our backends of those names, which `bench/adapters.py` holds to the speed of direct use.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from qmlbench.backends.program import Noise
from qmlbench.backends.registry import get_backend
from qmlbench.backends.threads import thread_count
from qmlbench.circuits.circuit import Circuit, Gate
from qmlbench.records.base import Array

Batch = Callable[[Array], Array]

QISKIT, LIGHTNING, JAX, QULACS, QSIM, CUDAQ = "Qiskit ML", "Lightning", "JAX", "Qulacs", "qsim", "CUDA-Q"
AER, QULACS_FUSED, SCALUQ = "Aer", "Qulacs, fused", "Scaluq"


def gate_label(gate: Gate) -> str:
    return "c" * len(gate.controls) + gate.name


def with_angles(circuit: Circuit, angles: Any) -> list[tuple[Gate, tuple[Any, ...]]]:
    """Each gate with its arguments: the next of `angles`, or none."""
    remaining = iter(angles)
    return [(gate, (next(remaining),) if gate.angle else ()) for gate in circuit.gates]


def backend_states(name: str, circuit: Circuit) -> Batch:
    program = get_backend(name).compile(circuit)
    if name == "cudaq":  # it compiles on its first launch, which must not count against the time limit
        program.states(np.zeros((1, circuit.columns)))
    return program.states


def backend_jacobian(name: str, circuit: Circuit, measured: Sequence[int]) -> Batch:
    program, word = get_backend(name).compile(circuit), " ".join(f"Z{qubit}" for qubit in measured)
    if name == "cudaq":
        program.expectation(np.zeros((1, circuit.columns)), word)
    return lambda params: program.jacobian(params, word)


def qulacs_fused_states(circuit: Circuit) -> Batch:
    """Its optimiser merges only gates with fixed angles, so each row has a circuit of its own."""
    import qulacs
    from qulacs.circuit import QuantumCircuitOptimizer

    from qmlbench.backends.qulacs_backend import QulacsProgram

    class Fused(QulacsProgram):
        def _bound(self, rows: Array) -> Iterator[Any]:
            for program in super()._bound(rows):
                fused = qulacs.QuantumCircuit(circuit.qubits)
                for gate in map(program.get_gate, range(program.get_gate_count())):
                    fused.add_gate(qulacs.gate.to_matrix_gate(gate) if gate.is_parametric() else gate)
                QuantumCircuitOptimizer().optimize_light(fused)
                yield fused

    return Fused(get_backend("qulacs"), circuit, Noise()).states


def _scaluq_program(circuit: Circuit) -> tuple[Any, list[str]]:
    """With the names of its angles. Scaluq counts qubits from the other end."""
    import scaluq

    program, names = scaluq.Circuit(), [f"a{index}" for index in range(circuit.unshared().columns)]
    for gate, name in with_angles(circuit, names):
        wires = [circuit.qubits - 1 - qubit for qubit in gate.qubits]
        if gate.name == "rzz":
            word = scaluq.PauliOperator.from_targets_and_pauli_ids(wires, [3, 3])
            program.add_param_gate(scaluq.gate.ParamPauliRotation(word), *name)
        elif name:
            program.add_param_gate(getattr(scaluq.gate, f"Param{gate.name.upper()}")(*wires), *name)
        else:
            program.add_gate(getattr(scaluq.gate, gate_label(gate).upper())(*wires))
    return program, names


def scaluq_states(circuit: Circuit) -> Batch:
    """All rows as one batch of states."""
    import scaluq

    program, names = _scaluq_program(circuit)

    def run(params: Array) -> Array:
        states = scaluq.StateVectorBatched(len(params), circuit.qubits)
        angles = dict(zip(names, circuit.gate_angles(params).T.tolist(), strict=True))
        program.update_quantum_state(states, params=angles)
        return np.array(states.get_amplitudes(), complex)

    return run


def scaluq_jacobian(circuit: Circuit, measured: Sequence[int]) -> Batch:
    """Row by row, as its backward sweep takes no batch."""
    import scaluq

    (program, names), wires = _scaluq_program(circuit), [circuit.qubits - 1 - qubit for qubit in measured]
    parity = scaluq.Operator([scaluq.PauliOperator.from_targets_and_pauli_ids(wires, [3] * len(wires))])

    def run(params: Array) -> Array:
        rows = (dict(zip(names, angles, strict=True)) for angles in circuit.gate_angles(params).tolist())
        slopes = (program.compute_expectation_gradient(parity, row) for row in rows)
        return np.array([[each[name] for name in names] for each in slopes]) @ circuit.angle_map[0].T

    return run


def _pennylane_gates(circuit: Circuit, angles: Any) -> list[Any]:
    import pennylane as qml

    kinds = {"h": qml.H, "cx": qml.CNOT, "cz": qml.CZ, "rx": qml.RX, "ry": qml.RY, "rz": qml.RZ}
    kinds["rzz"] = qml.IsingZZ
    return [
        kinds[gate_label(gate)](*angle, wires=gate.qubits) for gate, angle in with_angles(circuit, angles)
    ]


def _pennylane_parity(measured: Sequence[int]) -> Any:
    import pennylane as qml

    return qml.expval(qml.prod(*map(qml.Z, measured)))


def _jax_batch(circuit: Circuit, measure: Callable[[], Any]) -> Any:
    """PennyLane's broadcasting, which runs as fast as `jax.vmap` and compiles sooner."""
    import jax
    import pennylane as qml

    jax.config.update("jax_enable_x64", True)
    angles = [gate.angle for gate in circuit.gates if gate.angle]

    @qml.qnode(qml.device("default.qubit", wires=circuit.qubits), interface="jax", diff_method="backprop")
    def batch(params: Any) -> Any:
        _pennylane_gates(
            circuit, [scale * params[:, column] for ((column, scale),) in (a.terms for a in angles)]
        )
        return measure()

    return batch


def _jitted(function: Any) -> Batch:
    import jax

    compiled = jax.jit(function)
    return lambda params: np.asarray(compiled(params))


def jax_states(circuit: Circuit) -> Batch:
    import pennylane as qml

    return _jitted(_jax_batch(circuit, qml.state))


def jax_gram(circuit: Circuit) -> Batch:
    import pennylane as qml

    batch = _jax_batch(circuit, qml.state)

    def gram(params: Any) -> Any:
        states = batch(params)
        products = states @ states.conj().T
        return products.real**2 + products.imag**2

    return _jitted(gram)


def jax_jacobian(circuit: Circuit, measured: Sequence[int]) -> Batch:
    import jax

    batch = _jax_batch(circuit, lambda: _pennylane_parity(measured))
    return _jitted(jax.grad(lambda params: batch(params).sum()))  # rows are independent


def qsim_states(circuit: Circuit) -> Batch:
    """qsim has single precision only. Its threads cost more than they save on small states."""
    import cirq
    import qsimcirq

    wires = cirq.LineQubit.range(circuit.qubits)
    fixed = {"h": cirq.H, "cx": cirq.CNOT, "cz": cirq.CZ}
    turns = {"rx": cirq.XPowGate, "ry": cirq.YPowGate, "rz": cirq.ZPowGate, "rzz": cirq.ZZPowGate}
    threads = thread_count() if circuit.qubits > 13 else 1
    simulator = qsimcirq.QSimSimulator(qsimcirq.QSimOptions(cpu_threads=threads, max_fused_gate_size=3))

    def state(half_turns: list[float]) -> Array:  # building with numbers is quicker than resolving symbols
        operations = [
            (turns[gate.name](exponent=angle[0], global_shift=-0.5) if angle else fixed[gate_label(gate)]).on(
                *(wires[qubit] for qubit in gate.qubits)
            )
            for gate, angle in with_angles(circuit, half_turns)
        ]
        return simulator.simulate(cirq.Circuit(operations), qubit_order=wires).final_state_vector

    return lambda params: np.array([state(row) for row in (circuit.gate_angles(params) / np.pi).tolist()])


def qiskit_gram(circuit: Circuit) -> Batch:
    from qiskit.circuit import ParameterVector, QuantumCircuit
    from qiskit_machine_learning.kernels import FidelityStatevectorKernel

    program = QuantumCircuit(circuit.qubits)
    for gate, angle in with_angles(circuit, ParameterVector("a", circuit.unshared().columns)):
        getattr(program, gate_label(gate))(*angle, *gate.qubits)
    kernel = FidelityStatevectorKernel(feature_map=program, enforce_psd=False)
    return lambda params: kernel.evaluate(circuit.gate_angles(params))
