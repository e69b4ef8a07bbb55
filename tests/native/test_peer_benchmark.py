"""The peer benchmark must show losses, wrong results and stopped peers for what they are."""

import pytest

CASES = """
import time
from bench.peers.workload import OURS, Case

def cases():
    entrants = {OURS: lambda: lambda: 1.0, "wrong": lambda: lambda: 1.1, "broken": lambda: lambda: 1 / 0}
    entrants["slow"] = lambda: lambda: time.sleep(60)
    return [Case(name="toy", entrants=entrants, target=10, limit_s=1)]
"""


@pytest.fixture(autouse=True)
def importable(monkeypatch, pytestconfig):
    monkeypatch.syspath_prepend(pytestconfig.rootpath)


def test_wrong_broken_and_slow_peers_stay_in_the_table(tmp_path, monkeypatch):
    from bench.peers import tables, timing

    (tmp_path / "toy_workload.py").write_text(CASES)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(timing, "ROUNDS", 1)
    # Only the slow peer gets the limit, so that a busy machine cannot stop the others.
    monkeypatch.setattr(timing, "_limit", lambda name, case: case.limit_s if name == "slow" else 600)
    (case,) = __import__("toy_workload").cases()
    workers = timing.Workers()
    try:
        timings = timing.Workload(workers, "toy_workload:cases", 1).time(case, list(case.entrants))
    finally:
        workers.stop()
    text = tables.render("Toy", [(case, timings)])
    assert "(**wrong**) | failed | stopped at 1,000 | slow | over " in text
    assert "broken: ZeroDivisionError" in text


@pytest.mark.parametrize(
    ("peer_s", "floor_s", "expected"),
    [
        (10.0, 0.1, ["peer", "10.0x", "10x: met"]),
        (0.5, 0.1, ["peer", "0.5x", "10x: **missed**, 10.00x the floor"]),
        (3.0, 0.8, ["peer", "3.0x", "1.25x the floor: met"]),
    ],
)
def test_verdicts(peer_s, floor_s, expected):
    from bench.peers.tables import verdict
    from bench.peers.timing import Timing
    from bench.peers.workload import OURS, Case

    seconds = {OURS: 1.0, "peer": peer_s, "slower": 50.0, "floor": floor_s}
    timings = {name: Timing(warm_s=value) for name, value in seconds.items()} | {"JAX": Timing(unknown=True)}
    case = Case(
        name="toy", entrants=dict.fromkeys([OURS, "peer", "slower", "JAX"]), floors={"floor": None}, target=10
    )
    assert verdict(case, timings) == [*expected[:2], expected[2] + " without JAX"]
