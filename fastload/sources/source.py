"""What a loader needs of a source."""

from __future__ import annotations

import abc
import functools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from fastload.errors import blame
from fastload.fields.spec import FieldSpec
from fastload.sources.left_out import LeftOut


@dataclass(frozen=True)
class Table:
    """A source as it stands at the start of a pass."""

    fields: tuple[FieldSpec, ...]
    columns: tuple[Sequence[Any], ...]  # one a field
    labels: NDArray[Any] | list[Any] | None
    root: str | None  # of relative paths
    with_paths: bool
    are_labels_kept: bool  # by fl.Keep


class LazyColumn(Iterable[Any]):
    """Reads a value only when asked."""

    @abc.abstractmethod
    def read(self, index: int) -> Any: ...

    @abc.abstractmethod
    def pick(self, positions: list[int]) -> LazyColumn: ...

    def __getitem__(self, index: int) -> Any:
        """As `read`, but a bad row is named as the loader's sample, so that it can be skipped."""
        try:
            return self.read(index)
        except OSError as error:
            blame(error, index)
            raise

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
