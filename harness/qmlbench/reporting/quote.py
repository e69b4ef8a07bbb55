"""`qmlbench quote`: what a stored run would cost on a device. It executes none of the user's code."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from importlib.util import find_spec
from math import nan
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from qmlbench.backends.hardware.pace import qpu_seconds, shot_seconds, usual_delay
from qmlbench.circuits.circuit import Circuit
from qmlbench.circuits.storage import CIRCUIT_KEY, circuit_from_arrays
from qmlbench.errors import InputError, UnavailableError
from qmlbench.records.trial import TESTED_CIRCUIT, TrialRecord
from qmlbench.reporting import wording
from qmlbench.reporting.prices import Tariff, load_tariffs
from qmlbench.reporting.stored import StoredRun

COSTS = ["circuits", "shots", "qpu_s", "price"]
_SIDES = ("quantum", "control")


class Footprint(NamedTuple):
    """A circuit once it is routed for a device."""

    depth: int
    two_qubit_gates: int
    seconds_per_shot: float


class Quote(NamedTuple):
    table: pd.DataFrame
    notes: list[str]


def quote(run: StoredRun, device: str, shots: int | None = None, prices: Path | None = None) -> Quote:
    """`device` has a calibration, or else a table of prices. `shots` are for the trials that were exact."""
    series = series_of(run.records)
    if not series:
        raise InputError("No trial of this run has counted circuits, so there is nothing to quote.")
    _check_shots(shots, has_exact=any(not record.metrics.get("shots") for each in series for record in each))
    tariffs, name = load_tariffs(prices), device.removeprefix("twin:").removeprefix("ibm:")
    calibration = _calibration(name, tariffs)
    name = calibration.name if calibration else name.lower()
    tariff = tariffs.get(name) or tariffs.get(f"ibm_{name}") or tariffs["ibm"]
    if calibration is None and tariff.per_minute is not None:
        raise InputError(f"A price for each minute needs a device's calibration, and {name!r} has none.")
    notes: list[str] = []

    def footprint_of(record: TrialRecord) -> Footprint | None:
        if calibration is None:
            return None
        testing = record.conditions.testing
        stored = run.arrays(record.id).get(TESTED_CIRCUIT)
        if testing is None or stored is None:
            notes.append("A method with no depth stored no circuit, so its time is that of a short one.")
            return None
        try:
            circuit = circuit_from_arrays({CIRCUIT_KEY: stored}).circuit
            return _routed(circuit, testing.is_overlap, calibration)
        except UnavailableError as error:
            notes.append(f"{record.method} on {record.dataset} cannot run there. {error}")
            return None

    pace = shot_seconds(usual_delay(name)) if calibration else nan
    table = cost_table(series, footprint_of, tariff, shots or 0, pace)
    total = table[COSTS].sum(min_count=1)
    summary = f"The whole study on {name}: {amount_words(total, tariff)}, at {tariff.terms}."
    if calibration is None:
        notes.append(f"There is no calibration of {name}, so depth, gates and time are unknown.")
    else:
        notes.append("Times assume full jobs. Training on a device would add about 2 s for each step.")
    if missing := uncounted(run.records):
        notes.append(missing)
    return Quote(table, [summary, *dict.fromkeys(notes)])


def has_circuits(record: TrialRecord) -> bool:
    """Checks of backends, and the simulations that stand beside a device, are no part of a study's cost."""
    return record.status == "ok" and record.role in _SIDES and bool(record.metrics.get("circuits"))


def series_of(records: Iterable[TrialRecord]) -> list[list[TrialRecord]]:
    """The repeats of each method, in order. One that ran on several backends counts once."""
    series: dict[Any, list[TrialRecord]] = defaultdict(list)
    for record in sorted(filter(has_circuits, records), key=lambda record: record.position):
        repeats = series[_study(record)]
        if not repeats or repeats[0].backend == record.backend:
            repeats.append(record)
    return list(series.values())


def _study(record: TrialRecord) -> tuple[str, ...]:
    return record.suite, record.stage, record.dataset, record.method, _setting(record)


def _setting(record: TrialRecord) -> str:
    """A sweep over devices runs one study on several backends, and hardware would run it once."""
    params = {name: value for name, value in record.params.items() if name != "device"}
    return record.model_copy(update={"params": params}).setting


def cost_table(
    series: Sequence[Sequence[TrialRecord]],
    footprint_of: Callable[[TrialRecord], Footprint | None],
    tariff: Tariff,
    shots_if_exact: int,
    usual_pace: float = nan,
) -> pd.DataFrame:
    """The costs of all repeats with their tuning and, as `test_...`, of testing the first repeat's model."""

    def costs(work: Sequence[tuple[Any, Any]], pace: float) -> tuple[int, int, float, float]:
        circuits = sum(count for count, _ in work)
        shots = sum(taken or count * shots_if_exact for count, taken in work)
        seconds = qpu_seconds(shots, pace)
        return circuits, shots, round(seconds, 2), round(tariff.price(circuits, shots, seconds), 2)

    rows = []
    for repeats in series:
        first = repeats[0]
        routed, testing = footprint_of(first), first.conditions.device or first.conditions.testing
        pace = routed.seconds_per_shot if routed else usual_pace
        whole = costs([(each.metrics["circuits"], each.metrics.get("shots")) for each in repeats], pace)
        test = costs([(testing.circuits, testing.shots)], pace) if testing else (nan,) * len(COSTS)
        rows.append(
            {name: getattr(first, name) for name in ("suite", "stage", "dataset", "method")}
            | {"setting": _setting(first), "repeats": len(repeats)}
            | {name: getattr(routed, name, nan) for name in ("depth", "two_qubit_gates")}
            | dict(zip(COSTS, whole, strict=True))
            | {f"test_{name}": cost for name, cost in zip(COSTS, test, strict=True)}
        )
    table = pd.DataFrame(rows)
    return table.drop(columns=[name for name in ("suite", "stage", "setting") if table[name].nunique() == 1])


def amount_words(costs: Any, tariff: Tariff) -> str:
    """From a mapping with circuits, shots, qpu_s and price."""
    parts = [f"{wording.rough(costs[name])} {name}" for name in ("circuits", "shots")]
    if pd.notna(costs["qpu_s"]):
        parts.append(f"{time_words(costs['qpu_s'])} of QPU time")
    return wording.listed([*parts, tariff.money(costs["price"])])


def time_words(seconds: float) -> str:
    for size, unit in ((86_400, "days"), (3600, "hours"), (60, "minutes")):
        if seconds >= 2 * size:
            return f"{wording.number(seconds / size, 2)} {unit}"
    return f"{wording.number(seconds, 2)} s"


def uncounted(records: Sequence[TrialRecord]) -> str:
    """Empty if a total leaves nothing out. A result on any one backend is enough."""
    sides = [record for record in records if record.role in _SIDES]
    known = {(_study(each), each.seed) for each in sides if each.metrics.get("circuits") is not None}
    count = len({(_study(each), each.seed) for each in sides} - known)
    trials = wording.counted(count, "trial")
    return f"This leaves out {trials} with no result or with uncounted circuits." if count else ""


def _routed(circuit: Circuit, is_overlap: bool, calibration: Any) -> Footprint:
    from qmlbench.backends.twin.routing import route

    routed = route(circuit, calibration)
    routed = routed.there_and_back if is_overlap else routed
    pace = shot_seconds(usual_delay(calibration.name), routed.seconds)
    return Footprint(routed.depth, routed.two_qubit_gates, pace)


def _check_shots(shots: int | None, *, has_exact: bool) -> None:
    if shots is None:
        if has_exact:
            raise InputError(
                "This run has exact values, which no device gives. Say how many shots each such circuit "
                "would get, as with --shots 1000."
            )
    elif shots < 1:
        raise InputError(f"--shots must be at least 1, not {shots}.")
    elif not has_exact:
        raise InputError("--shots is for exact trials, and this run's had shots of their own. Leave it out.")


def _calibration(name: str, tariffs: dict[str, Tariff]) -> Any:
    """None for a device of which only prices are known."""
    try:
        if find_spec("qiskit_ibm_runtime") is None:
            raise UnavailableError(f'{name!r} needs IBM\'s runtime. In the checkout: pip install ".[ibm]"')
        from qmlbench.backends.twin.calibration import find_calibration

        return find_calibration(name)
    except InputError as error:
        priced = sorted(tariffs.keys() - {"ibm"})
        if name.lower() in priced:
            return None
        raise InputError(f"{error} These have prices alone: {', '.join(priced)}.") from None
