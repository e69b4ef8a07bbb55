"""The user's own circuits as a suite names them: an OpenQASM file, or MODULE:NAME."""

from functools import lru_cache
from pathlib import Path
from pkgutil import resolve_name

from qmlbench.circuits.lifting import Lifted
from qmlbench.circuits.sources import built_for, is_name
from qmlbench.errors import InputError


def read_qasm(path: str) -> str:
    try:
        text = Path(path).read_text(encoding="utf-8-sig")
    except (OSError, UnicodeDecodeError) as error:
        raise ValueError(f"cannot read the circuit {path!r}: {error}") from error
    if is_name(text):
        raise ValueError(f"{path!r} holds no OpenQASM statement.")
    return text


def is_imported(source: str | None) -> bool:
    """Whether this is MODULE:NAME, and neither a built-in name nor OpenQASM text."""
    return source is not None and is_name(source) and ":" in source


@lru_cache(maxsize=16)
def imported_circuit(path: str, features: int, weight_shape: int | tuple[int, ...] | None = None) -> Lifted:
    """The circuit at MODULE:NAME, converted. This runs the user's code, so never call it for a stored run."""
    try:
        return built_for(resolve_name(path), features, weight_shape)
    except Exception as error:  # the user's code may raise anything
        cause = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
        raise InputError(f"Cannot use circuit {path!r}: {cause}") from error
