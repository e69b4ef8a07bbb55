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


MANIFEST_STEPS: dict[int, list[Callable[[Json], None]]] = {
    1: [_remember_format_1],
}

# Each takes a line of trials.jsonl, whose keys at their default are absent, and its suite as it was stored.
RECORD_STEPS: dict[int, list[Callable[[Json, Json], None]]] = {
    1: [],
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
