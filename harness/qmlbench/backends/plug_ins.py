"""The circuit backends and samplers that other packages add through entry points."""

from collections.abc import Collection
from importlib.metadata import EntryPoint, entry_points
from typing import Any

from qmlbench.errors import InputError


def find_plug_ins(group: str, built_in: Collection[str]) -> dict[str, EntryPoint]:
    """By name. None can take the place of one of ours."""
    return {point.name: point for point in entry_points(group=group) if point.name not in built_in}


def load_plug_in(point: EntryPoint) -> Any:
    """Its class. A broken one is an error, since a skip would let its run pass."""
    try:
        return point.load()
    except Exception as error:  # importing runs its code, which may raise anything
        raise _cannot_be_imported(point, error) from error


def create_plug_in(point: EntryPoint) -> Any:
    """A new backend or sampler."""
    create = load_plug_in(point)
    try:
        return create()
    except ImportError as error:  # it may leave importing its SDK until now
        raise _cannot_be_imported(point, error) from error


def _cannot_be_imported(point: EntryPoint, error: Exception) -> InputError:
    return InputError(
        f"The plug-in {point.name!r} cannot be imported from {point.value} "
        f"({type(error).__name__}: {error}). Mend or reinstall it, or name another backend."
    )
