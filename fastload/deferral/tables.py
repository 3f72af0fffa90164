"""Arithmetic on bytes, as a table that the library itself has worked out for all 256 of them."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastload._core import Node
from fastload.deferral.standins import require

# From each operand's table, as (channels, 1, 256), to the result's and the name of its dtype.
Make = Callable[..., tuple[NDArray[Any], str]]

_LEVELS = np.arange(256, dtype=np.uint8)
_ROWS = np.arange(16)[:, None]
_IDENTITY = Node(1, 1, 256, "uint8", _LEVELS.reshape(1, 1, 256))
_MOST_REMEMBERED = 1024  # a dataset may draw new constants for each sample

_made: dict[Hashable, Node] = {}


def split(node: Node) -> tuple[Node, Node]:
    """The bytes that a node looks up, and its table."""
    if node.op == "lookup" and node.value is None:
        return node.parent, node.operand
    require(node.dtype == "uint8")
    return node, _IDENTITY


def looked_up(operands: Sequence[Node], key: Hashable, make: Make) -> Node:
    """The operands must look the same bytes up. Equal keys must make equal tables of equal ones."""
    pixels, table = split(operands[0])
    tables = [table]
    for other in operands[1:]:
        own, table = split(other)
        require(own is pixels)
        tables.append(table)
    if (found := _made.get(key := (key, pixels.channels, *tables))) is None:
        values, dtype = make(*tables)
        values = np.ascontiguousarray(values).reshape(-1, 1, 256)
        require(len(values) in (1, pixels.channels))
        is_same = dtype == "uint8" and (values == _LEVELS).all()
        if len(_made) >= _MOST_REMEMBERED:
            _made.clear()
        found = _made[key] = _IDENTITY if is_same else Node(len(values), 1, 256, dtype, values)
    return pixels if found is _IDENTITY else pixels.then("lookup", (), None, (), 0, found)


def through(node: Node, rows: NDArray[Any], dtype: str, key: Hashable) -> Node:
    """Its bytes looked up in 256 values, with a row of them for each channel or one for all."""
    require(node.dtype == "uint8")

    def make(before: Node) -> tuple[NDArray[Any], str]:
        return rows[_ROWS[: len(rows)], before.value[:, 0]], dtype

    return looked_up([node], key, make)


def merged(bands: Sequence[Node]) -> Node:
    """One node of nodes that each have channels of the same one."""
    sources, channels, tables = set[Node](), list[int](), []
    for band in bands:
        node, table = split(band)
        is_chosen = node.op == "channels" and node.value is None
        sources.add(node.parent if is_chosen else node)
        channels += node.args if is_chosen else range(node.channels)
        tables.append(np.broadcast_to(table.value, (band.channels, 1, 256)))
    require(len(sources) == 1 and len({band.dtype for band in bands}) == 1)
    node, values = sources.pop().with_channels(channels), np.concatenate(tables)
    if bands[0].dtype == "uint8" and (values == _LEVELS).all():
        return node
    return node.then("lookup", operand=Node(len(values), 1, 256, bands[0].dtype, values))
