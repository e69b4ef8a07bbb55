"""One wide state at a time. The sizes are lowered, so that small circuits take many rounds and blocks."""

import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from qmlbench.backends.conformance import WIDTHS, every_gate, make_gate
from qmlbench.backends.native.blocked import rounds, schedule, simulator
from qmlbench.backends.native.kernels.lanes import LANES
from qmlbench.backends.registry import get_backend
from qmlbench.circuits.circuit import Angle, Circuit, Gate
from qmlbench.circuits.feature_maps import feature_map

QUBITS = 10
ROWS = np.random.default_rng(0).uniform(-4, 4, (3, 3))
# family: (gates, most controls)
FAMILIES = {
    "any": ([*WIDTHS, "unitary1", "unitary2"], 2),
    "real": (["h", "x", "z", "ry", "swap"], 1),
    "phases": (["h", "x", "z", "rz", "rzz", "phase", "global_phase"], 1),
    "many controls": (["x", "z", "rx", "ry", "rz", "rzz", "phase", "swap"], 8),
}


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(simulator, "LEAST_QUBITS", 6)
    monkeypatch.setattr(simulator, "CHUNK_FLOATS", 64)
    monkeypatch.setattr(simulator, "CYCLES_PER_THREAD", 1)
    monkeypatch.setattr(rounds, "INNER_QUBITS", 6)


def random_circuit(family, seed):
    rng, (names, most_controls) = np.random.default_rng(seed), FAMILIES[family]
    started = rng.permutation(QUBITS)[: rng.choice([2, QUBITS])].tolist()  # the rest stay 0 for a while
    gates = [Gate("ry", (qubit,), Angle.of(qubit % 3, offset=qubit)) for qubit in started]
    for name in rng.choice(names, 50).tolist():
        terms = tuple((int(column), rng.normal()) for column in rng.integers(3, size=rng.integers(3)))
        order, controls = rng.permutation(QUBITS).tolist(), rng.integers(most_controls + 1)
        gates.append(make_gate(name, order, controls, Angle(terms, rng.normal()), len(gates)))
    return Circuit(qubits=QUBITS, gates=tuple(gates), columns=3)


def answers(program, params):
    rng, qubits = np.random.default_rng(0), program.circuit.qubits
    words = [f"{axis}{qubit}" for axis in "XYZ" for qubit in range(qubits)]
    for length in (2, 2, 3, 3, 4, qubits):
        words.append(" ".join(f"{rng.choice(list('XYZ'))}{q}" for q in rng.permutation(qubits)[:length]))
    return [
        program.states(params),
        program.probabilities(params),
        program.probabilities(params, [qubits - 1, 0, 3]),
        program.expectations(params, words),
        program.overlaps(params),
        program.overlaps(params[:1] + 0.1, params),
    ]


def check(circuit, params=ROWS, blocked=True):
    program, reference = get_backend("native").compile(circuit), get_backend("numpy").compile(circuit)
    assert (program._blocked(len(params)) is not None) == blocked
    for ours, expected in zip(answers(program, params), answers(reference, params), strict=True):
        assert_allclose(ours, expected, rtol=0, atol=1e-12)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("family", FAMILIES)
def test_random_circuits(small_blocks, family, seed):
    check(random_circuit(family, seed))


def test_every_gate_under_controls(small_blocks):
    check(every_gate(QUBITS, 1))


@pytest.mark.parametrize(("name", "features"), [("zz", QUBITS), ("iqp", QUBITS), ("ry-cnot", 2 * QUBITS)])
def test_feature_maps(small_blocks, name, features):
    encoding = feature_map(name, features)
    check(encoding.circuit, encoding.lift(np.random.default_rng(0).uniform(-0.4, 0.4, (2, features))))


def test_a_circuit_longer_than_the_look_ahead(small_blocks, monkeypatch):
    monkeypatch.setattr(schedule, "_LOOK_AHEAD_GATES", 3)
    check(random_circuit("phases", 0))


@pytest.mark.parametrize("gates", [(), (Gate("rzz", (0, 1), Angle(offset=0.7)),)])
def test_circuits_that_move_nothing(small_blocks, gates):
    check(Circuit(qubits=QUBITS, gates=gates), np.empty((2, 0)))


@pytest.mark.parametrize(("inner_qubits", "blocked"), [(7, True), (4, False)])
def test_a_dense_gate_needs_a_block_that_holds_it(small_blocks, monkeypatch, inner_qubits, blocked):
    monkeypatch.setattr(rounds, "INNER_QUBITS", inner_qubits)
    wide = make_gate("unitary5", [6, 1, 3, 0, 4], 0, Angle())
    check(Circuit(qubits=QUBITS, gates=(*every_gate(QUBITS, 0).gates, wide), columns=3), blocked=blocked)


def test_the_widest_circuits_take_whole_batches_one_row_at_a_time(small_blocks, monkeypatch):
    monkeypatch.setattr(simulator, "LEAST_QUBITS_FOR_BATCHES", QUBITS)
    check(every_gate(QUBITS, 0), np.random.default_rng(0).normal(size=(LANES + 1, 3)))


def test_results_do_not_depend_on_threads(small_blocks, use_threads):
    program = get_backend("native").compile(every_gate(QUBITS + 1, 1))
    use_threads(1)
    alone = answers(program, ROWS)
    use_threads(3)
    for shared, expected in zip(answers(program, ROWS), alone, strict=True):
        assert_array_equal(shared, expected)


def test_at_the_real_sizes_one_row_agrees_with_a_full_batch():
    program = get_backend("native").compile(every_gate(simulator.LEAST_QUBITS, 2))
    params = np.random.default_rng(0).normal(size=(LANES, 3))
    assert program._blocked(1) and not program._blocked(LANES)
    assert_allclose(program.states(params[:1]), program.states(params)[:1], rtol=0, atol=1e-13)


def test_one_row_takes_the_memory_of_about_one_state(use_threads):
    use_threads(1)
    program = get_backend("native").compile(every_gate(19, 0))
    program.expectation(ROWS[:1], "X0 Y18")
    tracemalloc.start()
    with ThreadPoolExecutor(1) as fresh:  # a new thread has kept no scratch memory
        fresh.submit(program.expectation, ROWS[:1], "X0 Y18").result()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert 1 < peak / (16 << 19) < 1.2
