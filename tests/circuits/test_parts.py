from functools import reduce

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from qmlbench.backends.conformance import ROWS, circuits, textbook_state
from qmlbench.circuits.circuit import Circuit
from qmlbench.circuits.parts import independent_parts


@given(circuits(most_qubits=2), circuits(most_qubits=3), st.permutations(range(6)))
def test_the_parts_states_multiply_to_the_whole_state(first, second, places):
    gates = [gate.moved_to(places[:2]) for gate in first.gates]
    gates += [gate.moved_to(places[2:]) for gate in second.gates]
    parts = independent_parts(gates, [(qubit,) for qubit in range(6)])
    assert len(parts) >= 3
    states = [
        textbook_state(Circuit(qubits=len(qubits), gates=tuple(own), columns=3), ROWS[0])
        for qubits, own in parts
    ]
    whole = textbook_state(Circuit(qubits=6, gates=tuple(gates), columns=3), ROWS[0]).reshape([2] * 6)
    in_order_of_parts = whole.transpose([qubit for part in parts for qubit in part.qubits])
    assert abs(abs(np.vdot(in_order_of_parts, reduce(np.kron, states))) - 1) < 1e-12
