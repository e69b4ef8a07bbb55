"""The failures that the harness tells apart."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """Bad usage or input. The command line shows the message alone and exits with status 2.

    It is a `ValueError`, whose message names the cause and, where there is one, the remedy.

    Examples
    --------
    >>> import qmlbench as qb
    >>> try:
    ...     qb.get_backend("nativ")
    ... except qb.InputError as error:
    ...     print(str(error).partition(" Choose")[0])
    Unknown backend 'nativ'. Did you mean 'native'?
    """


class UnavailableError(InputError):
    """A backend is missing here, or cannot do what was asked. A trial that meets it is `skipped`."""


class RefusedError(InputError):
    """A setting cannot reach a method, which only running it could show. This stops the whole run."""


class OverBudgetError(RuntimeError):
    """A budget ran out. A trial that meets it is `over_budget`."""


def unknown_name(kind: str, name: str, known: Iterable[str]) -> InputError:
    """An error that quotes the bad name and suggests the nearest known one."""
    choices = sorted(known)
    near = get_close_matches(name.lower(), choices, n=1)
    hint = f" Did you mean {near[0]!r}?" if near else ""
    return InputError(f"Unknown {kind} {name!r}.{hint} Choose from: {', '.join(choices)}.")
