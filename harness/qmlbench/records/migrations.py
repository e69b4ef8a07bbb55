"""Bring what an earlier release stored up to today's format. This happens in memory, on reading.

A step edits parsed JSON in place, and is listed under the format that it starts from. Steps use plain
dictionaries, not today's classes, so that they keep their meaning when those classes change. A new field
with a default needs no step.
"""

import re
from collections.abc import Callable
from typing import Any, TypeAlias

from qmlbench.records.run import FORMAT_VERSION

Json: TypeAlias = dict[str, Any]


def _remember_format_1(manifest: Json) -> None:
    manifest["stored_version"] = 1


def _name_the_kind_of_control(record: Json, suite: Json) -> None:
    if record.get("control"):
        is_clustering = suite["task"] == "clustering"
        record["control_kind"] = (
            "with k-means on the same components" if is_clustering else "without entanglement"
        )


def _mark_our_own_checks(manifest: Json) -> None:
    """Format 1 could not tell a published value from one of ours. These are the bundled suites' own."""
    for suite in manifest["suites"].values():
        for expected in suite["expected"]:
            source = expected["source"]
            if source == "The exact projection":
                expected["kind"] = "self-check"
            elif source.startswith(("Recomputed for", "The optimum of")) or "CUDA-Q, recomputed" in source:
                expected["kind"] = "recomputed"


def _name_the_judged_metric(manifest: Json) -> None:
    """Format 1 named it only in its suite's first rule, as does a later baseline of such a run."""
    for info in manifest["datasets"]:
        suite = manifest["suites"][info["suite"]]
        if suite["task"] != "clustering" and not info.get("metric"):
            info["metric"] = next((rule["metric"] for rule in suite["verdicts"]), "accuracy")


def _remember_format_2(manifest: Json) -> None:
    manifest.setdefault("stored_version", 2)


def _mark_the_users_methods(record: Json, suite: Json) -> None:
    """A user's method is an estimator, or a table in `methods` whose circuit is more than a built-in name."""
    names = [estimator["name"] for estimator in suite.get("estimators", ())]
    for entry in suite.get("methods") or ():
        circuit = isinstance(entry, dict) and (entry.get("feature_map") or entry.get("model"))
        if circuit and (":" in circuit or ";" in circuit):
            names += [entry["name"] + suffix for suffix in ("", "-krr", "-svm")]
    record["is_own"] = record["method"] in names


def _note_the_device(record: Json, suite: Json) -> None:
    """The suite's shots and noise reached every built-in circuit, and never a user's estimator."""
    metrics = record.get("metrics", {})
    if record["backend"] in ("classical", "own") or not metrics.get("circuits"):
        return
    point = record.get("params", {})
    noise = {kind: point.get(kind, rate) for kind, rate in suite["noise"].items()}
    shots = point.get("shots_per_circuit", suite["shots"])
    record["conditions"] = {
        "backends": [record["backend"]],
        "shots": [shots] if shots and metrics.get("shots") else [],
        "noise": {kind: rate for kind, rate in noise.items() if rate},
    }


def _list_what_was_searched(record: Json, suite: Json) -> None:
    """Format 2 wrote it as a metric, such as "bandwidth 0.1 3.0; kernel rbf poly"."""
    if text := record.get("metrics", {}).get("searched"):
        parts = (part.split(" ") for part in text.split("; "))
        searched = {name: list(map(_number_or_text, words)) for name, *words in parts}
        record.setdefault("conditions", {})["searched"] = searched


def _number_or_text(word: str) -> float | str:
    return float(word) if re.fullmatch(r"-?\d+(\.\d+)?(e[-+]\d+)?", word) else word


def _link_the_frozen_control(record: Json, suite: Json) -> None:
    if suite["task"] == "gradient" and record["method"] == "hybrid":
        record["further_controls"] = ["frozen"]


MANIFEST_STEPS: dict[int, list[Callable[[Json], None]]] = {
    1: [_remember_format_1, _mark_our_own_checks],
    2: [_remember_format_2, _name_the_judged_metric],
}

# Each takes a line of trials.jsonl, whose keys at their default are absent, and its suite as it was stored.
RECORD_STEPS: dict[int, list[Callable[[Json, Json], None]]] = {
    1: [_name_the_kind_of_control],
    2: [_mark_the_users_methods, _note_the_device, _list_what_was_searched, _link_the_frozen_control],
}


def migrate_manifest(manifest: Json) -> None:
    """Update a parsed `run.json` in place."""
    for version in range(manifest["format_version"], FORMAT_VERSION):
        for step in MANIFEST_STEPS[version]:
            step(manifest)
    manifest["format_version"] = FORMAT_VERSION


def migrate_record(record: Json, stored_manifest: Json) -> None:
    """Update a parsed line of `trials.jsonl` in place. The manifest is as stored, not migrated."""
    for version in range(stored_manifest["format_version"], FORMAT_VERSION):
        for step in RECORD_STEPS[version]:
            step(record, stored_manifest["suites"][record["suite"]])
