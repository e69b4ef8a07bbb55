"""Bring what an earlier release stored up to today's format. This happens in memory, on reading.

A step edits parsed JSON in place, and is listed under the format that it starts from. Steps use plain
dictionaries, not today's classes, so that they keep their meaning when those classes change. A new field
with a default needs no step.
"""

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


MANIFEST_STEPS: dict[int, list[Callable[[Json], None]]] = {
    1: [_remember_format_1, _mark_our_own_checks],
}

# Each takes a line of trials.jsonl, whose keys at their default are absent, and its suite as it was stored.
RECORD_STEPS: dict[int, list[Callable[[Json, Json], None]]] = {
    1: [_name_the_kind_of_control],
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
