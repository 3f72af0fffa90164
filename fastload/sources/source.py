"""What a loader needs of a source."""

from __future__ import annotations

import abc
import functools
from collections.abc import Iterable, Iterator
from typing import Any

from fastload.batching.rows import Table
from fastload.fields.spec import FieldSpec
from fastload.sources.left_out import LeftOut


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
