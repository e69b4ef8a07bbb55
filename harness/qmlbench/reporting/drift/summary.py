"""Many alerts in a few sentences: which quantity moved, which way, how far, and in how many trials."""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from qmlbench.reporting.drift.findings import Alert
from qmlbench.reporting.wording import counted, listed, title
from qmlbench.tasks.metrics import METRICS

_SCORES = [*METRICS, "ari", "nmi"]


class Change(NamedTuple):
    """Sorts with scores and failures first, then other numbers, and times last."""

    rank: tuple[int, ...]
    text: str  # a sentence without its capital and its full stop


def summarise(alerts: Sequence[Alert]) -> list[Change]:
    """One for each quantity and direction in each suite, with the most important first."""
    # A backend's time already speaks for those of its methods that moved the same way.
    timed = {(alert.place, _verb(alert)) for alert in alerts if alert.kind == "timing"}
    groups: dict[object, list[Alert]] = defaultdict(list)
    for alert in alerts:
        place = alert.place
        if alert.kind != "timing":
            groups[alert.kind, place.suite, _subject(alert), _verb(alert)].append(alert)
        elif not place.method or (place._replace(stage="", method=""), _verb(alert)) not in timed:
            groups[place].append(alert)
    return sorted(Change(_rank(group), _sentence(group)) for group in groups.values())


def _rank(group: Sequence[Alert]) -> tuple[int, ...]:
    first = group[0]
    place_among_scores = [*_SCORES, first.quantity].index(first.quantity)
    is_other_number = first.kind in ("exact", "sampled") and first.quantity not in _SCORES
    return first.kind == "timing", is_other_number, -sum(alert.trials for alert in group), place_among_scores


def _subject(alert: Alert) -> str:
    if alert.kind == "check":
        return f"the error of {alert.quantity}"
    name = "wall time" if alert.quantity == "wall_s" else title(alert.quantity)
    return f"the spread of {name}" if alert.kind == "sampled" and alert.detail.startswith("spread") else name


def _verb(alert: Alert) -> str:
    was, now = alert.base, alert.new
    if not (isinstance(was, int | float) and isinstance(now, int | float)):
        return "changed"
    if isinstance(was, bool) or not math.isfinite(now - was):
        return "changed"
    if alert.kind == "exact" and alert.detail:  # one entry or one sum of an array, which has no direction
        return "moved"
    return "rose" if now > was else "fell"


def _sentence(group: Sequence[Alert]) -> str:
    first = group[0]
    if first.kind in ("run", "suite"):
        return first.detail
    if first.kind == "dataset":
        return f"the rows of {listed(alert.trial for alert in group)} changed"
    trials = counted(sum(alert.trials for alert in group), "trial")
    if first.kind == "timing":
        return f"{first.place.label} took {first.detail} in {_subject(first)}, over {trials}"
    backends = listed(dict.fromkeys(alert.place.backend for alert in group), 3)
    return f"{_subject(first)} {_movement(group)} in {trials} of {first.place.suite} on {backends}"


def _movement(group: Sequence[Alert]) -> str:
    first, verb = group[0], _verb(group[0])
    if first.kind == "nan":
        return "became NaN"
    if first.kind == "vanished":
        return "became absent"
    if verb == "changed":
        is_one_change = len({(alert.base, alert.new) for alert in group}) == 1
        return f"changed from {first.base} to {first.new}" if is_one_change else "changed"
    sizes = np.abs(np.diff(np.array([[alert.base, alert.new] for alert in group], dtype=float))).ravel()
    if verb == "moved":
        return f"moved by up to {sizes.max():.2g}"
    mean = np.average(sizes, weights=[alert.trials for alert in group])
    is_one_size = first.kind != "sampled" and len({f"{size:.2g}" for size in sizes}) == 1
    return f"{verb} by {mean:.2g}" if is_one_size else f"{verb} by {mean:.2g} on average"
