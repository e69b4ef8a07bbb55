import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import approx_fprime

from qmlbench import AnnealedKANRegressor, InputError
from qmlbench.models.kan.descent import Minibatches, descend, kernel_arguments
from qmlbench.models.kan.encoding import Encoding
from qmlbench.models.kan.gradients import take_steps
from qmlbench.models.kan.moments import Moments
from qmlbench.models.kan.network import BezierNetwork
from qmlbench.models.kan.polish import polish
from qmlbench.models.kan.qubo import Qubo, Reduction

# shape, degree, bits, signed
SMALL = [
    ((2, 1), (1, 2), 1, True),
    ((1, 2), 1, (2, 3), False),
    ((1, 1, 1), 1, (2, 1), False),
    ((1, 1, 1), (1, 2), 1, False),
    ((1, 1, 1), 1, 1, (True, False)),
    ((2, 1, 1), 1, 1, False),
]
LARGER = [((1, 1, 1, 1), 1, 1, False), ((2, 2, 2), (2, 1), 1, True), ((2, 1, 1), (1, 2, 2), 2, False)]


def rows_for(shape, seed=0, count=40):
    rng = np.random.default_rng(seed)
    return rng.random((count, shape[0])), rng.normal(0.7, 1, (count, shape[-1]))


def compiled(objective_of, case, seed=0, penalty=None):
    shape, degree, bits, signed = case
    network, rows = BezierNetwork.of(shape, degree), rows_for(shape, seed)
    objective = objective_of(network, *rows)
    return Qubo(
        Reduction(objective.expansion, Encoding.of(network, bits, 2.0, signed)), objective, penalty
    ), rows


def all_states(count):
    return (np.arange(2**count)[:, None] >> np.arange(count) & 1).astype(np.int8)


def true_losses(bezier_network, qubo, rows, states):
    network = qubo.objective.network
    outputs = [
        bezier_network(network.shape, network.degrees, points, rows[0])
        for points in qubo.reduction.encoding.decode(states)
    ]
    return ((np.array(outputs) - rows[1]) ** 2).mean(axis=(1, 2))


@pytest.mark.parametrize("seed", [0, 1])
@pytest.mark.parametrize("case", SMALL, ids=str)
def test_energy_is_the_decoded_error_and_no_broken_state_is_lower(case, seed, objective_of, bezier_network):
    qubo, rows = compiled(objective_of, case, seed)
    states = all_states(len(qubo.coefficients))
    energies, whole = (
        qubo.to_bqm().energies((states, range(states.shape[1]))),
        qubo.reduction.broken(states) == 0,
    )
    assert whole.sum() == 2**qubo.reduction.logical
    np.testing.assert_allclose(
        energies[whole], true_losses(bezier_network, qubo, rows, states[whole]), atol=1e-10
    )
    assert energies[~whole].min(initial=np.inf) > energies[whole].min()


@pytest.mark.parametrize("case", LARGER, ids=str)
def test_qubo_and_polynomial_give_the_error_of_larger_networks(case, objective_of, bezier_network):
    qubo, rows = compiled(objective_of, case)
    bits = np.random.default_rng(0).integers(2, size=(5, qubo.reduction.logical))
    states = np.column_stack([bits[:, list(term)].prod(axis=1) for term in qubo.reduction.monomials])
    expected = true_losses(bezier_network, qubo, rows, bits)
    np.testing.assert_allclose(qubo.to_bqm().energies((states, range(states.shape[1]))), expected, rtol=1e-8)
    if len(qubo.coefficients) < 100:
        np.testing.assert_allclose(
            qubo.to_polynomial().energies((bits, range(bits.shape[1]))), expected, rtol=1e-8
        )


def test_a_chosen_penalty_is_a_multiple_of_the_largest_coefficient_and_can_be_too_weak(objective_of):
    # With points of 0 or 1 the network cannot give x - 1, but a broken auxiliary can.
    network, inputs = BezierNetwork.of((1, 1, 1), 1), np.linspace(0, 1, 9)[:, None]
    objective = objective_of(network, inputs, inputs - 1)
    reduction = Reduction(objective.expansion, Encoding.of(network, 1, 2.0, False))
    safe, weak, published = (Qubo(reduction, objective, multiple) for multiple in (None, 1e-4, 20))
    assert published.weight == pytest.approx(20 * np.abs(reduction.loss_terms(objective)[0]).max())
    states = all_states(len(weak.coefficients))
    grounds = [qubo.to_bqm().energies((states, range(states.shape[1]))).argmin() for qubo in (safe, weak)]
    assert (reduction.broken(states[grounds]) > 0).tolist() == [False, True]


def test_the_published_encodings():
    network = BezierNetwork.of((1, 1), 1)
    assert Encoding.of(network, 3, 4.0, True).weights[:6].tolist() == [0.5, 1, 2, -0.5, -1, -2]
    assert Encoding.of(network, 3, 2.0, False).weights.tolist() == [0.25, 0.5, 1] * 2


@given(st.lists(st.integers(1, 2), min_size=2, max_size=3), st.integers(1, 3), st.integers(0, 99))
def test_losses_and_gradients_match_the_definition(objective_of, bezier_network, shape, degree, seed):
    network, (inputs, targets) = (
        BezierNetwork.of(shape, [degree, 2][: len(shape) - 1]),
        rows_for(shape, seed, 9),
    )
    objective, points = (
        objective_of(network, inputs, targets),
        np.random.default_rng(seed).random(network.point_count),
    )

    def loss(values):
        return ((bezier_network(shape, network.degrees, values, inputs) - targets) ** 2).mean()

    assert objective.loss(points) == pytest.approx(loss(points), rel=1e-9)
    assert ((network.forward(points, inputs) - targets) ** 2).mean() == pytest.approx(loss(points), rel=1e-12)
    assert objective.floor() <= loss(points) + 1e-9
    batches = Minibatches(inputs=inputs, targets=targets, size=9, stops=[9], weights=[1.0])
    for data, picks in ((batches, np.arange(9)[None]), (objective, np.empty((1, 0), np.int64))):
        state = np.zeros((4, len(points) + 1))
        state[0] = [*points, 1]
        take_steps(0, 1.0, 0, state, picks, *kernel_arguments(network, data))
        np.testing.assert_allclose(points - state[0, :-1], approx_fprime(points, loss), rtol=1e-4, atol=1e-5)


def test_the_highest_degree_keeps_its_digits(objective_of, bezier_network):
    network, (inputs, targets) = BezierNetwork.of((1, 1), 16), rows_for((1, 1), count=200)
    points = np.random.default_rng(1).uniform(-8, 8, 17)
    expected = ((bezier_network((1, 1), [16], points, inputs) - targets) ** 2).mean()
    assert objective_of(network, inputs, targets).loss(points) == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize("optimiser", ["sgd", "adagrad", "adam"])
def test_optimisers_follow_their_update_rules(optimiser, objective_of):
    network = BezierNetwork.of((2, 1), 2)
    objective, rng = objective_of(network, *rows_for((2, 1))), np.random.default_rng(0)
    points, mean, square = np.zeros((3, 6))
    settings = {
        "optimiser": optimiser,
        "rate": 0.1,
        "max_steps": 20,
        "validation_loss": objective.loss,
        "rng": rng,
    }
    *_, (steps, found), _ = descend(network, objective, points.copy(), **settings)
    for t in range(1, 21):
        gradient = 2 * objective.matrix[1:] @ [1, *points]
        mean = 0.9 * mean + 0.1 * gradient
        square = 0.999 * square + 0.001 * gradient**2 if optimiser == "adam" else square + gradient**2
        adam = mean / (1 - 0.9**t) / (np.sqrt(square / (1 - 0.999**t)) + 1e-8)
        points -= (
            0.1 * {"sgd": gradient, "adagrad": gradient / (np.sqrt(square) + 1e-8), "adam": adam}[optimiser]
        )
    assert steps == 20
    np.testing.assert_allclose(found, points, atol=1e-10)


def test_minibatches_follow_the_weights():
    batches = Minibatches(inputs=None, targets=None, size=100, stops=[30, 40], weights=[0.25, 1.0])
    picks = batches.pick(500, np.random.default_rng(0))
    assert (picks.min(), picks.max()) == (0, 39)
    assert (picks >= 30).mean() == pytest.approx(10 / 17.5, abs=0.01)


def test_least_squares_matches_a_fit_to_the_rows(objective_of):
    network, (inputs, targets) = BezierNetwork.of((2, 1), 3), rows_for((2, 1))
    design = np.hstack([np.vander(column, 4) for column in inputs.T])
    found = network.forward(objective_of(network, inputs, targets).least_squares(), inputs)
    np.testing.assert_allclose(found, design @ np.linalg.lstsq(design, targets)[0], atol=1e-9)


@pytest.mark.parametrize("case", [((2, 1), 2, 3, True), ((2, 1, 1), 1, 2, False)], ids=str)
def test_polishing_ends_on_the_grid_where_no_one_or_two_steps_gain(case, objective_of):
    qubo, _ = compiled(objective_of, case)
    objective, encoding = qubo.objective, qubo.reduction.encoding
    starts = encoding.decode(np.random.default_rng(0).integers(2, size=(6, qubo.reduction.logical)))
    single = np.vstack([np.diag(encoding.steps), -np.diag(encoding.steps)])
    moves = np.vstack([single, *(single[i] + single[:i] for i in range(len(single)))])
    for start, end in zip(starts, polish(objective, encoding, starts), strict=True):
        near = end + moves
        allowed = ((encoding.lowest <= near) & (near <= encoding.highest)).all(axis=1)
        assert (
            (end % encoding.steps == 0).all()
            and (encoding.lowest <= end).all()
            and (end <= encoding.highest).all()
        )
        assert objective.loss(end) <= min(objective.loss(start), objective.loss(near[allowed]).min() + 1e-9)


def test_compression_takes_no_memory_that_grows_with_the_rows():
    def peak(count):
        inputs, targets = rows_for((2, 1), count=count)
        tracemalloc.start()
        Moments([(), (0,), (1,), (0, 0)], 2, 1).add(inputs, targets)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    assert peak(500_000) < 1.1 * peak(50_000)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"shape": (2, 5, 5, 1)}, r"about \de\+\d\d binary variables"),
        ({"shape": (2, 1, 1)}, r"about [\d,]+ binary variables, and the limit is 6,000"),
        ({"shape": (2, *[1] * 40), "degree": 16}, r"over 1e\+30"),
        ({"shape": (2, 1, 1), "degree": (1, 16), "bits": 1, "signed": False}, "products of control points"),
    ],
)
def test_a_network_too_large_to_expand_is_refused_with_its_size(settings, message):
    with pytest.raises(InputError, match=message):
        AnnealedKANRegressor(**settings).fit(*rows_for((2, 1)))
