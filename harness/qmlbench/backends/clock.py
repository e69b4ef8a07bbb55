"""A clock that tells work from Numba's compiling, whoever's code is compiled and on whichever thread."""

import threading
from functools import cache
from time import perf_counter, process_time
from typing import Any, NamedTuple


class Moment(NamedTuple):
    """Wall time, the CPU time of all threads, and how much of each Numba spent compiling, in seconds."""

    wall: float
    cpu: float
    compiling: float = 0.0
    compiling_cpu: float = 0.0

    def work_since(self, earlier: "Moment") -> float:
        return (self.wall - earlier.wall) - (self.compiling - earlier.compiling)

    def cpu_work_since(self, earlier: "Moment") -> float:
        return (self.cpu - earlier.cpu) - (self.compiling_cpu - earlier.compiling_cpu)


class _CompilerWatch:
    """Numba holds one lock while it compiles or loads from its cache, and takes it again for each callee."""

    def __init__(self) -> None:
        self._guard = threading.Lock()
        self._holders = 0
        # The latest change of holders, and whether any was left. One value, so that
        # another thread can read both without a lock.
        self._latest = (Moment(0.0, 0.0), False)

    def now(self) -> Moment:
        then, is_compiling = self._latest
        wall, cpu = perf_counter(), process_time()
        if is_compiling:
            return Moment(wall, cpu, then.compiling + wall - then.wall, then.compiling_cpu + cpu - then.cpu)
        return Moment(wall, cpu, then.compiling, then.compiling_cpu)

    def count_holders(self, change: int) -> None:
        with self._guard:
            self._holders = max(0, self._holders + change)  # the watch may have begun while one held it
            self._latest = (self.now(), self._holders > 0)


_watch = _CompilerWatch()
now = _watch.now


@cache
def watch_numba() -> None:
    """Start the clock of compiling. It loads Numba, so it is left until something is timed."""
    from numba.core import event

    class Listener(event.Listener):
        def on_start(self, _event: Any) -> None:
            _watch.count_holders(+1)

        def on_end(self, _event: Any) -> None:
            _watch.count_holders(-1)

    event.register("numba:compiler_lock", Listener())
