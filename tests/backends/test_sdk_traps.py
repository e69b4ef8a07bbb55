"""Habits of the SDKs that would give a wrong answer, or disturb the caller, if the adapters let them."""

import gc
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose
from threadpoolctl import threadpool_info, threadpool_limits

from qmlbench.backends.conformance import ROWS, assert_matches_reference, every_gate, make_gate
from qmlbench.backends.cudaq_runtime import load_cudaq, running_on
from qmlbench.backends.ledger import Ledger
from qmlbench.backends.numpy_backend import CupyBackend
from qmlbench.backends.program import Noise
from qmlbench.backends.registry import get_backend
from qmlbench.circuits.circuit import Angle, Circuit, Gate
from qmlbench.errors import UnavailableError

TURN = Circuit(qubits=1, gates=(Gate("ry", (0,), Angle.of(0)),), columns=1)
NOISE = Noise(depolarizing=0.3)  # scales Z by 0.6


@pytest.fixture
def cudaq():
    try:
        return get_backend("cudaq")
    except UnavailableError as error:
        pytest.skip(str(error))


def z(program):
    return program.expectation([[0.0]], "Z0")[0]


def test_importing_cudaq_leaves_the_caller_alone(cudaq):
    script = """
import multiprocessing, sys
from qmlbench.backends.cudaq_runtime import load_cudaq
print(load_cudaq().get_target().name, multiprocessing.get_start_method(allow_none=True), sys.argv[1:])
print(hasattr(sys, "tracebacklimit"))
"""
    command = [sys.executable, "-W", "error", "-c", script, "my-target.csv", "--target", "density-matrix-cpu"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    target, rest = done.stdout.split(" ", 1)
    assert target != "density-matrix-cpu"
    assert rest == "None ['my-target.csv', '--target', 'density-matrix-cpu']\nFalse\n"
    assert done.stderr == ""


def test_a_missing_sdk_gives_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "cudaq", None)
    monkeypatch.setitem(sys.modules, "cupy", None)
    with pytest.raises(UnavailableError, match=r'pip install "\.\[cudaq\]"'):
        load_cudaq.__wrapped__()
    with pytest.raises(UnavailableError, match=r"pip install .cupy"):
        CupyBackend()


def test_gpu_targets_say_that_there_is_no_gpu(cudaq):
    if load_cudaq().num_available_gpus():
        pytest.skip("This machine has a GPU.")
    for name in "cudaq:nvidia", "cudaq:nvidia-fp64":
        assert load_cudaq().has_target(name.removeprefix("cudaq:"))
        with pytest.raises(UnavailableError, match="needs an NVIDIA GPU"):
            get_backend(name)


def test_cudaq_targets_take_turns_within_and_across_threads(cudaq):
    clean, noisy = cudaq.compile(TURN), cudaq.compile(TURN, NOISE)
    assert_allclose([z(program) for program in (noisy, clean, noisy)], [0.6, 1, 0.6])
    with ThreadPoolExecutor(2) as pool:
        assert_allclose(list(pool.map(z, [clean, noisy] * 6)), [1, 0.6] * 6)
    assert_allclose(clean.states([[0.0]]), [[1, 0]])


def test_the_callers_cudaq_target_and_noise_do_not_reach_us(cudaq):
    sdk, clean, noisy = load_cudaq(), cudaq.compile(TURN), cudaq.compile(TURN, NOISE)
    z(clean)
    model = sdk.NoiseModel()
    model.add_all_qubit_channel("ry", sdk.BitFlipChannel(0.5))
    sdk.set_target("density-matrix-cpu")
    sdk.cudaq_runtime.set_noise(model)
    assert_allclose([z(clean), z(noisy)], [1, 0.6])


def test_cudaq_noise_is_off_after_a_failure(cudaq):
    noisy = cudaq.compile(TURN, NOISE)
    noisy.kernel = None  # so that the launch raises
    with pytest.raises(AttributeError):
        z(noisy)
    assert load_cudaq().cudaq_runtime.get_noise() is None


def test_cudaq_keeps_to_the_pinned_threads(cudaq, monkeypatch):
    def threads():
        return [pool["num_threads"] for pool in threadpool_info() if "cuda_quantum" in pool["filepath"]]

    with threadpool_limits(4, user_api="openmp"):
        monkeypatch.setattr("qmlbench.backends.threads._count", 3)
        for threaded, expected in (False, [1]), (True, [3]):
            with running_on("qpp-cpu", threaded=threaded):
                assert threads() == expected
        assert threads() == [4]


def test_cudaq_never_reuses_a_freed_kernels_code(cudaq):
    for angle in 0.1, 0.2, 0.3:
        program = cudaq.compile(Circuit(qubits=1, gates=(Gate("ry", (0,), Angle(offset=angle)),), columns=1))
        assert z(program) == pytest.approx(np.cos(angle))
        del program
        gc.collect()


def test_cudaq_takes_numpy_indices_and_whole_angles(cudaq):
    first, second = np.arange(2)
    gates = (Gate("rx", (second,), Angle(offset=1)), Gate("rzz", (second, first), Angle(((0, 2),), 0)))
    circuit = Circuit(qubits=2, gates=gates, columns=1)
    assert_matches_reference(cudaq, circuit, None, lambda program: program.states([[3]]))
    assert cudaq.compile(circuit).sample([[3]], np.int64(5), qubits=np.arange(2)).sum() == 5


def test_cudaq_compiles_each_question_once_off_the_clock(cudaq):
    program = cudaq.compile(TURN)
    with Ledger().recording() as first:
        z(program)
    with Ledger().recording() as second:
        z(program)
    assert first.compile_seconds > 0 == second.compile_seconds


def test_cudaq_rows_span_broadcasts(cudaq, monkeypatch):
    monkeypatch.setattr("qmlbench.backends.cudaq_backend._BROADCAST_ROWS", 2)
    program, angles = cudaq.compile(TURN), np.arange(5)[:, None] * np.pi
    assert_allclose(program.expectation(angles, "Z0"), [1, -1, 1, -1, 1])
    assert_allclose(program.probabilities(angles)[:, 1], [0, 1, 0, 1, 0], atol=1e-12)
    assert program.sample(angles, 3)[:, 1].tolist() == [0, 3, 0, 3, 0]


def dense(targets):
    start = tuple(Gate("ry", (qubit,), Angle(offset=qubit + 1)) for qubit in range(targets + 2))
    gate = make_gate(
        f"unitary{targets}", np.random.default_rng(0).permutation(targets + 2).tolist(), 1, Angle()
    )
    return Circuit(qubits=targets + 2, gates=(*start, gate), columns=3)


def test_cudaq_takes_small_dense_gates_and_refuses_large_ones(cudaq):
    assert_matches_reference(cudaq, dense(5), None, lambda program: program.states(ROWS[:1]))
    with pytest.raises(UnavailableError, match="not 9"):
        cudaq.compile(dense(9))


def test_cirq_takes_large_controlled_dense_gates():
    assert_matches_reference(get_backend("cirq"), dense(8), None, lambda program: program.states(ROWS[:1]))


def test_cirq_noise_holds_where_qubits_are_kept_apart():
    circuit = Circuit(qubits=7, gates=every_gate(qubits=4, most_controls=1).gates, columns=3)
    assert_matches_reference(
        get_backend("cirq"),
        circuit,
        Noise(depolarizing=0.02),
        lambda program: program.probabilities(ROWS[:1], [6, 2, 0]),
        lambda program: program.expectations(ROWS[:1], ["X1 Z6", "Y3"]),
    )
