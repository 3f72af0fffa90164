"""What a loader needs of a source."""

from __future__ import annotations

import abc
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from fastload.fields import FieldSpec


@dataclass(frozen=True)
class Table:
    """A source as it stands at the start of a pass."""

    fields: tuple[FieldSpec, ...]
    columns: tuple[Sequence[Any], ...]  # one a field
    labels: NDArray[Any] | list[Any] | None
    root: str | None  # of relative paths
    with_paths: bool


class LazyColumn(Iterable[Any]):
    """Reads a value only when asked. A list of positions gives another such column."""

    @abc.abstractmethod
    def __getitem__(self, index: Any) -> Any: ...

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
