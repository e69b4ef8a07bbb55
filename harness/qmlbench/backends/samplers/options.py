"""Checks of the options that a sampler is given."""

from collections.abc import Mapping
from difflib import get_close_matches
from numbers import Integral
from typing import Any

import dimod

from qmlbench.errors import InputError, unknown_name


def known_options(sampler: dimod.Sampler, options: Mapping[str, Any]) -> dict[str, Any]:
    """The options that the sampler takes.

    One meant for another sampler is dropped with a warning, as dimod asks, so that samplers can be swapped.
    A misspelling of one of its own is refused, since dropping that would change the result.
    """
    for name in sorted(options.keys() - sampler.parameters.keys()):
        if get_close_matches(name, sampler.parameters, cutoff=0.85):
            raise unknown_name("sampler option", name, sampler.parameters)
    return sampler.remove_unknown_kwargs(**options)


def require_count(name: str, value: object, least: int) -> None:
    if not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}.")
