"""What stands in a batch for its images, while the pool is loading them."""

from __future__ import annotations

import collections
import functools
from collections.abc import Callable, Sequence
from typing import Any

from fastload.batching.marking import removes_boxes, with_owners, with_photo
from fastload.batching.stacking import Path
from fastload.batching.unmarked import Unmarked
from fastload.fields import nest
from fastload.fields.objects import Target
from fastload.fields.raster import Field, Keep
from fastload.fields.recognising import as_field, check_palettes, with_objects
from fastload.native.op import IDENTITY, Op


class Slot:
    """One field of one sample."""

    def __init__(self, sample: int, field: int) -> None:
        self.sample, self.field = sample, field


class Column:
    """The same `field` of every sample, or else `values` that have slots somewhere in them."""

    def __init__(
        self, path: Path, field: int | None, values: Sequence[Any] = (), stays_apart: bool = False
    ) -> None:
        self.path, self.field, self.values, self.stays_apart = path, field, values, stays_apart


class Wanted:
    """The fields to load, by sample."""

    def __init__(self, op: Op | None, name: Callable[[int], str]) -> None:
        self.fields: dict[int, list[Field]] = collections.defaultdict(list)
        self.whole_fields: list[int] = []  # those that can be written straight into the batch
        self._takes_any_image = op is not None
        self._op, self._name = op, name

    def prepared(self, samples: Any, unmarked: Unmarked) -> Any:
        """The samples, with marks on all that the transform must not leave behind."""
        if self._op is None or not isinstance(samples, list):
            return samples
        results: list[Any] = []
        needs_owners, needs_check = removes_boxes(self._op), unmarked.may_be_in(samples)
        try:
            for sample in map(with_photo, samples):
                if needs_check:
                    unmarked.check(sample)
                results.append(with_owners(sample) if needs_owners else sample)
        except ValueError as error:
            raise ValueError(f"{self._name(len(results))}: {error}") from None
        return results

    def _add(self, sample: int, field: Field) -> None:
        fields = self.fields[sample]
        fields.append(field)
        if len(fields) > 1 and field.spec.role == "photo":
            try:
                check_palettes(fields)
            except ValueError as error:
                raise ValueError(f"{self._name(sample)}: {error}") from None

    def defer(self, column: Sequence[Any], path: Path) -> Column:
        fields = list(filter(None, map(as_field, column)))
        counts = {len(self.fields.get(at, ())) for at in range(len(column))}
        all_stack = all(field.spec.stacks for field in fields)
        stays_apart = isinstance(column[0], Target) or not all_stack
        if len(fields) < len(column) or len(counts) > 1 or stays_apart:
            self._takes_any_image = True
            marked = [self.mark(at, value) for at, value in enumerate(column)]
            return Column(path, None, marked, stays_apart)
        for at, field in enumerate(fields):
            self._add(at, field)
        self.whole_fields.append(counts.pop())
        return Column(path, self.whole_fields[-1])

    def mark(self, sample: int, value: Any) -> Any:
        def slot_for(leaf: Any) -> Any:
            if type(leaf) is Keep:
                return leaf.value
            field = as_field(leaf) if self._takes_any_image or isinstance(leaf, Field) else None
            if field is None:
                return leaf
            self._add(sample, field)
            return Slot(sample, len(self.fields[sample]) - 1)

        prepare = functools.partial(with_objects, takes_torchvisions=self._takes_any_image)
        return nest.map_leaves(slot_for, value, prepare)


def fields_of(sample: Any, op: Op = IDENTITY) -> list[Field]:
    """Of a sample that is taken by itself, outside a pass."""
    wanted = Wanted(op, lambda _: "the sample")
    wanted.mark(0, *wanted.prepared([sample], Unmarked(op)))
    return wanted.fields[0]
