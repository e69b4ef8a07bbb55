import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext

import numba
import pytest
from numba.core.caching import Cache
from numba.extending import overload

from qmlbench.backends import clock
from qmlbench.backends.ledger import Ledger, charge, unrecorded
from qmlbench.backends.threads import in_parallel
from qmlbench.errors import OverBudgetError
from qmlbench.tasks import own_circuits


@pytest.fixture
def wait(monkeypatch):
    """Moves a clock that otherwise stands still."""
    waits = []
    monkeypatch.setattr(clock, "perf_counter", lambda: float(sum(waits)))
    monkeypatch.setattr(clock, "process_time", lambda: 2.0 * sum(waits))  # two busy threads
    monkeypatch.setattr(clock._watch, "_latest", (clock.Moment(0.0, 0.0), False))
    return waits.append


def test_nested_ledgers_are_all_charged_while_open():
    with Ledger().recording() as outer:
        charge(circuits=1)
        with Ledger().recording() as inner:
            charge(circuits=2, shots=20, simulations=3, candidates=4)
    charge(circuits=100)
    assert (outer.circuits, inner.circuits) == (3, 2)
    assert (outer.shots, outer.simulations, outer.candidates) == (20, 3, 4)


@pytest.mark.parametrize("name", ["circuits", "shots", "candidates"])
def test_a_budget_can_be_used_up_and_a_refusal_charges_nobody(name):
    with Ledger().recording() as outer, Ledger(limits={name: 5}).recording() as inner:
        charge(**{name: 5})
        with pytest.raises(OverBudgetError, match=f"needs 6 {name} or more, and the budget is 5"):
            charge(**{name: 1})
    assert getattr(outer, name) == getattr(inner, name) == 5


def test_importing_a_users_circuit_is_not_a_trials_time(wait, monkeypatch):
    def slow_import(path):
        wait(100)
        return "OPENQASM 3.0; input float x; qubit q; ry(x) q;"

    monkeypatch.setattr(own_circuits, "resolve_name", slow_import)
    with Ledger().recording() as ledger:
        own_circuits.imported_circuit("slow_to_import:circuit", 1, None)
    assert (ledger.seconds, ledger.compile_seconds) == (0, 100)


def test_the_clock_stops_for_scoring_and_compiling(wait):
    ledger = Ledger()
    with ledger.recording():
        wait(1)
        with unrecorded():
            wait(10)
            charge(circuits=7)
            assert ledger.seconds == 1
        with unrecorded(compiling=True), unrecorded(compiling=True):
            wait(100)
        wait(2)
    wait(1000)
    with ledger.recording():
        wait(4)
    assert (ledger.seconds, ledger.compile_seconds, ledger.circuits) == (7, 100, 0)
    assert ledger.cpu_seconds == 14


@pytest.mark.parametrize("place", ["here", "on another thread", "while warming up"])
def test_numba_compiles_anyone_s_function_off_the_clock(wait, place):
    def slow_to_compile():
        raise NotImplementedError

    @overload(slow_to_compile)
    def compile_it():
        wait(100)
        seen.append(ledger.seconds)  # as the watchdog would see it
        return lambda: 1

    seen, kernel = [], numba.njit(lambda: slow_to_compile())
    with Ledger(limits={"seconds": 5}).recording() as ledger, ThreadPoolExecutor(1) as pool:
        wait(1)
        with unrecorded(compiling=True) if place == "while warming up" else nullcontext():
            assert (pool.submit(kernel).result() if place == "on another thread" else kernel()) == 1
        wait(2)
    assert seen == pytest.approx([1] * len(seen))
    assert (ledger.seconds, ledger.compile_seconds) == pytest.approx((3, 100 * len(seen)))
    assert seen
    assert ledger.cpu_seconds == 2 * ledger.seconds


def test_cpu_time_counts_other_threads():
    def burn():
        start = time.thread_time()
        while time.thread_time() - start < 0.02:
            pass

    with Ledger().recording() as ledger, ThreadPoolExecutor(1) as pool:
        pool.submit(burn).result()
    assert ledger.cpu_seconds >= 0.02


def test_numba_looks_in_its_cache_off_the_clock(wait, monkeypatch):
    monkeypatch.setattr(Cache, "load_overload", lambda *_: wait(100))
    monkeypatch.setattr(Cache, "save_overload", lambda *_: wait(10))
    kernel = numba.njit(lambda: 1, cache=True)
    with Ledger().recording() as ledger:
        kernel()
        wait(2)
    assert (ledger.seconds, ledger.compile_seconds) == pytest.approx((2, 110))


def test_time_runs_out_at_the_next_charge_and_at_the_end(wait):
    with pytest.raises(OverBudgetError, match="3 seconds"), Ledger(limits={"seconds": 1}).recording():
        wait(2)
        with pytest.raises(OverBudgetError, match="2 seconds"):
            charge()
        wait(1)


def test_an_error_closes_the_ledger():
    with pytest.raises(KeyError), Ledger().recording() as ledger:
        raise KeyError
    charge(circuits=1)
    assert ledger.circuits == 0


@pytest.mark.parametrize("items", [0, 1, 2, 10])
def test_threads_cover_each_item_once(use_threads, items):
    use_threads(3)
    seen = []
    in_parallel(lambda start, stop: seen.extend(range(start, stop)), items)
    assert sorted(seen) == list(range(items))


def test_an_error_on_another_thread_reaches_the_caller(use_threads):
    use_threads(2)
    with pytest.raises(ZeroDivisionError):
        in_parallel(lambda start, stop: 1 / (1 - start), 2)
