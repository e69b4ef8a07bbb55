"""Lanes, tiles, blocks and threads must not show in the results."""

import gc
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from qmlbench.backends.conformance import every_gate, make_gate
from qmlbench.backends.native import execution, overlaps
from qmlbench.backends.native.kernels import gram, simulate
from qmlbench.backends.native.kernels.lanes import LANES
from qmlbench.backends.registry import get_backend
from qmlbench.circuits.circuit import Angle, Circuit, Gate
from qmlbench.circuits.feature_maps import feature_map

MAPS = [("zz", 3), ("iqp", 9), ("ry-cnot", 4), ("separable", 1), ("separable", 10)]


def mapped(name, features, rows):
    encoding = feature_map(name, features)
    params = encoding.lift(np.random.default_rng(0).uniform(-0.4, 0.4, (rows, features)))
    return get_backend().compile(encoding.circuit), params


def fidelities(program, left, right):
    return np.abs(program.states(left) @ program.states(right).conj().T) ** 2


def answers(program, params):
    """Everything with a row per row of `params`."""
    return [
        program.states(params),
        program.probabilities(params, [2, 0]),
        program.expectations(params, ["X1 Y2", "Z0"]),
        program.jacobian(params, "Y0 Z2"),
        program.overlaps(params, np.ones((3, params.shape[1]))),
    ]


@pytest.fixture(scope="module")
def program():
    circuit = every_gate(7, 1)
    wide = make_gate("unitary5", [6, 1, 3, 0, 4, 2], 1, Angle())
    return get_backend().compile(Circuit(qubits=7, gates=(*circuit.gates, wide), columns=3))


@pytest.fixture
def params():
    return np.random.default_rng(0).normal(size=(3 * LANES + 1, 3))


@pytest.mark.parametrize(("name", "features"), MAPS)
@pytest.mark.parametrize(
    ("rows", "others"), [(1, 2), (LANES + 1, LANES), (193, 24 * LANES + 1), (24 * LANES + 5, 3)]
)
def test_gram_matrices_at_tile_edges(name, features, rows, others):
    program, params = mapped(name, features, rows + others)
    left, right = params[:rows], params[rows:]
    square = program.overlaps(left)
    assert_allclose(square, fidelities(program, left, left), rtol=0, atol=1e-13)
    assert_array_equal(square, square.T)
    assert_allclose(program.overlaps(left, right), fidelities(program, left, right), rtol=0, atol=1e-13)


@pytest.mark.parametrize(("name", "features"), MAPS[1:3])
@pytest.mark.parametrize("groups", [0, 1, 9])
def test_blocks_and_threads_leave_a_gram_matrix_bit_for_bit(monkeypatch, use_threads, name, features, groups):
    program, params = mapped(name, features, 20 * LANES + 3)
    use_threads(1)
    whole = program.overlaps(params), program.overlaps(params[:50], params[7:])
    plan = program._plan
    monkeypatch.setattr(overlaps, "HELD_BYTES", groups * 8 * LANES * plan.planes << plan.qubits)
    for count in (1, 3):
        use_threads(count)
        assert_array_equal(program.overlaps(params), whole[0])
        assert_array_equal(program.overlaps(params[:50], params[7:]), whole[1])


def test_a_gram_matrix_holds_a_bounded_share_of_its_states(monkeypatch):
    program, params = mapped("iqp", 12, 160)
    all_states = len(params) * 16 << 12
    monkeypatch.setattr(overlaps, "HELD_BYTES", all_states // 8)
    tracemalloc.start()
    with ThreadPoolExecutor(1) as fresh:  # a new thread has kept no scratch memory
        fresh.submit(program.overlaps, params).result()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert all_states / 8 < peak < all_states / 2


@pytest.mark.parametrize("count", [2, 3, 32])
def test_results_do_not_depend_on_threads(use_threads, program, params, count):
    use_threads(1)
    alone = answers(program, params)
    use_threads(count)
    for shared, expected in zip(answers(program, params), alone, strict=True):
        assert_array_equal(shared, expected)


@pytest.mark.parametrize(
    "part", [slice(0, 0), slice(2, 3), slice(1, LANES), slice(3, 4 + LANES), slice(None, None, -2)]
)
def test_a_row_does_not_depend_on_its_neighbours(program, params, part):
    for some, every in zip(answers(program, params[part]), answers(program, params), strict=True):
        assert_array_equal(some, every[part])


def test_callers_on_many_threads_share_one_program(program, params):
    batches = [params + shift for shift in range(12)]
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(lambda batch: answers(program, batch), batches))
    for batch, results in zip(batches, together, strict=True):
        for result, expected in zip(results, answers(program, batch), strict=True):
            assert_array_equal(result, expected)


def test_no_kind_of_input_compiles_at_run_time(program, params):
    frozen = params.copy()
    frozen.flags.writeable = False
    unaligned = np.frombuffer(b"-" + params.tobytes(), offset=1).reshape(params.shape)
    expected = program.overlaps(params)
    for table in (frozen, unaligned, np.asfortranarray(params), params.astype(">f8"), params.tolist()):
        assert_array_equal(program.overlaps(table), expected)
    assert len(simulate.simulate.signatures) == len(gram.fill_gram.signatures) == 1


def test_threads_that_all_find_the_kernels_unloaded_do_not_clash(program):
    with ThreadPoolExecutor(3) as pool:
        load = execution.load_kernel.__wrapped__
        for loading in [pool.submit(load, gram.fill_gram, gram.SIGNATURE) for _ in range(3)]:
            loading.result()
    assert gc.isenabled()


def test_sines_and_cosines_at_every_scale():
    rng = np.random.default_rng(0)
    turns = np.arange(-40, 40) * np.pi / 4
    angles = np.concatenate(
        [turns, [0, 5e-324, 2.0**31, 1e300], rng.normal(size=4000) * 10 ** rng.uniform(-9, 20, 4000)]
    )
    circuit = Circuit(qubits=1, gates=(Gate("ry", (0,), Angle.of(0)),), columns=1)
    states = get_backend().compile(circuit).states(angles[:, None])
    assert_allclose(states, np.stack([np.cos(angles / 2), np.sin(angles / 2)], axis=1), rtol=0, atol=5e-16)


def test_twenty_qubits_against_a_closed_form():
    chain = [Gate("x", (qubit + 1,), controls=(qubit,)) for qubit in range(19)]
    phases = [Gate("rz", (qubit,), Angle.of(1)) for qubit in range(20)]
    circuit = Circuit(qubits=20, gates=(Gate("ry", (0,), Angle.of(0)), *chain, *phases), columns=2)
    value, slopes = (
        get_backend().compile(circuit).adjoint([[0.7, 0.05]], " ".join(f"X{q}" for q in range(20)))
    )
    assert_allclose(value, np.sin(0.7) * np.cos(1), atol=1e-14)
    assert_allclose(slopes, [[np.cos(0.7) * np.cos(1), -20 * np.sin(0.7) * np.sin(1)]], atol=1e-13)
