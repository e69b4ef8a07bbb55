"""A comparison for a terminal, a pull request, a program or a CI server."""

import json
import math
import shutil
import textwrap
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import asdict
from typing import Any
from xml.etree import ElementTree

from qmlbench.errors import unknown_name
from qmlbench.records.base import Scalar
from qmlbench.reporting.drift.findings import Alert, Findings, Place
from qmlbench.reporting.drift.summary import summarise
from qmlbench.reporting.formats import markdown_text, one_line

_MOST_ROWS = 40
_MAIN_CHANGES = 3
_ALERT_COLUMNS = ["quantity", "base", "new", "tolerance"]


def render(comparison: Findings, format: str = "table") -> str:
    """`table` and `markdown` show the worst of each sort of alert; `json` and `junit` hold them all."""
    if format not in _WRITERS:
        raise unknown_name("format", format, _WRITERS)
    return _WRITERS[format](comparison)


def _headline(comparison: Findings) -> str:
    count = len(comparison.alerts)
    finding = {0: "No drift", 1: "Drift: 1 alert"}.get(count, f"Drift: {count:,} alerts")
    trials = sum(comparison.compared.values())
    return f"{finding} in {trials:,} trials, from {comparison.base} to {comparison.new}"


def _main_changes(comparison: Findings) -> list[str]:
    return [change.text for change in summarise(comparison.alerts)[:_MAIN_CHANGES]]


def _values(base: Scalar, new: Scalar) -> list[str]:
    """With just enough digits to show how they differ."""
    digits = 4
    if isinstance(base, float) and isinstance(new, float) and 0 < abs(new - base) < abs(base) < math.inf:
        digits = max(digits, min(17, 2 + math.ceil(math.log10(abs(base) / abs(new - base)))))
    return [f"{value:.{digits}g}" if isinstance(value, float) else str(value) for value in (base, new)]


def alert_cells(alert: Alert) -> list[str]:
    if alert.p_value is not None:
        tolerance = f"p = {alert.p_value:.1g} < {alert.tolerance:.1g}"
    elif alert.tolerance is None:
        tolerance = "equal"
    else:
        tolerance = f"{alert.tolerance:.2g} times" if alert.kind == "timing" else f"{alert.tolerance:.2g}"
    return [alert.quantity, *_values(alert.base, alert.new), tolerance]


def _excess(alert: Alert) -> float:
    if alert.p_value is not None:
        return -alert.p_value
    if isinstance(alert.base, int | float) and isinstance(alert.new, int | float):
        return abs(alert.new - alert.base) / (alert.tolerance or 1)
    return 0.0


def worst_alerts(alerts: list[Alert]) -> Iterator[tuple[Alert, str]]:
    """The worst alert on each quantity of each stage, with a remark on it and the others."""
    groups: dict[object, list[Alert]] = defaultdict(list)
    for alert in alerts:
        groups[alert.kind, alert.place.suite, alert.place.stage or alert.trial, alert.quantity].append(alert)
    for group in groups.values():
        worst = max(group, key=_excess)
        methods = list(dict.fromkeys(f"{a.place.method} on {a.place.backend}" for a in group))
        remarks = [worst.detail] if worst.detail else []
        if len(group) > 1:
            listed = methods if len(methods) <= 3 else [*methods[:3], "..."]
            remarks.append(f"{len(group) - 1:,} more like it ({', '.join(listed)})")
        yield worst, "; ".join(remarks)


def _listed_alerts(comparison: Findings) -> tuple[list[tuple[Alert, str]], list[str]]:
    """Those that fit, and a note of any others."""
    rows = list(worst_alerts(comparison.alerts))
    note = f"Further quantities that moved: {len(rows) - _MOST_ROWS}. --format json lists every alert."
    return rows[:_MOST_ROWS], [note] if len(rows) > _MOST_ROWS else []


def _time_rows(comparison: Findings) -> list[list[str]]:
    """Each backend's, and those of the methods that moved."""
    rows = [["time of", "quantity", "base (s)", "new (s)", "new / base (95%)"]]
    for item in [item for item in comparison.timings if item.moved or not item.place.stage][:_MOST_ROWS]:
        interval = f"{item.low:.2f} to {item.high:.2f}" if item.high < 1e3 else "too few trials"
        direction = ", slower" if item.ratio > 1 else ", faster"
        ratio = f"{item.ratio:.2f} ({interval}){direction if item.moved else ''}"
        rows.append([item.place.label, item.quantity, f"{item.base:.3g}", f"{item.new:.3g}", ratio])
    return rows if len(rows) > 1 else []


def _changes(comparison: Findings) -> list[str]:
    return comparison.changes or ["nothing in the packages, your modules, the commit or the machine"]


def _aligned(rows: list[list[str]]) -> list[str]:
    cells = [[one_line(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]


def _table(comparison: Findings) -> str:
    """Trials' names are long, so each goes under its row, where a narrow terminal can wrap it."""
    width = min(shutil.get_terminal_size((110, 24)).columns, 110)

    def wrapped(text: str, indent: str) -> str:
        indents: dict[str, Any] = {"initial_indent": indent, "subsequent_indent": indent}
        return textwrap.fill(one_line(text), width, break_on_hyphens=False, break_long_words=False, **indents)

    worst, unlisted = _listed_alerts(comparison)
    header, *rows = _aligned([_ALERT_COLUMNS, *(alert_cells(alert) for alert, _ in worst)])
    alerts = [header] if rows else []
    for row, (alert, remark) in zip(rows, worst, strict=True):
        alerts += [row, *(wrapped(text, "    ") for text in (alert.trial, remark) if text)]
    parts = [
        [one_line(_headline(comparison)), *(wrapped(text, "  ") for text in _main_changes(comparison))],
        ["What differs", *(wrapped(change, "  ") for change in _changes(comparison))],
        alerts,
        _aligned(_time_rows(comparison)),
        [wrapped(note, "") for note in (*unlisted, *comparison.notes)],
    ]
    return "\n\n".join("\n".join(lines) for lines in parts if lines)


def _markdown(comparison: Findings) -> str:
    def table(rows: list[list[str]]) -> list[str]:
        lines = [f"| {' | '.join(map(markdown_text, row))} |" for row in rows]
        return [lines[0], "|" + "---|" * len(rows[0]), *lines[1:]] if len(rows) > 1 else []

    worst, unlisted = _listed_alerts(comparison)
    parts = [
        [f"### {markdown_text(_headline(comparison))}"],
        [f"- {markdown_text(text)}" for text in _main_changes(comparison)],
        ["What differs:", "", *(f"- {markdown_text(change)}" for change in _changes(comparison))],
        table(
            [
                ["trial", *_ALERT_COLUMNS, "remark"],
                *([a.trial, *alert_cells(a), remark] for a, remark in worst),
            ]
        ),
        table(_time_rows(comparison)),
        *([markdown_text(note)] for note in (*unlisted, *comparison.notes)),
    ]
    return "\n\n".join("\n".join(lines) for lines in parts if lines)


def _json(comparison: Findings) -> str:
    def entry(item: Any) -> dict[str, Any]:
        fields = asdict(item)
        fields = fields.pop("place")._asdict() | fields
        # JSON has no NaN or infinity.
        return {k: str(v) if isinstance(v, float) and not math.isfinite(v) else v for k, v in fields.items()}

    content = {
        "drift": bool(comparison.alerts),
        "base": comparison.base,
        "new": comparison.new,
        "trials": sum(comparison.compared.values()),
        "changes": comparison.changes,
        "alerts": [entry(alert) for alert in comparison.alerts],
        "timings": [entry(timing) for timing in comparison.timings],
        "notes": comparison.notes,
    }
    return json.dumps(content, indent=1)


def _junit(comparison: Findings) -> str:
    """A test case for each method of each stage."""
    cases: dict[Place, list[Alert]] = {place: [] for place in comparison.compared}
    for alert in comparison.alerts:
        cases.setdefault(alert.place, []).append(alert)
    counts = {"tests": str(len(cases)), "failures": str(sum(map(bool, cases.values()))), "errors": "0"}
    root = ElementTree.Element("testsuites", counts)
    suite = ElementTree.SubElement(root, "testsuite", counts, name="qmlbench drift")
    for place, alerts in cases.items():
        names = {"classname": one_line(f"drift.{place.suite or 'run'}"), "name": one_line(place.label)}
        case = ElementTree.SubElement(suite, "testcase", names)
        if alerts:
            lines = list(alert_sentences(alerts))
            failure = ElementTree.SubElement(case, "failure", message=lines[0], type=alerts[0].kind)
            failure.text = "\n".join([*map(one_line, comparison.changes), *lines])
    summary = [_headline(comparison), *comparison.changes, *comparison.notes]
    ElementTree.SubElement(suite, "system-out").text = "\n".join(map(one_line, summary))
    ElementTree.indent(root)
    return ElementTree.tostring(root, encoding="us-ascii", xml_declaration=True).decode()


def alert_sentences(alerts: list[Alert]) -> Iterator[str]:
    for alert in alerts:
        quantity, base, new, tolerance = alert_cells(alert)
        detail = f"; {alert.detail}" if alert.detail else ""
        yield one_line(f"{alert.trial}: {quantity} was {base}, now {new} (tolerance: {tolerance}{detail})")


_WRITERS: dict[str, Callable[[Findings], str]] = {
    "table": _table,
    "markdown": _markdown,
    "json": _json,
    "junit": _junit,
}
