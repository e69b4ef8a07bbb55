"""Times each entrant in a process of its own, taking turns so that all meet the same machine."""

import gc
import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from math import inf
from multiprocessing import Pipe, get_context
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from pathlib import Path
from pkgutil import resolve_name
from time import perf_counter, sleep
from typing import Any

from bench.peers.workload import OURS, Case, SelfTimed

ROUNDS = 5
_TURN_S = 0.04  # quick calls repeat for this long in each round
_ENOUGH_S = 0.8  # an entrant that has been timed for this long sits out the remaining rounds
_SETTLE_S = 0.12  # OpenBLAS and OpenMP threads spin for a while after their last job
_BUILD_LIMIT_S = 90.0


@dataclass
class Timing:
    first_s: float = inf  # building the job, and the first call
    warm_s: float = inf  # the best later call
    peak_bytes: int = 0  # resident memory at its highest, above that before the first call
    difference: float | None = None
    note: str = ""
    stopped: bool = False
    failed: bool = False
    spent_s: float = 0.0


class Workers:
    """One process per entrant, which keeps its imports from case to case."""

    def __init__(self) -> None:
        self._running: dict[str, tuple[BaseProcess, Connection]] = {}

    def call(self, name: str, limit_s: float, function: Callable[..., Any], *arguments: Any) -> Any:
        if name not in self._running:
            ours, theirs = Pipe()
            process = get_context("spawn").Process(target=_serve, args=(theirs,))
            process.start()
            theirs.close()
            self._running[name] = process, ours
        pipe = self._running[name][1]
        pipe.send((function, arguments))
        if not pipe.poll(limit_s):
            raise TimeoutError
        result, error = pipe.recv()
        if error:
            raise RuntimeError(error)
        return result

    def stop(self, *names: str) -> None:
        for name in names or list(self._running):
            process, _ = self._running.pop(name)
            process.kill()
            process.join()


def time_case(workers: Workers, source: str, case: Case, names: list[str]) -> dict[str, Timing]:
    """`source` names the function that lists the case. `names` starts with ours, the yardstick for results."""
    timings, ours = {name: Timing() for name in names}, None
    for turn in range(1 + ROUNDS):
        for name, timing in timings.items():
            if timing.stopped or timing.failed or timing.spent_s > _ENOUGH_S:
                continue
            try:
                if turn:
                    _take_turn(workers, name, case, timing)
                    continue
                result = _start(workers, name, source, case, timing)
                ours = result if name == OURS else ours
                if name != OURS and name in case.entrants and ours is not None:
                    timing.difference = case.difference(ours, result)
            except TimeoutError:
                timing.stopped = True
                workers.stop(name)
            except (
                RuntimeError,
                EOFError,
            ) as error:  # one peer's failure stays in the table, and the rest go on
                timing.failed, timing.note = True, str(error) or "its process died"
                workers.stop(name)
    return timings


def _start(workers: Workers, name: str, source: str, case: Case, timing: Timing) -> Any:
    build_s = workers.call(name, _BUILD_LIMIT_S, _build, source, case.name, name)
    limit_s = _BUILD_LIMIT_S if name == OURS or name in case.compile_on_first_call else case.limit_s
    call_s, timing.peak_bytes, timing.note, result = workers.call(name, limit_s, _first_call)
    timing.first_s = build_s + call_s
    return result


def _take_turn(workers: Workers, name: str, case: Case, timing: Timing) -> None:
    sleep(_SETTLE_S)
    best_s, spent_s = workers.call(name, _BUILD_LIMIT_S if name == OURS else case.limit_s, _warm_calls)
    timing.warm_s, timing.spent_s = min(timing.warm_s, best_s), timing.spent_s + spent_s


# The rest runs in the entrant's process.
_job: Callable[[], Any]


def _serve(pipe: Connection) -> None:
    warnings.simplefilter("ignore")
    with suppress(EOFError):  # the parent has gone
        while True:
            function, arguments = pipe.recv()
            try:
                pipe.send((function(*arguments), ""))
            except Exception as error:
                pipe.send((None, f"{type(error).__name__}: {error}".splitlines()[0]))


@cache
def _cases(source: str) -> dict[str, Case]:
    return {case.name: case for case in resolve_name(source)()}


def _build(source: str, case_name: str, name: str) -> float:
    global _job
    case = _cases(source)[case_name]
    start = perf_counter()
    _job = (case.entrants | case.floors)[name]()
    return perf_counter() - start


def _first_call() -> tuple[float, int, str, Any]:
    gc.collect()
    Path("/proc/self/clear_refs").write_text("5")  # Linux resets the process's high-water mark
    before, start = _high_water_bytes(), perf_counter()
    result = _job()
    seconds, peak = perf_counter() - start, _high_water_bytes() - before
    return (
        (seconds, peak, result.note, result.result)
        if isinstance(result, SelfTimed)
        else (seconds, peak, "", result)
    )


def _warm_calls() -> tuple[float, float]:
    best, began = inf, perf_counter()
    while (start := perf_counter()) - began < _TURN_S:
        result = _job()
        seconds = perf_counter() - start
        best = min(best, result.seconds if isinstance(result, SelfTimed) else seconds)
        del result
    return best, perf_counter() - began


def _high_water_bytes() -> int:
    return 1024 * int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
