"""Images and their labels, given as sequences."""

from __future__ import annotations

import contextlib
import copy
import os
from collections.abc import Iterable, Iterator, Mapping, Set
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from fastload import _torch
from fastload.fields import FieldSpec, Orientation
from fastload.sources.source import Source, Table

if TYPE_CHECKING:
    from typing_extensions import Self


class Files(Source):
    """Images from any sequence: a list, an array, a pandas column (taken by position).

    A batch is a tuple of the images, then the labels if there are any, then the paths if asked for.

    Args:
        images: Paths, or in place of any path encoded bytes, an array or a PIL image.
        labels: One for each image. Numbers, and rows of numbers, come as one tensor a batch;
            anything else comes as a list.
        root: The folder that relative paths start from.
        with_paths: Whether a batch ends with the list of its files' paths.
        orientation: "auto" turns photos upright by their EXIF tag; "stored" ignores the tag.
    """

    def __init__(
        self,
        images: Iterable[Any],
        labels: Iterable[Any] | None = None,
        *,
        root: str | os.PathLike[str] | None = None,
        with_paths: bool = False,
        orientation: Orientation = "auto",
    ) -> None:
        self.images = _by_position("images", images)
        self.targets = None if labels is None else _by_position("labels", labels)
        self.root = None if root is None else os.path.abspath(os.path.expanduser(root))
        self._with_paths = with_paths
        self._fields = (FieldSpec(orientation),)
        self._check_lengths()

    def __len__(self) -> int:
        return len(self.images)

    def __repr__(self) -> str:
        where = f" in {self.root}" if self.root else ""
        return f"<{type(self).__name__} of {len(self)} images{where}>"

    def subset(self, indices: Iterable[Any]) -> Self:
        """A source of the samples at these indices, in this order, or where a mask is true."""
        chosen = _positions(indices, len(self))
        part = copy.copy(self)
        part.images = _pick(self.images, chosen)
        part.targets = None if self.targets is None else _pick(self.targets, chosen)
        return part

    def table(self) -> Table:
        self._check_lengths()
        labels = None if self.targets is None else _label_column(self.targets)
        return Table(self._fields, (_frozen(self.images),), labels, self.root, self._with_paths)

    def _check_lengths(self) -> None:
        if self.targets is not None and len(self.targets) != len(self):
            raise ValueError(f"there are {len(self)} images but {len(self.targets)} labels")


def _by_position(name: str, values: Any) -> Any:
    if isinstance(values, str | bytes | os.PathLike):
        raise TypeError(
            f"{name} must be a sequence with one entry a sample, not {values!r:.80}; "
            "for a folder, use ImageFolder"
        )
    if isinstance(values, Set | Mapping):
        raise TypeError(f"{name} must have an order, which a {type(values).__name__} lacks")
    if hasattr(values, "iloc"):  # pandas indexes by label
        return values.to_numpy()
    return (
        list(values)
        if isinstance(values, Iterator) or not hasattr(values, "__getitem__")
        else values
    )


def _frozen(values: Any) -> Any:
    """Changes to a list during a pass wait for the next one."""
    return tuple(values) if isinstance(values, list) else values


def _positions(indices: Iterable[Any], count: int) -> list[int]:
    chosen = np.asarray(_by_position("indices", indices))
    positions: list[int] = np.arange(count)[chosen].tolist() if chosen.size else []
    return positions


def _pick(values: Any, positions: list[int]) -> Any:
    if isinstance(values, np.ndarray) or _torch.is_tensor(values):
        return values[positions]
    return [values[position] for position in positions]


def _label_column(labels: Any) -> NDArray[Any] | list[Any]:
    """An array where the labels are numbers of one shape, else a list."""
    if isinstance(labels, range):
        return np.arange(labels.start, labels.stop, labels.step)
    if isinstance(labels, np.ndarray) and labels.dtype.kind in "OUS":
        labels = labels.tolist()
    elif _torch.is_tensor(labels):
        labels = _torch.to_array(labels)
    if len(labels) and not isinstance(labels[0], str | bytes):
        with contextlib.suppress(ValueError):  # rows of unequal length
            if (array := np.asarray(labels)).dtype.kind in "biuf":
                return array.astype(array.dtype.newbyteorder("="), copy=False)
    return list(labels)
