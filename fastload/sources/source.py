"""What a loader needs of a source."""

from __future__ import annotations

import abc
import functools
from collections.abc import Iterable, Iterator
from typing import Any

from fastload.batching.rows import Table
from fastload.fields.spec import FieldSpec
from fastload.sources.left_out import LeftOut


def sources_in(dataset: Any, kinds: Any) -> list[Any]:
    """Those of these classes, each once, also inside a Subset or a ConcatDataset."""
    if isinstance(dataset, kinds):
        return [dataset]
    own = getattr(dataset, "__dict__", {})
    parts = [own["dataset"]] if "dataset" in own else own.get("datasets")
    found = (sources_in(part, kinds) for part in (parts if isinstance(parts, list) else ()))
    return list({id(source): source for some in found for source in some}.values())


class LazyColumn(Iterable[Any]):
    """Reads a value only when asked."""

    @abc.abstractmethod
    def __getitem__(self, index: int) -> Any: ...

    @abc.abstractmethod
    def pick(self, positions: list[int]) -> LazyColumn: ...

    @abc.abstractmethod
    def __len__(self) -> int: ...

    def __iter__(self) -> Iterator[Any]:
        return map(self.__getitem__, range(len(self)))


class Source(abc.ABC):
    fields: tuple[FieldSpec, ...]

    @abc.abstractmethod
    def __len__(self) -> int: ...

    @abc.abstractmethod
    def table(self) -> Table: ...

    @functools.cached_property
    def left_out(self) -> LeftOut:
        """The paths that the listing passed over, under headings that say why."""
        return self._find_left_out()

    def _find_left_out(self) -> LeftOut:
        return {}
