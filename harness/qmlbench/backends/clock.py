"""A clock that tells work from Numba's compiling, whoever's code is compiled and on whichever thread."""

import threading
from functools import cache
from time import perf_counter
from typing import Any, NamedTuple


class Moment(NamedTuple):
    """Two clocks, in seconds: the usual one, and one that runs only while Numba compiles."""

    wall: float
    compiling: float

    def work_since(self, earlier: "Moment") -> float:
        return (self.wall - earlier.wall) - (self.compiling - earlier.compiling)


class _CompilerWatch:
    """Numba holds one lock while it compiles or loads from its cache, and takes it again for each callee."""

    def __init__(self) -> None:
        self._guard = threading.Lock()
        self._holders = 0
        # The seconds of finished stretches, and when the present one began. One value, so that
        # another thread can read both without a lock.
        self._timing: tuple[float, float | None] = (0.0, None)

    def now(self) -> Moment:
        banked, since = self._timing
        wall = perf_counter()
        return Moment(wall, banked if since is None else banked + wall - since)

    def count_holders(self, change: int) -> None:
        with self._guard:
            self._holders = max(0, self._holders + change)  # the watch may have begun while one held it
            wall, compiling = self.now()
            self._timing = (compiling, wall if self._holders else None)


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
