"""Times each entrant in a process of its own, taking turns so that all meet the same machine."""

import gc
import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from itertools import product
from math import inf
from multiprocessing import Pipe, get_context
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from pathlib import Path
from pkgutil import resolve_name
from time import perf_counter, sleep
from typing import Any

from bench.peers.workload import OURS, Case, SelfTimed

ROUNDS = 3
_TURN_S = 0.04  # quick calls repeat for this long in each round
_ENOUGH_S = 0.8  # an entrant that has been timed for this long sits out the remaining rounds
_SETTLE_S = 0.12  # OpenBLAS and OpenMP threads spin for a while after their last job
_HANG_S = 180.0


@dataclass
class Timing:
    first_s: float = inf  # building the job, and the first call
    warm_s: float = inf  # the best later call
    peak_bytes: int = 0  # resident memory at its highest, above that before the first call
    difference: float | None = None
    note: str = ""
    stopped: bool = False
    unknown: bool = False  # stopped while it may still have been compiling, so it need not be slow when warm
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


class Workload:
    """Times the cases that the function named by `source` lists."""

    def __init__(self, workers: Workers, source: str, patience_s: float) -> None:
        self._workers, self._source, self._patience_s = workers, source, patience_s
        self._given_up: set[str] = set()  # later cases are larger, and would take longer still to compile

    def time(self, case: Case, names: list[str]) -> dict[str, Timing]:
        """`names` starts with ours, whose result the others must match."""
        timings, ours = {name: Timing(unknown=name in self._given_up) for name in names}, None
        for turn, (name, timing) in product(range(1 + ROUNDS), timings.items()):
            if timing.stopped or timing.unknown or timing.failed or timing.spent_s > _ENOUGH_S:
                continue
            try:
                if turn:
                    self._take_turn(name, case, timing)
                elif name == OURS:
                    ours = self._start(name, case, timing)
                else:
                    theirs = self._start(name, case, timing)
                    if name in case.entrants and ours is not None:
                        timing.difference = case.difference(ours, theirs)
            except TimeoutError:
                timing.unknown = not turn and name in case.compile_on_first_call
                timing.stopped = not timing.unknown
                self._given_up.update([name] * timing.unknown)
                self._workers.stop(name)
            except (RuntimeError, EOFError) as error:  # it stays in the table, and the rest go on
                timing.failed, timing.note = True, str(error) or "its process died"
                self._workers.stop(name)
        return timings

    def _start(self, name: str, case: Case, timing: Timing) -> Any:
        try:
            build_s = self._workers.call(name, _HANG_S, _build, self._source, case.name, name)
        except TimeoutError:
            raise RuntimeError(f"not ready to start after {_HANG_S:g} s") from None
        limit_s = self._patience_s if name in case.compile_on_first_call else _limit(name, case)
        call_s, timing.peak_bytes, timing.note, result = self._workers.call(name, limit_s, _first_call)
        timing.first_s = build_s + call_s
        return result

    def _take_turn(self, name: str, case: Case, timing: Timing) -> None:
        sleep(_SETTLE_S)
        best_s, spent_s = self._workers.call(name, _limit(name, case), _warm_calls)
        timing.warm_s, timing.spent_s = min(timing.warm_s, best_s), timing.spent_s + spent_s


def _limit(name: str, case: Case) -> float:
    return case.limit_s if name != OURS else max(case.limit_s, _HANG_S)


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
