"""Counting and budgets, for every backend and method."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from qmlbench.backends.clock import Moment, now, watch_numba
from qmlbench.circuits.circuit import Circuit
from qmlbench.errors import OverBudgetError
from qmlbench.records.trial import DeviceRoute

_open_ledgers: ContextVar[tuple["Ledger", ...]] = ContextVar("ledgers", default=())


class CircuitUse(NamedTuple):
    """A circuit, and where it runs."""

    circuit: Circuit
    backend: str
    noise: Any  # a `Noise`
    route: DeviceRoute | None = None  # on a device or its twin
    is_overlap: bool = False  # hardware would follow the circuit with its inverse


@dataclass(kw_only=True)
class Ledger:
    """Totals of the work done inside `with ledger.recording():` blocks. Ledgers nest, and all are charged.

    `circuits` and `shots` are what hardware would need. `simulations` are the circuits that a simulator ran,
    fewer when it takes a shortcut such as state overlaps. `seconds` leaves out `compile_seconds`, which
    holds all of Numba's compiling and loading in this process, and what `unrecorded` is told is compiling.
    `cpu_seconds` covers the same stretches as `seconds`, summed over all threads of this process.
    `discarded_weight` is the largest share of any state that a truncating backend cut off, if one ran.
    """

    limits: dict[str, float] = field(default_factory=dict)  # on circuits, shots, candidates and seconds
    circuits: int = 0
    shots: int = 0
    simulations: int = 0
    candidates: int = 0
    compile_seconds: float = 0.0
    discarded_weight: float | None = None
    # What really reached the circuits: the latest one for each backend and noise, and their numbers of shots.
    uses: dict[tuple[str, Any], CircuitUse] = field(default_factory=dict)
    shots_per_circuit: set[int] = field(default_factory=set)
    _banked: float = 0.0
    _banked_cpu: float = 0.0
    _since: Moment | None = None

    @property
    def seconds(self) -> float:
        since = self._since  # read once, because a watchdog asks from another thread
        return self._banked + (0.0 if since is None else now().work_since(since))

    @property
    def cpu_seconds(self) -> float:
        since = self._since
        return self._banked_cpu + (0.0 if since is None else now().cpu_work_since(since))

    @contextmanager
    def recording(self) -> Iterator["Ledger"]:
        watch_numba()
        token = _open_ledgers.set((*_open_ledgers.get(), self))
        self._since = start = now()
        try:
            yield self
        finally:
            self._stop_clocks()
            self.compile_seconds += now().compiling - start.compiling
            _open_ledgers.reset(token)
        self._require("seconds", self.seconds)

    def _stop_clocks(self) -> None:
        self._banked, self._banked_cpu, self._since = self.seconds, self.cpu_seconds, None

    def _require(self, name: str, total: float) -> None:
        if total > self.limits.get(name, float("inf")):
            raise OverBudgetError(
                f"needs {total:.6g} {name} or more, and the budget is {self.limits[name]:g}"
            )


def charge(
    *,
    circuits: int = 0,
    shots: int = 0,
    simulations: int = 0,
    candidates: int = 0,
    use: CircuitUse | None = None,
    shots_per_circuit: int | None = None,
) -> None:
    """Charge for work about to be done, or refuse it. With no arguments, only check the time."""
    ledgers = _open_ledgers.get()
    for ledger in ledgers:
        if use is not None:
            ledger.uses[use.backend, use.noise] = use
        if shots_per_circuit is not None:
            ledger.shots_per_circuit.add(int(shots_per_circuit))
        ledger._require("circuits", ledger.circuits + circuits)
        ledger._require("shots", ledger.shots + shots)
        ledger._require("candidates", ledger.candidates + candidates)
        ledger._require("seconds", ledger.seconds)
    for ledger in ledgers:
        ledger.circuits += int(circuits)
        ledger.shots += int(shots)
        ledger.simulations += int(simulations)
        ledger.candidates += int(candidates)


def record_truncation(discarded_weight: float) -> None:
    for ledger in _open_ledgers.get():
        ledger.discarded_weight = max(discarded_weight, ledger.discarded_weight or 0.0)


@contextmanager
def unrecorded(*, compiling: bool = False) -> Iterator[None]:
    """Stop every open ledger's clock and counts, to score, or to compile and warm up."""
    ledgers = _open_ledgers.get()
    token = _open_ledgers.set(())
    start = now()
    for ledger in ledgers:  # stopped now, not corrected later, because a watchdog reads the clock
        ledger._stop_clocks()
    try:
        yield
    finally:
        _open_ledgers.reset(token)
        end = now()
        for ledger in ledgers:
            ledger._since = end
            ledger.compile_seconds += end.work_since(start) if compiling else 0.0
