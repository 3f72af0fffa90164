"""How a sample's leaves were nested, and putting leaves together again in that way."""

from __future__ import annotations

import enum
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from fastload.fields import nest
from fastload.libraries import _torch

Path: TypeAlias = tuple[Any, ...]  # the keys from a sample down to a part of it

_COORDINATE_KEYS = frozenset(
    "boxes box bboxes bbox bounding_boxes gt_boxes gt_bboxes keypoints gt_keypoints".split()
)


def spelt(path: Path) -> str:
    return "".join(f"[{key!r}]" for key in path)


class Kind(enum.IntEnum):
    """What a type means in a sample. The walk in the core knows the first four."""

    SCALAR = 0  # a number, text or None
    BOXES = 1
    KEEP = 2
    NEST = 3  # or a value that may turn out to be one
    FIELD = 4
    OTHER = 5


class Node(NamedTuple):
    """A nest, or with no `keys` a leaf."""

    type: type
    path: Path
    at: int  # among the leaves, where a nest that is no plain dict, list or tuple has its model
    end: int  # of its leaves
    keys: Sequence[Any] | None = None
    children: tuple[Node, ...] = ()
    is_kept: bool = False  # inside fl.Keep
    is_in_sequence: bool = False

    def walk(self) -> Iterator[Node]:
        yield self
        for child in self.children:
            yield from child.walk()

    def unflatten(self, leaves: Sequence[Any], is_batch: bool = False) -> Any:
        if self.keys is None:
            return leaves[self.at]
        values = [
            leaves[one.at] if one.keys is None else one.unflatten(leaves, is_batch)
            for one in self.children
        ]
        if self.type is list or self.type is tuple:
            return values if is_batch else self.type(values)  # as default_collate has it
        entries = dict(zip(self.keys, values, strict=True))
        if self.type is dict:
            return entries
        if _torch.is_tensor(model := leaves[self.at]):
            return _stacked_frames(values, int(is_batch))
        return nest.like(model, entries)


def _stacked_frames(frames: list[Any], axis: int) -> Any:
    if isinstance(frames[0], list | dict):  # views
        views = {
            key: _stacked_frames([one[key] for one in frames], axis)
            for key in nest.entries_of(frames[0])
        }
        return nest.like(frames[0], views)
    return (_torch.module() if _torch.is_tensor(frames[0]) else np).stack(frames, axis)


class Schema:
    """Of all samples for which the walk left the same tokens.

    A leaf leaves its type. A nest leaves its keys or their number, its type, and then its values'
    tokens. None comes before a value inside fl.Keep.
    """

    def __init__(
        self, tokens: Sequence[Any], kinds: Mapping[type, int], stays_whole: Callable[[type], bool]
    ) -> None:
        self.nodes: list[Node] = []  # one for each leaf, models too
        self.root = self._parse(iter(tokens), (), False, False)
        self.is_plain = not any(
            stays_whole(node.type) for node in self.root.walk() if node.keys is not None
        )
        self.has_kept = None in tokens
        self.has_video = any(_torch.is_marked(node.type) for node in self.nodes if node.keys)
        self.models = [node for node in self.nodes if node.keys is not None]
        leaves = [node for node in self.nodes if node.keys is None]
        is_field = [
            kinds[node.type] in (Kind.FIELD, Kind.BOXES) and not node.is_kept for node in leaves
        ]
        self.fields = [node for node, is_so in zip(leaves, is_field, strict=True) if is_so]
        # What a dataset could fill again, and what may be an annotation that nobody marked.
        self.others = [
            node
            for node, is_so in zip(leaves, is_field, strict=True)
            if not is_so and kinds[node.type] != Kind.SCALAR
        ]

        # The parts that are named as coordinates are, and hold nothing marked.
        self.coordinates = [
            node
            for node in self.root.walk()
            if node.path
            and str(node.path[-1]).lower() in _COORDINATE_KEYS
            and not nest.has_names(node.type)
            and not any(one.is_kept or one in self.fields or one.type is str for one in node.walk())
        ]

    def _parse(
        self, tokens: Iterator[Any], path: Path, is_kept: bool, is_in_sequence: bool
    ) -> Node:
        token, at = next(tokens), len(self.nodes)
        if token is None:
            return self._parse(tokens, path, True, is_in_sequence)
        if isinstance(token, type):
            self.nodes.append(Node(token, path, at, at + 1, None, (), is_kept, is_in_sequence))
            return self.nodes[-1]
        keys, kind = range(token) if isinstance(token, int) else token, next(tokens)
        if kind not in (dict, list, tuple):
            self.nodes.append(Node(kind, path, at, at + 1, keys))
        children = tuple(
            self._parse(tokens, (*path, key), is_kept, not nest.has_names(kind)) for key in keys
        )
        return Node(kind, path, at, len(self.nodes), keys, children, is_kept, is_in_sequence)
