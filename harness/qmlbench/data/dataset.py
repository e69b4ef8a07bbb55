"""A dataset, and how a suite asks for one."""

import hashlib
import re
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field, NonNegativeInt, model_validator

from qmlbench.records.base import Array, Strict, digest

MAX_REPEATS = 100_000
# The keys of a `DatasetSpec` that say how to read its `file`, and are arguments of `table_dataset` too.
TABLE_KEYS = ("label", "label_kind", "ignore", "keep", "group", "time", "header", "encoding")


class DatasetSpec(Strict):
    name: str
    source: str | None = None  # a bundled dataset or a generator; `name` when neither it nor `file` is given
    options: dict[str, Any] = {}  # the source's keyword arguments
    draw: NonNegativeInt = 0  # a generator's seed, which also picks its task if that is random
    redraw: bool | None = None  # whether each repeat generates afresh; by default the split's design decides
    repeats: int | None = Field(default=None, ge=1, le=MAX_REPEATS)  # in place of the suite's
    file: str | None = None  # a table, relative to the suite's file
    label: str | None = None
    label_kind: Literal["auto", "classes", "numbers"] = "auto"
    ignore: tuple[str, ...] = ()  # columns of the table to leave out
    keep: tuple[str, ...] = ()  # columns to use although they look like IDs, dates or free text
    group: str | None = None  # a column; rows that share its value stay on one side of every split
    time: str | None = None  # a column; training rows come before test rows
    test_file: str | None = None  # a second table with the same columns, which holds the test rows
    header: bool = True  # without one, the columns are named 1, 2, ...
    encoding: str | None = None  # of the file's text, such as cp1250; detected unless given

    @model_validator(mode="after")
    def _is_a_table_or_a_source(self) -> Self:
        defaults = type(self).model_fields
        given = [key for key in (*TABLE_KEYS, "test_file") if getattr(self, key) != defaults[key].default]
        if self.file is None and given:
            raise ValueError(f"{', '.join(given)} can only describe a `file`, and there is none.")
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
    groups: Array | None = None  # (rows,) integers; rows that share one stay on one side of every split
    times: Array | None = None  # (rows,) numbers that sort the rows in time, equal for equal times
    fixed_test_rows: int = 0  # the last so many rows came from a test file, or were drawn to test

    @property
    def label_values(self) -> Array:
        """The classes as their owner wrote them, shape (classes,): `label_values[target]` are the labels."""
        if written := self.encoding.get("labels"):
            return np.array(written)
        if all(re.fullmatch(r"0|-?[1-9]\d*", name) for name in self.classes):
            return np.array([int(name) for name in self.classes], dtype=np.int64)
        return np.array(self.classes)

    @cached_property
    def sha256(self) -> str:
        # Generated values differ in their last bits between processors, which is no change of dataset.
        precision = "<f4" if self.generated else "<f8"
        hashed = hashlib.sha256(digest([self.features.shape, self.classes]).encode())
        for values in (self.features, self.target):
            if values is not None:
                hashed.update(np.ascontiguousarray(values, dtype=precision).data)
        for name, values in {"groups": self.groups, "times": self.times}.items():
            if values is not None:
                hashed.update(name.encode() + np.asarray(values, dtype="<f8").tobytes())
        if self.fixed_test_rows:
            hashed.update(f"fixed_test_rows={self.fixed_test_rows}".encode())
        return hashed.hexdigest()
