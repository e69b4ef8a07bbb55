"""What a run costs on a device, and how a device's scores stand beside those of simulators."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd

from qmlbench.records.trial import TrialRecord
from qmlbench.reporting import wording
from qmlbench.reporting.pages.blocks import Table
from qmlbench.reporting.pages.cells import table_of
from qmlbench.reporting.prices import load_tariffs
from qmlbench.reporting.quote import (
    COSTS,
    Footprint,
    amount_words,
    cost_table,
    has_circuits,
    series_of,
    time_words,
    uncounted,
)
from qmlbench.reporting.stored import StoredRun
from qmlbench.tasks.context import IDEAL_BACKEND

_SHOTS_IF_EXACT = 1000


def cost_remarks(run: StoredRun) -> Iterator[str]:
    """For the answer."""
    if whole := _whole_run(run.records):
        yield whole
    tariff = load_tariffs()["ibm"]
    for device, (table, assumption) in _quotes(run).items():
        tests = table[[f"test_{name}" for name in COSTS]].sum().set_axis(COSTS)
        yield (
            f"On {device}, circuits reach a depth of {table['depth'].max():,.0f} and "
            f"{wording.counted(table['two_qubit_gates'].max(), 'two-qubit gate')}. The study would take "
            f"{amount_words(table[COSTS].sum(), tariff)}. Testing one final model of each method and dataset "
            f"would take {amount_words(tests, tariff)}. {assumption}"
        )
    yield from _what_was_sent(run.records)


def device_tables(run: StoredRun) -> Iterator[Table]:
    """For the answer and for a paper. There are none without a twin or a device."""
    if len(scores := _side_by_side(run)):
        caption = (
            "Mean test scores over the same repeats, with the same shots. The ideal model was trained and "
            "tested without noise. A second was trained and tested on the device's twin, and then tested on "
            "the hardware. A device without a twin tested the ideal model."
        )
        yield Table(name="ideal-twin-hardware", caption=caption, frame=scores)
    for number, (device, (table, assumption)) in enumerate(_quotes(run).items(), 1):
        caption = (
            f"Cost on {device}: of all repeats with their tuning, and of testing the first repeat's model, "
            f"whose circuit gives the depth and gates. {assumption}"
        )
        yield Table(name=f"device-cost-{number}", caption=caption, frame=table)


def _whole_run(records: Sequence[TrialRecord]) -> str:
    """Exact circuits have no number of shots, so they are never added to those that have."""
    ran = [record for repeats in series_of(records) for record in repeats]
    sampled = [record for record in ran if record.metrics.get("shots")]
    parts = []
    if sampled:
        parts.append(f"{_total(sampled, 'circuits')} circuits with {_total(sampled, 'shots')} shots in all")
    if exact := [record for record in ran if not record.metrics.get("shots")]:
        parts.append(f"{_total(exact, 'circuits')} circuits that were exact here, and would each need shots")
    if not parts:
        return ""
    needs = f"On hardware, all the run's methods, repeats and tuning would need {', and '.join(parts)}."
    return f"{needs} {uncounted(records)}".strip()


def _total(records: Sequence[TrialRecord], name: str) -> str:
    return wording.rough(sum(float(record.metrics[name] or 0) for record in records))


def _footprint(record: TrialRecord) -> Footprint | None:
    route, testing = record.conditions.route, record.conditions.testing
    if route is None or testing is None or testing.seconds_per_shot is None:
        return None
    return Footprint(route.depth, route.two_qubit_gates, testing.seconds_per_shot)


def _quotes(run: StoredRun) -> dict[str, tuple[pd.DataFrame, str]]:
    """For each twin's device: its costs, and what they assume."""
    by_device = defaultdict(list)
    for record in filter(has_circuits, run.records):
        if record.conditions.route and _footprint(record):
            by_device[record.conditions.route.device].append(record)
    quotes, tariff = {}, load_tariffs()["ibm"]
    for device, records in by_device.items():
        is_exact = any(not record.metrics.get("shots") for record in records)
        shots = f", and {_SHOTS_IF_EXACT:,} shots for each exact circuit" if is_exact else ""
        table = cost_table(series_of(records), _footprint, tariff, _SHOTS_IF_EXACT)
        quotes[device] = table, f"This assumes {tariff.terms}{shots}."
    return quotes


def _what_was_sent(records: Sequence[TrialRecord]) -> Iterator[str]:
    by_backend = defaultdict(list)
    for record in records:
        if record.conditions.device:
            by_backend[record.backend].append(record.conditions.device)
    for backend, uses in by_backend.items():
        jobs = {job: seconds for use in uses for job, seconds in use.jobs.items()}
        sent = f"Models were tuned and trained on {uses[0].trained_on}, and their scores come from {backend}"
        if uses[0].is_billed:
            billed = time_words(sum(jobs.values()))
            yield f"{sent}, in {wording.counted(len(jobs), 'job')} and {billed} of QPU time."
        else:
            yield f"{sent}, which is a local simulation and no QPU."


def _side_by_side(run: StoredRun) -> pd.DataFrame:
    metrics = {(info.suite, info.name): info.metric for info in run.manifest.datasets}
    finished = {record.key: record for record in run.records if record.status == "ok"}
    on_devices = [record for record in finished.values() if record.conditions.device]
    rows = []
    for backend in dict.fromkeys(record.backend for record in on_devices):
        for repeats in series_of(record for record in on_devices if record.backend == backend):
            first, use = repeats[0], repeats[0].conditions.device
            assert use is not None
            metric = metrics[first.suite, first.dataset] or ""
            columns = {"ideal": IDEAL_BACKEND, "twin": use.trained_on, "hardware": backend}
            if use.trained_on == IDEAL_BACKEND:
                del columns["twin"]
            scores = pd.DataFrame(
                {name: _score(finished, record, place, metric) for name, place in columns.items()}
                for record in repeats
            ).dropna()
            rows.append(
                {"dataset": first.dataset, "method": first.method, "setting": first.setting}
                | {"device": backend, "metric": wording.title(metric), "repeats": len(scores)}
                | scores.mean().to_dict()
            )
    names = ("dataset", "method", "setting", "device", "metric", "repeats", "ideal", "twin", "hardware")
    return table_of(rows, names)


def _score(finished: dict[str, TrialRecord], record: TrialRecord, backend: str, metric: str) -> Any:
    """That of the same trial on another backend."""
    other = finished.get(record.model_copy(update={"backend": backend}).key)
    return other.metrics.get(metric) if other else None
