import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from qmlbench.tasks.protocol.space import Choice, Grid, LogRange, edges_that_matter

RNG = np.random.default_rng(0)
axes = st.one_of(
    st.builds(LogRange, st.floats(1, 10), st.floats(20, 1e4), st.floats(0.5, 4), st.booleans()),
    st.builds(Choice, st.lists(st.integers(), min_size=1, max_size=6, unique=True)),
)


@given(st.dictionaries(st.sampled_from("abcd"), axes), st.integers(1, 60), st.integers(0, 60))
def test_no_space_passes_its_budget_or_its_range_or_tries_a_point_twice(space, budget, winner):
    grid = Grid(space, budget)
    first = grid.first_round(RNG)
    tried = first + grid.second_round(first[winner % len(first)], first)
    assert 1 <= len(tried) <= budget
    assert len({tuple(settings.values()) for settings in tried}) == len(tried)
    for name, axis in space.items():
        values = [settings[name] for settings in tried]
        if isinstance(axis, Choice):
            assert set(values) <= set(axis.values)
        else:
            assert axis.low - 1 <= min(values) and max(values) <= axis.high + 1


@given(st.floats(-2, 2), st.floats(-2, 2))
def test_twenty_candidates_resolve_a_bowl_as_finely_as_a_grid_of_108(x, y):
    grid = Grid({"x": LogRange(0.01, 100, weight=3), "y": LogRange(0.01, 100)}, 20)

    def distances(settings):
        return abs(np.log10(settings["x"]) - x), abs(np.log10(settings["y"]) - y)

    first = grid.first_round(RNG)
    best = min(first, key=lambda settings: sum(distances(settings)))
    best = min([best, *grid.second_round(best, first)], key=lambda settings: sum(distances(settings)))
    assert distances(best)[0] < 4 / 18 / 2 + 0.01 and distances(best)[1] < 4 / 6 / 2 + 0.01


def test_a_circuit_is_always_tried_as_written():
    assert {"x": 1.0} in Grid({"x": LogRange(0.013, 7, include=1.0)}, 5).first_round(RNG)


@pytest.mark.parametrize(
    ("values", "losses", "edge"),
    [
        ([0.1, 1.0, 10.0], [0.3, 0.2, 0.1], "x"),
        ([0.1, 1.0, 10.0], [0.3, 0.101, 0.1], ""),  # the loss has levelled off
        ([0.1, 1.0, 10.0], [0.3, 0.1, 0.2], ""),
        ([1, 2, 4], [0.1, 0.2, 0.3], ""),  # no count lies below 1
        (["a", "b"], [0.1, 0.3], ""),
    ],
)
def test_an_edge_is_flagged_only_where_going_past_it_might_matter(values, losses, edge):
    assert edges_that_matter([{"x": value} for value in values], losses, int(np.argmin(losses)), 0.01) == edge
