"""Public datasets that ship with the package."""

from collections.abc import Callable

from qmlbench.data.dataset import Dataset

SOURCES: dict[str, Callable[..., Dataset]] = {}
