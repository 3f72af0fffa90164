"""A Hugging Face column's values, straight from its Arrow table."""

from __future__ import annotations

import copy
import os
import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastload.errors import DecodeError
from fastload.sources.source import LazyColumn
from fastload.sources.zip_index import ZipIndex

_MOST_USUAL_BANDS = 16  # Sentinel-2 has 13
_URL = re.compile(r"[a-z][a-z0-9+.-]*://", re.IGNORECASE)
_IN_LOCAL_ZIP = re.compile(r"zip://+(?P<name>((?!::).)+)::(file://)?(?P<archive>((?!::|://).)+)")


def column_of(dataset: Any, name: str) -> LazyColumn:
    from pyarrow import types  # type: ignore[import-untyped]

    kind, depth = dataset.data.column(name).type, 0
    kind = getattr(kind, "storage_type", kind)
    while hasattr(kind, "value_field"):  # any kind of list
        kind, depth = kind.value_type, depth + 1
    if depth in (2, 3) and types.is_primitive(kind):
        return _Arrays(dataset, name)
    is_file = types.is_struct(kind) and any(field.name in ("bytes", "path") for field in kind)
    if not depth and (is_file or str(kind).removeprefix("large_").startswith(("string", "binary"))):
        return _Encoded(dataset, name)
    raise TypeError(
        f"the column {name!r} holds {dataset.features[name]}, but a row must be one image: "
        "an Image, a path, encoded bytes, or an array of 2 or 3 dimensions"
    )


class _Column(LazyColumn):
    def __init__(self, dataset: Any, name: str) -> None:
        self._table, self._name = dataset.data, name
        # After shuffle, select or filter, the table is as it was and this says which rows count.
        chosen = dataset._indices
        self._rows = np.arange(len(dataset)) if chosen is None else chosen.column(0).to_numpy()
        self._find_chunks()

    def _find_chunks(self) -> None:
        chunks = self._table.column(self._name).chunks
        self._chunks = [getattr(chunk, "storage", chunk) for chunk in chunks]
        self._ends: NDArray[Any] = np.cumsum([len(chunk) for chunk in chunks])

    def __len__(self) -> int:
        return len(self._rows)

    def pick(self, positions: list[int]) -> LazyColumn:
        part = copy.copy(self)
        part._rows = self._rows[positions]
        return part

    def _cell(self, index: int) -> Any:
        row = int(self._rows[index])
        chunk = int(self._ends.searchsorted(row, "right"))
        cell = self._chunks[chunk][row - int(self._ends[chunk])]
        if not cell.is_valid:
            raise DecodeError(f"the column {self._name!r} is null in this row")
        return cell

    def __getstate__(self) -> dict[str, Any]:
        """A table that is mapped from a file pickles as its path, but a chunk as its bytes."""
        return {**vars(self), "_chunks": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._find_chunks()


class _Encoded(_Column):
    """Each row is a file's bytes, its path or its URL."""

    def __init__(self, dataset: Any, name: str) -> None:
        super().__init__(dataset, name)
        self._zips: dict[str, ZipIndex] = {}

    def __getitem__(self, index: int) -> Any:
        value = self._cell(index).as_py()
        if isinstance(value, dict):
            value = value.get("path") if value.get("bytes") is None else value["bytes"]
        if value is None:
            raise DecodeError(f"the column {self._name!r} has neither bytes nor a path in this row")
        if isinstance(value, bytes) or not _URL.match(value):
            return value
        try:
            return self._fetch(value)
        except Exception as error:  # each file system and compression has errors of its own
            if getattr(error, "errno", None) or isinstance(error, MemoryError):
                raise
            raise DecodeError(f"{value}: {error}") from error

    def _fetch(self, url: str) -> Any:
        if zipped := _IN_LOCAL_ZIP.fullmatch(url):
            archive = zipped["archive"]
            if archive not in self._zips:
                self._zips[archive] = ZipIndex(os.path.abspath(os.path.expanduser(archive)))
            return self._zips[archive].read(zipped["name"])
        from datasets.utils.file_utils import xopen

        with xopen(url, "rb") as file:
            return file.read()


class _Arrays(_Column):
    """Each row is nested lists of pixels, as `Array2D` and `Array3D` also are."""

    def __getitem__(self, index: int) -> NDArray[Any]:
        values = self._cell(index).values
        shape = [len(values)]
        while hasattr(values.type, "value_type") and len(values) and not values.null_count:
            lengths = values.value_lengths().to_numpy()
            if lengths.min() != lengths.max():
                raise DecodeError(f"the column {self._name!r} has lists of unequal length")
            shape.append(int(lengths[0]))
            values = values.flatten()
        if values.null_count or not len(values):
            raise DecodeError(f"the column {self._name!r} lacks pixels in this row")
        array: NDArray[Any] = values.to_numpy(zero_copy_only=False).reshape(shape)
        return array.transpose(1, 2, 0) if array.ndim == 3 and self._is_planar(*shape) else array

    def _is_planar(self, first: int, middle: int, last: int) -> bool:
        """Whether the bands come first, as in an image processor's "pixel_values"."""
        if last <= 4:
            return False
        if (first == middle) != (middle == last):  # a square picture
            return middle == last
        bands, side = min(first, last), min(middle, max(first, last))
        if bands <= 4 < side or bands <= _MOST_USUAL_BANDS < side or 3 * bands <= side:
            return bands == first
        raise ValueError(
            f"the column {self._name!r} has the shape {(first, middle, last)}, which does not show "
            "whether its bands come first or last: give its rows to fl.Files, as tensors if first "
            "or as NumPy arrays if last"
        )
