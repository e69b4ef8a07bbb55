import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from qmlbench import Circuit, InputError, get_backend
from qmlbench.backends.ledger import Ledger
from qmlbench.circuits.encoding import encode, register_size
from qmlbench.circuits.grover import grover_circuit, grover_long_schedule, grover_params
from qmlbench.circuits.walk import WalkCircuits
from qmlbench.errors import OverBudgetError
from qmlbench.models.clustering.search import MinimumSearch
from qmlbench.models.clustering.spectrum import MeasuredSpectrum

entries = st.integers(-9, 9).map(float)


def measured(matrix, backend="native", clock_qubits=6, walk="dense", shots=20_000, seed=0):
    return MeasuredSpectrum(
        matrix, backend=backend, clock_qubits=clock_qubits, walk=walk, shots=shots, seed=seed
    )


def with_values(values, rows=8):
    rng = np.random.default_rng(1)
    left, right = (np.linalg.qr(rng.normal(size=(size, len(values))))[0] for size in (rows, len(values)))
    return left * values @ right.T, right


@given(arrays(float, st.integers(1, 12), elements=entries).filter(np.any))
def test_amplitude_encoding_keeps_sizes_and_signs(vector):
    qubits = register_size(len(vector))
    circuit = Circuit(qubits=qubits, gates=encode(vector[None], range(qubits)))
    state = get_backend("numpy").compile(circuit).states(np.empty((1, 0)))[0]
    np.testing.assert_allclose(state[: len(vector)], vector / np.linalg.norm(vector), atol=1e-12)


def test_the_dense_walk_is_the_walk_made_of_gates():
    matrix = np.array([[1, -2, 0.5], [0, -0.0, 0], [-3, 1, 1], [0, -1, 0], [2, 2, -1]])
    dense, gates = (WalkCircuits(matrix, 3, form) for form in ("dense", "gates"))
    circuits = [form.projection(2.5) for form in (dense, gates)]
    states = [get_backend("native").compile(circuit).states(dense.basis_params) for circuit in circuits]
    np.testing.assert_allclose(*states, atol=1e-11)
    assert not any(gate.unitary for gate in circuits[1].gates)
    assert dense.elementary_gates(circuits[0]) == len(circuits[1].gates)


@given(arrays(float, st.tuples(st.integers(1, 6), st.integers(1, 5)), elements=entries).filter(np.any))
def test_singular_values_lie_within_the_resolution(matrix):
    error = measured(matrix, clock_qubits=5).values - np.linalg.svd(matrix, compute_uv=False)
    assert np.abs(error).max() <= np.linalg.norm(matrix) * np.pi / 2**5


def test_every_backend_measures_the_spectrum_and_the_subspace(backend):
    matrix, axes = with_values([4.0, 1.0], rows=4)
    spectrum = measured(matrix, backend, clock_qubits=5, shots=2000)
    assert spectrum.values == pytest.approx([4, 1], abs=np.sqrt(17) * np.pi / 2**5)
    assert abs(spectrum.above(2.5).axes @ axes[:, 0]) == pytest.approx([1], abs=2e-3)


def test_repeated_values_are_each_found():
    matrix, _ = with_values([3.0, 3.0, 1.0, 0.0])
    assert measured(matrix).values == pytest.approx([3, 3, 1, 0], abs=np.sqrt(19) * np.pi / 2**6)


def test_values_and_subspace_come_from_the_shots():
    matrix, _ = with_values([4.0, 2.0, 1.0])
    assert len({tuple(measured(matrix, shots=1, seed=seed).values) for seed in range(4)}) > 1
    first, second = (measured(matrix, shots=500, seed=seed).above(3.0).axes[0] for seed in range(2))
    assert 0.99 < abs(first @ second) < 1 - 1e-9


def test_projection_is_charged_for_every_input_that_hardware_would_run():
    matrix, _ = with_values([4.0, 2.0, 1.0])
    with Ledger().recording() as ledger:
        resources = measured(matrix, shots=1000).above(3.0).resources
    assert (ledger.circuits, ledger.shots, ledger.simulations) == (3 + 6, 9000, 6)
    assert resources["post_selection"] == pytest.approx(16 / 21, abs=1e-3)
    assert (resources["walk"], resources["qubits"], resources["dense_gates"]) == ("dense", 12, 12)


def test_fidelity_falls_when_the_threshold_cuts_through_a_value():
    matrix, _ = with_values([3.0, 2.9])
    spectrum = measured(matrix, clock_qubits=3)
    assert spectrum._quality(spectrum._post_selected(spectrum.circuits.projection(2.5)), 1)["fidelity"] < 0.7


def test_schedule_matches_the_published_example():
    assert grover_long_schedule(8, 1) == (2, pytest.approx(2.126880, abs=1e-6))
    with pytest.raises(InputError, match="0 marked"):
        grover_long_schedule(8, 0)


def chance_of_marked(marks, backend):
    rounds, phase = grover_long_schedule(len(marks), marks.sum())
    program = get_backend(backend).compile(grover_circuit(len(marks), rounds))
    return program.probabilities(grover_params(marks[None], np.array([phase])))[0, : len(marks)] @ marks


@given(arrays(bool, st.integers(1, 33)).filter(np.any))
def test_grover_long_is_certain_when_the_number_marked_is_known(marks):
    assert chance_of_marked(marks, "native") == pytest.approx(1, abs=1e-10)


def test_grover_long_is_certain_on_every_backend(backend):
    assert chance_of_marked(np.arange(6) == 1, backend) == pytest.approx(1, abs=1e-10)


@pytest.mark.parametrize(("items", "least"), [(2, 0.8), (3, 0.8), (32, 0.9)])
def test_minimum_search_can_miss_and_counts_its_misses(items, least):
    values = np.random.default_rng(0).random((400, items))
    search = MinimumSearch(items, seed=0)
    with Ledger().recording() as ledger:
        found = (search(values) == values.argmin(axis=1)).sum()
    assert least * 400 < search.found == found < 400
    assert ledger.circuits == ledger.shots >= 400 * search.qubits
    assert search.oracle_calls > ledger.circuits > ledger.simulations


def test_retries_make_misses_rare():
    values = np.random.default_rng(0).random((2000, 3))
    assert (MinimumSearch(3, retries=10, seed=0)(values) == values.argmin(axis=1)).all()


def test_oracle_calls_grow_more_slowly_than_a_scan():
    searches = [MinimumSearch(items, seed=0) for items in (8, 128)]
    for search in searches:
        search(np.random.default_rng(0).random((30, search.items)))
    assert searches[1].oracle_calls < min(30 * 128, 8 * searches[0].oracle_calls)


def test_a_search_stops_at_its_budget():
    with pytest.raises(OverBudgetError, match="circuits"), Ledger(limits={"circuits": 50}).recording():
        MinimumSearch(4, seed=0)(np.random.default_rng(0).random((40, 4)))
