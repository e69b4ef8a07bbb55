"""What a workload module gives the peer benchmark: `cases() -> list[Case]`.

`cases()` must be quick and import no peer. Each entrant runs in a process of its own, where the cases are
built again, so nothing here needs to pickle except what a call returns.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

OURS = "qmlbench"

# Imports what it needs and builds the job, then returns the call to time.
Entrant = Callable[[], Callable[[], Any]]


@dataclass(frozen=True)
class SelfTimed:
    """Returned by a call that is judged on other seconds than its own wall time, such as time to target."""

    seconds: float
    result: Any
    note: str = ""


def largest_difference(ours: Any, theirs: Any) -> float:
    return float(np.max(np.abs(np.asarray(ours) - np.asarray(theirs))))


@dataclass(frozen=True, kw_only=True)
class Case:
    """One job, done by us (`entrants[OURS]`) and by each peer. Results must agree within `tolerance`."""

    name: str
    entrants: dict[str, Entrant]
    target: float  # the speed-up over the fastest peer that we aim for
    tolerance: float = 1e-9
    difference: Callable[[Any, Any], float] = largest_difference  # (our result, a peer's result)
    single_precision: frozenset[str] = frozenset()  # peers that offer nothing else: checked to 1e-4
    floors: dict[str, Entrant] = field(default_factory=dict)  # part of the job alone: timed, not checked
    limit_s: float = 5.0  # a peer is stopped when one call takes longer, and reported as slower
    compile_on_first_call: frozenset[str] = frozenset({"JAX"})  # peers whose first call may pass the limit
