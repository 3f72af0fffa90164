"""torchvision's ImageFolder, also inside Subset and ConcatDataset, as undecoded fields."""

from __future__ import annotations

import bisect
import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

from fastload.batching.marking import Translated
from fastload.fields.spec import FieldSpec
from fastload.native.op import Op
from fastload.transforms.translate import folder_op

_AS_STORED = FieldSpec("photo", "stored", pillow_converts_to="RGB")  # as torchvision's loader


def _full_name(thing: Any) -> str:
    return f"{getattr(thing, '__module__', '')}.{getattr(thing, '__name__', '')}"


class Folder:
    def __init__(self, folder: Any, op: Op) -> None:
        self.op = op
        self._samples, self.label = folder.samples, folder.target_transform

    def __getitem__(self, index: int) -> tuple[Translated, Any]:
        path, target = self._samples[index]
        return Translated(path, _AS_STORED, self.op), self.label(target) if self.label else target


class _Subset:
    def __init__(self, inner: Any, indices: Any) -> None:
        self.parts, self._indices = [inner], indices

    def __getitem__(self, index: int) -> Any:
        return self.parts[0][self._indices[index]]


class _Concat:
    def __init__(self, parts: list[Any], lengths: list[int]) -> None:
        self.parts, self._starts = parts, [0, *itertools.accumulate(lengths)]

    def __getitem__(self, index: int) -> Any:
        index = range(self._starts[-1])[index]
        part = bisect.bisect_right(self._starts, index) - 1
        return self.parts[part][index - self._starts[part]]


def translate_dataset(
    dataset: Any, then: Op | None, is_raw: bool = False, defers: bool = False
) -> Any:
    """Something that gives the same samples by index. `then` is the loader's own transform.

    `is_raw` says that the user's code sees single samples, so PIL images must stay PIL images.
    A loader that `defers` translates only a transform that needs no Python at all.
    Only exact types match, since a subclass may mean something else.
    """
    kind = _full_name(type(dataset)).removeprefix("torchvision.datasets.folder.")
    if kind in ("ImageFolder", "DatasetFolder"):
        loader = _full_name(dataset.loader).removeprefix("torchvision.datasets.folder.")
        if loader in ("default_loader", "pil_loader"):
            op = folder_op(dataset.transform, then, is_raw, defers)
            return dataset if op is None else Folder(dataset, op)
    if kind == "torch.utils.data.dataset.Subset" and not _fetches_batches(dataset.dataset):
        return _Subset(translate_dataset(dataset.dataset, then, is_raw, defers), dataset.indices)
    if kind == "torch.utils.data.dataset.ConcatDataset":
        parts = [translate_dataset(part, then, is_raw, defers) for part in dataset.datasets]
        return _Concat(parts, [len(part) for part in dataset.datasets])
    return dataset


def _fetches_batches(dataset: Any) -> bool:
    if _full_name(type(dataset)) == "torch.utils.data.dataset.Subset":
        return _fetches_batches(dataset.dataset)
    return hasattr(dataset, "__getitems__")


def may_draw(translated: Any) -> bool:
    """Whether any of the user's Python runs for a sample, which then has to be seeded."""

    def is_known(one: Any) -> bool:
        if isinstance(one, Folder):
            return one.label is None
        is_own = type(one).__module__.startswith("fastload.sources.")
        is_tensors = _full_name(type(one)) == "torch.utils.data.dataset.TensorDataset"
        return is_own or is_tensors or type(one) in (list, tuple, range, np.ndarray)

    return not all(map(is_known, leaves(translated)))


def leaves(translated: Any) -> Iterator[Any]:
    """The datasets inside any subsets and concatenations."""
    if isinstance(translated, _Subset | _Concat):
        for part in translated.parts:
            yield from leaves(part)
    else:
        yield translated
