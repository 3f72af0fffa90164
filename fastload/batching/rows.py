"""The samples of one batch on their way. Each row ends as a result or as a failure."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from numpy.typing import NDArray

from fastload import _core
from fastload.errors import name_sample, named
from fastload.fields.spec import FieldSpec
from fastload.native.load import Failure, Load, RunSteps, Work


class Table(NamedTuple):
    """A source at the start of a pass: ready-made columns, which need no flattening."""

    fields: tuple[FieldSpec, ...]
    columns: tuple[Sequence[Any], ...]  # one a field
    labels: NDArray[Any] | list[Any] | None
    root: str | None  # of relative paths
    with_paths: bool
    are_labels_kept: bool  # by fl.Keep


@dataclass(slots=True)
class Rows:
    indices: list[Any]
    samples: list[_core.Flat]  # none from a table, and None for a row that failed
    failures: dict[int, Failure]
    load: Load | None = None
    placement: Any = None  # of the first row that has fields
    reserved: dict[tuple[int, int], Any] = field(default_factory=dict)  # by field and view
    # After recovery: for each row, the load that has its results and its number there.
    origins: list[tuple[Any, int]] = field(default_factory=list)
    # For a collate_fn: by field, the Stack of each view.
    results: dict[int, list[Any]] = field(default_factory=dict)

    def origin(self, row: int) -> tuple[Any, int]:
        return self.origins[row] if self.origins else (self.load, row)

    def name(self, row: int, field: int | None = None) -> str:
        load, at = self.origin(row)
        return name_sample(self.indices[row], None if field is None else load.path(at, field))

    def run(self, python: RunSteps) -> Work[None]:
        if self.load:
            yield from self.load.run(python)
            self.failures |= self.load.failures

    def take_errors(self) -> dict[int, Exception]:
        """By row, in order. Kept here, their tracebacks would hold the batch in a cycle."""
        errors = {
            row: named(one.error, self.indices[row], *one.paths)
            for row, one in sorted(self.failures.items())
        }
        self.failures.clear()
        if self.load:
            self.load.failures.clear()
        return errors

    def raise_first_error(self) -> None:
        if self.failures:
            raise next(iter(self.take_errors().values()))
