"""Presets by name."""

from collections.abc import Mapping
from functools import cache
from importlib import import_module
from typing import Any

from pydantic import ValidationError

from qmlbench.errors import InputError, unknown_name
from qmlbench.records.base import explain
from qmlbench.tasks.preset import Preset
from qmlbench.tasks.suite import Suite

DEFAULT_SUITES = ("kernel", "gradient", "annealing", "clustering")  # each is named after its task
TASK_NAMES = (*DEFAULT_SUITES, "variational", "backends")


@cache
def get_preset(task: str) -> Preset[Any]:
    if task not in TASK_NAMES:
        raise unknown_name("task", task, TASK_NAMES)
    return import_module(f"qmlbench.tasks.{task}.preset").PRESET


def validate_suite(settings: Mapping[str, Any], origin: str) -> Suite:
    if not isinstance(settings.get("task"), str):
        raise InputError(f"{origin} needs a `task`, one of: {', '.join(TASK_NAMES)}.")
    try:
        return get_preset(settings["task"]).suite_type.model_validate(dict(settings))
    except ValidationError as error:
        raise InputError(f"In {origin}, {explain(error)}") from error
