"""Images and their labels, given as sequences or as a folder."""

from __future__ import annotations

import contextlib
import copy
import os
from collections.abc import Iterable, Iterator, Mapping, Set
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from fastload.batching.rows import Table
from fastload.fields.items import path_of
from fastload.fields.raster import Field, Keep
from fastload.fields.spec import Background, Mode, Orientation, Remap, mask_spec, photo_spec
from fastload.libraries import _torch
from fastload.sources.left_out import LeftOut
from fastload.sources.listing import Listing
from fastload.sources.source import LazyColumn, Source

if TYPE_CHECKING:
    from typing_extensions import Self


class Files(Source):
    """Images from a folder or any sequence: a list, an array, a pandas column (by position).

    A batch is a tuple of those given, in the order images, masks, labels, paths.

    Args:
        images: Paths, or in place of any path encoded bytes, an array or a PIL image.
            Or a folder, for the images at any depth of it, with no labels or masks.
        labels: One for each image. Numbers, and rows of numbers, come as one tensor a batch;
            anything else comes as a list.
        masks: One for each image, given in the same ways. They come as (batch, height, width).
        mask_fill: The label of pixels that a transform brings in from outside.
        root: The folder that relative paths start from.
        remap: From a mask's ids, or from its `(red, green, blue)` colours, to labels.
        mask_dtype: int64 by default.
        mask_threshold: Makes a mask 1 where its value is above this, and 0 elsewhere.
        mode, background: As for `Image`.
        with_paths: Whether a batch ends with the list of its files' paths.
        orientation: "auto" turns photos upright by their EXIF tag; "stored" ignores the tag.
            "upright" also says that masks were drawn on the photos as shown.
    """

    def __init__(
        self,
        images: Iterable[Any] | str | os.PathLike[str],
        labels: Iterable[Any] | None = None,
        masks: Iterable[Any] | None = None,
        mask_fill: int | None = None,
        root: str | os.PathLike[str] | None = None,
        *,
        remap: Remap | None = None,
        mask_dtype: Any = None,
        mask_threshold: float | None = None,
        mode: Mode | None = None,
        background: Background | None = None,
        with_paths: bool = False,
        orientation: Orientation = "auto",
    ) -> None:
        self._listing: Listing | None = None
        if isinstance(images, str | os.PathLike):
            root = _folder(images, root, is_paired=labels is not None or masks is not None)
            self._listing = Listing(root)
            images = self._listing.all_images()
        self.images: Any = _by_position("images", images)
        self.targets = None if labels is None else _by_position("labels", labels)
        self.root = None if root is None else os.path.abspath(os.path.expanduser(root))
        self._with_paths = with_paths
        self.masks = None if masks is None else _by_position("masks", masks)
        self.fields = (photo_spec(orientation, mode, background),)
        if masks is not None:
            self.fields += (mask_spec(mask_fill, remap, mask_dtype, orientation, mask_threshold),)
        self._check_lengths()

    def __len__(self) -> int:
        return len(self.images)

    def __getitem__(self, index: int) -> tuple[Any, ...]:
        """A sample of undecoded fields, so that `Subset` and `ConcatDataset` can hold a source."""
        sources = [column[index] for column in self._columns()]
        sources = [
            os.path.join(self.root or "", one) if isinstance(one, str | os.PathLike) else one
            for one in sources
        ]
        labels = () if self.targets is None else (self.targets[index],)
        paths = (path_of(sources[0]),) if self._with_paths else ()
        return (*map(Field, sources, self.fields), *labels, *paths)

    def _columns(self) -> list[Any]:
        return [column for column in (self.images, self.masks) if column is not None]

    def __repr__(self) -> str:
        where = f" in {self.root}" if self.root else ""
        return f"<{type(self).__name__} of {len(self)} images{where}>"

    def subset(self, indices: Iterable[Any]) -> Self:
        """A source of the samples at these indices, in this order, or where a mask is true."""
        part = copy.copy(self)
        part._keep(positions_of(indices, len(self)))
        return part

    def _keep(self, positions: list[int]) -> None:
        self.images, self.targets, self.masks = (
            None if column is None else _pick(column, positions)
            for column in (self.images, self.targets, self.masks)
        )

    def table(self) -> Table:
        self._check_lengths()
        targets = self.targets
        are_kept = isinstance(targets, list | tuple) and bool(targets) and type(targets[0]) is Keep
        if are_kept:
            targets = [one.value if type(one) is Keep else one for one in self.targets or ()]
        labels = None if targets is None else _label_column(targets)
        columns = tuple(map(_frozen, self._columns()))
        return Table(self.fields, columns, labels, self.root, self._with_paths, are_kept)

    def _find_left_out(self) -> LeftOut:
        return self._listing.left_out() if self._listing else {}

    def _check_lengths(self) -> None:
        for name, column in (("labels", self.targets), ("masks", self.masks)):
            if column is not None and len(column) != len(self):
                raise ValueError(f"there are {len(self)} images but {len(column)} {name}")


def _folder(path: Any, root: str | os.PathLike[str] | None, is_paired: bool) -> str:
    folder = os.path.abspath(os.path.join(os.path.expanduser(root or ""), os.path.expanduser(path)))
    if is_paired:
        raise TypeError(
            "labels and masks go with a list of images, since nothing pairs them with the files "
            f"in {folder}; ImageFolder and SegmentationFolder read them from folders"
        )
    if os.path.isfile(folder):
        raise TypeError(f"images must be a folder or a sequence, not the one file {folder}")
    return folder


def _by_position(name: str, values: Any) -> Any:
    if isinstance(values, str | bytes | os.PathLike):
        raise TypeError(f"{name} must be a sequence with one entry a sample, not {values!r:.80}")
    if isinstance(values, Set | Mapping):
        raise TypeError(f"{name} must have an order, which a {type(values).__name__} lacks")
    if hasattr(values, "iloc"):  # pandas indexes by label
        return values.to_numpy()
    if isinstance(values, Iterator) or not hasattr(values, "__getitem__"):
        return list(values)
    return values


def _frozen(values: Any) -> Any:
    """Changes to a list during a pass wait for the next one."""
    return tuple(values) if isinstance(values, list) else values


def positions_of(indices: Iterable[Any], count: int) -> list[int]:
    chosen = np.asarray(_by_position("indices", indices))
    positions: list[int] = np.arange(count)[chosen].tolist() if chosen.size else []
    return positions


def _pick(values: Any, positions: list[int]) -> Any:
    if isinstance(values, LazyColumn):
        return values.pick(positions)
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
            if (array := np.asarray(labels)).dtype.kind in "biuf" and not _rounds(array, labels):
                return array.astype(array.dtype.newbyteorder("="), copy=False)
    return list(labels)


def _rounds(array: NDArray[Any], labels: Any) -> bool:
    """NumPy makes floats of whole numbers that fit no one integer type, such as 64-bit hashes."""
    if array.dtype != np.float64 or not (large := abs(array) >= 2**53).any():
        return False
    return bool((np.array(labels, object)[large] != array[large].astype(object)).any())
