"""Tasks by name."""

from functools import cache
from importlib import import_module
from typing import Any

from qmlbench.errors import unknown_name
from qmlbench.tasks.task import Task

DEFAULT_SUITES = ("kernel", "gradient", "annealing", "clustering")  # each is named after its task
TASK_NAMES = (*DEFAULT_SUITES, "variational")


@cache
def get_task(name: str) -> Task[Any]:
    if name not in TASK_NAMES:
        raise unknown_name("task", name, TASK_NAMES)
    return import_module(f"qmlbench.tasks.{name}.task").TASK
