"""A dataset, and how a suite asks for one."""

import hashlib
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
from pydantic import NonNegativeInt, model_validator

from qmlbench.records.base import Array, Strict, digest


class DatasetSpec(Strict):
    name: str
    source: str | None = None  # a bundled dataset or a generator; `name` when neither it nor `file` is given
    options: dict[str, Any] = {}  # the source's keyword arguments
    draw: NonNegativeInt = 0  # a generator's seed
    redraw: bool = False  # generate afresh for each seed, instead of splitting one draw anew
    file: str | None = None  # a table, relative to the suite's file
    label: str | None = None
    label_kind: Literal["auto", "classes", "numbers"] = "auto"
    ignore: tuple[str, ...] = ()  # columns of the table to leave out
    keep: tuple[str, ...] = ()  # columns to use although they look like IDs, dates or free text

    @model_validator(mode="after")
    def _is_a_table_or_a_source(self) -> Self:
        of_table = self.label is not None or self.ignore or self.keep or self.label_kind != "auto"
        if self.file is None and of_table:
            raise ValueError("label, label_kind, ignore and keep describe a `file`, and there is none.")
        if self.file is not None and (self.source or self.options or self.draw or self.redraw):
            raise ValueError("a `file` takes no source, options, draw or redraw.")
        return self


@dataclass(frozen=True, kw_only=True, eq=False)
class Dataset:
    name: str
    features: Array  # (rows, features) floats; NaN marks an empty cell
    target: Array | None  # indices into `classes`, floats for regression, or None when unlabelled
    feature_names: tuple[str, ...]
    classes: tuple[str, ...] = ()  # empty unless this is classification
    source: str = ""  # origin and licence
    notes: tuple[str, ...] = ()  # what a user should know of how it was read
    encoding: dict[str, Any] = field(default_factory=dict)  # JSON; how a table's columns became features
    generated: bool = False

    @cached_property
    def sha256(self) -> str:
        # Generated values differ in their last bits between processors, which is no change of dataset.
        precision = "<f4" if self.generated else "<f8"
        hashed = hashlib.sha256(digest([self.features.shape, self.classes]).encode())
        for values in (self.features, self.target):
            if values is not None:
                hashed.update(np.ascontiguousarray(values, dtype=precision).data)
        return hashed.hexdigest()
