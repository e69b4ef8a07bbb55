"""All that is built on counts, against exact simulation."""

import numpy as np
import pytest

import qmlbench as qb
from qmlbench.backends.device import Demand, imposing
from qmlbench.backends.hardware.counts import Batch, CountsBackend, Ticket, answering
from qmlbench.backends.ledger import Ledger, unrecorded
from qmlbench.circuits.circuit import Angle, Circuit, Gate

# No qubit mirrors another, and the gate from 0 to 2 needs a swap on a line.
CIRCUIT = Circuit(
    qubits=3,
    columns=2,
    gates=(
        Gate("ry", (0,), Angle.of(0)),
        Gate("rx", (1,), Angle.of(1, 2.0, 0.3)),
        Gate("global_phase", (), Angle.of(1)),
        Gate("x", (1,), controls=(0,)),
        Gate("ry", (2,), Angle.of(0, -1.0), controls=(1,)),
        Gate("rzz", (0, 2), Angle.of(1)),
        Gate("rx", (0,), Angle(offset=0.7)),
    ),
)
ROWS = np.array([[0.4, 0.9], [1.3, -0.2], [2.1, 0.5]])
WORDS = ["Z0", "Z0 Z2", "Y0", "Y0 Z1", "X2", "X0 Y1", "Z1"]
EXACT = qb.get_backend("numpy").compile(CIRCUIT)


class Perfect(CountsBackend):
    """Its counts are the exact probabilities, rounded, so any further sampling would show."""

    name, is_billed = "perfect", False

    @unrecorded()
    def run(self, batches, ticket):
        tables = ((b, qb.get_backend("numpy").compile(b.whole).probabilities(b.rows)) for b in batches)
        return [
            [
                {
                    f"{at:0{batch.circuit.qubits}b}": round(chance * batch.shots)
                    for at, chance in enumerate(row)
                }
                for row in table
            ]
            for batch, table in tables
        ]


class AllOnes(Perfect):
    def run(self, batches, ticket):
        return [[{"1" * batch.circuit.qubits: batch.shots}] * len(batch.rows) for batch in batches]


def test_values_are_the_devices_own_and_bases_are_shared():
    program, shots = Perfect().compile(CIRCUIT), 10**9
    with Ledger().recording() as ledger:
        values = program.expectations(ROWS, WORDS, shots)
    assert (ledger.circuits, ledger.shots) == (3 * 3, 3 * 3 * shots)
    assert values == pytest.approx(EXACT.expectations(ROWS, WORDS), abs=1e-8)
    assert program.counted_overlaps(ROWS, None, shots) == pytest.approx(EXACT.overlaps(ROWS), abs=1e-8)
    shares = program.sample(ROWS, shots, qubits=[2, 0]) / shots
    assert shares == pytest.approx(EXACT.probabilities(ROWS, [2, 0]), abs=1e-8)
    cross = program.counted_overlaps(ROWS, ROWS[:2] + 1, shots)
    assert cross == pytest.approx(EXACT.overlaps(ROWS, ROWS[:2] + 1), abs=1e-8)
    weights, initial = np.arange(7.0), np.eye(8)[[1, 4, 6]]
    slopes = program.gradient(ROWS, WORDS, weights, shots, initial=initial)
    assert slopes == pytest.approx(EXACT.gradient(ROWS, WORDS, weights, initial=initial), abs=1e-6)


@pytest.mark.parametrize("backend", ["native", "numpy", "twin:nairobi"])
def test_a_simulator_is_charged_for_shots_as_a_device_is(backend):
    def charges(program):
        with Ledger().recording() as ledger:
            program.expectations(ROWS, WORDS, 100)
            program.gradient(ROWS, WORDS, np.ones(len(WORDS)), 100)
        return ledger.circuits, ledger.shots

    assert charges(qb.get_backend(backend).compile(CIRCUIT)) == charges(Perfect().compile(CIRCUIT))


def test_nothing_grows_with_two_to_the_qubits():
    wide = Circuit(qubits=150, columns=1, gates=tuple(Gate("ry", (q,), Angle.of(0)) for q in range(150)))
    program = AllOnes().compile(wide)
    assert program.expectations([[0.1]], ["Z0", "Z3 Z149"], 5).tolist() == [[-1, 1]]
    assert program.counted_overlaps([[0.1], [0.2]], None, 5).tolist() == [[0, 0], [0, 0]]
    assert program.sample([[0.1]], 5, qubits=[149]).tolist() == [[0, 5]]
    assert program.gradient([[0.1]], ["Z0"], [1.0], 5).tolist() == [[0]]


@pytest.mark.parametrize(
    "ask",
    [
        lambda program: program.states(ROWS),
        lambda program: program.overlaps(ROWS),
        lambda program: program.probabilities(ROWS),
        lambda program: program.expectation(ROWS, "Z0"),
        lambda program: program.jacobian(ROWS, "Z0"),
        lambda program: program.adjoint(ROWS, "Z0"),
    ],
)
def test_exact_values_are_refused_with_the_remedy(ask):
    with pytest.raises(qb.InputError, match="use the simulator 'native'"):
        ask(Perfect().compile(CIRCUIT))


def assert_agrees(backend, shots, tolerance):
    """Each value is a mean of signs or bits, so its standard error is at most 1 / sqrt(shots)."""
    pairs = np.hstack([ROWS, ROWS[::-1]])
    batches = [Batch(CIRCUIT, ROWS, shots, "YZX"), Batch(CIRCUIT, pairs, shots, is_overlap=True)]
    results = backend.run(batches, Ticket(tag="test", most_seconds=9))
    for batch, counted in zip(batches, results, strict=True):
        shares = [[counts.get(f"{at:03b}", 0) / shots for at in range(8)] for counts in counted]
        exact = qb.get_backend("numpy").compile(batch.whole).probabilities(batch.rows)
        assert np.abs(shares - exact).max() < tolerance


def test_circuits_that_are_sent_to_ibm_are_ours(service):
    assert_agrees(qb.get_backend("ibm:ibm_nowhere"), 4000, 0.04)
    overlap = service.remote[0].pubs[1][0]
    assert overlap.count_ops()["barrier"] == 2  # one keeps the two halves from cancelling
    flip = Batch(Circuit(qubits=3, gates=(Gate("x", (0,)),)), np.empty((2, 0)), 5)
    assert qb.get_backend("ibm:ibm_nowhere").run([flip], Ticket(tag="other", most_seconds=9)) == [
        [{"100": 5}] * 2
    ]


@pytest.mark.parametrize("provider", ["ionq", "quantinuum"])
def test_emulated_targets_of_cudaq(provider):
    pytest.importorskip("cudaq")
    assert_agrees(qb.get_backend(f"cudaq:{provider}:emulate"), 4000, 0.05)
    idle = Circuit(qubits=3, gates=(Gate("x", (0,)),))
    assert qb.get_backend(f"cudaq:{provider}:emulate").compile(idle).counts(np.empty((1, 0)), 5) == [
        {"100": 5}
    ]


@pytest.mark.parametrize("name", ["cudaq:ionq", "cudaq:quantinuum:H2-1"])
def test_billed_targets_of_cudaq_are_refused_by_name(name):
    with pytest.raises(qb.InputError, match="spending cannot be limited"):
        qb.get_backend(name)


@pytest.mark.parametrize(
    "model",
    [
        qb.HybridClassifier(qubits=2, steps=2, random_state=0),
        qb.VariationalClassifier("metric-learner", max_steps=2, random_state=0),
        qb.VariationalClassifier("circuit-centric", max_steps=2, random_state=0),
    ],
    ids=["hybrid", "all zeros", "amplitudes"],
)
def test_a_model_that_was_trained_elsewhere_predicts_from_counts(model, service):
    rows = np.random.default_rng(0).normal(size=(8, 2))
    exact = model.fit(rows, np.arange(8) % 2).predict_proba(rows)
    device = "ibm:ibm_nowhere"
    with (
        imposing(Demand(device, 10**9)),
        answering(device, lambda batch: Perfect().run([batch], None)[0]),
        Ledger().recording() as ledger,
    ):
        assert model.predict_proba(rows) == pytest.approx(exact, abs=1e-6)
    assert {use.backend for use in ledger.uses.values()} == {device}
