"""From flat samples to a batch, as by torch's `default_collate`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from fastload import _core
from fastload.batching.flattening import (
    Memo,
    flatten,
    is_known_nest,
    map_leaves,
    stays_whole,
)
from fastload.batching.marking import Slot
from fastload.batching.schema import Node, Path
from fastload.batching.stacking import (
    Context,
    stack_arrays,
    stack_number_lists,
    stack_numbers,
    stack_tensors,
)
from fastload.deferral.results import Picture, Result
from fastload.fields import nest
from fastload.libraries import _pillow, _torch

Stack = Callable[[list[Any], Node, Context], Any]


class Part(NamedTuple):
    """A part of one sample that the batch has as it is."""

    node: Node
    leaves: list[Any]


class Columns:
    """The structure that some samples share, and for each of its leaves their values.

    Where the samples' nests differ, or have to stay whole, the column has a Part for each.
    """

    def __init__(self, samples: list[_core.Flat], context: Context, path: Path = ()) -> None:
        self._context, schema = context, samples[0].schema
        values = _core.columns_of(samples) if schema.is_plain and not path else None
        self.values: list[Any] = values or []
        self.nodes = [] if values is None else schema.nodes
        self.pending: list[int] = []
        if values is None:
            self._leaves = [sample.leaves for sample in samples]
            self.root = self._merge([sample.schema.root for sample in samples], path)
        else:
            self.root = schema.root

    def stack(self, stacks: Memo) -> None:
        """Every column but those with a field's result in them, which are left in `pending`."""
        for at, node in enumerate(self.nodes):
            if (
                stack := stacks[_core.types_of(self.values[at])] if node.keys is None else _model
            ) is None:
                self.pending.append(at)
            else:
                self.values[at] = stack(self.values[at], node, self._context)

    def _add(self, node: Node, path: Path, column: list[Any]) -> Node:
        self.nodes.append(node._replace(path=path, at=len(self.values)))
        self.values.append(column)
        return self.nodes[-1]

    def _merge(self, nodes: list[Node], path: Path) -> Node:
        first, rows = nodes[0], list(zip(nodes, self._leaves, strict=True))
        if all(node.keys is None for node in nodes):
            return self._add(first, path, [leaves[node.at] for node, leaves in rows])
        if not self._have_like_keys(rows, path):
            return self._add(first._replace(keys=None), path, [Part(*row) for row in rows])
        first, *_ = nodes = [_as_nest(*row) for row in rows]
        if first.type not in (dict, list, tuple):
            first = self._add(first, path, [self._leaves[0][first.at]])
        if nest.has_names(first.type):
            entries = [dict(zip(node.keys or (), node.children, strict=True)) for node in nodes]
            columns: Any = ([one[key] for one in entries] for key in first.keys or ())
        else:
            columns = zip(*(node.children for node in nodes), strict=True)
        pairs = zip(first.keys or (), columns, strict=True)
        return first._replace(
            children=tuple(self._merge(list(one), (*path, key)) for key, one in pairs)
        )

    def _have_like_keys(self, rows: list[tuple[Node, list[Any]]], path: Path) -> bool:
        """False for values that stay with their samples, and an error for those that cannot."""
        types, context = [node.type for node, _ in rows], self._context
        nests = {node.type for node, _ in rows if node.keys is not None}
        if type(None) in types or any(map(stays_whole, nests)):
            return False
        family_of = {kind: _family(kind) for kind in set(types)}
        families = [family_of[kind] for kind in types]
        if len(set(families)) > 1:
            raise context.difference(path, families, lambda row: f"is a {types[row].__name__}")
        keys = [
            range(len(leaves[node.at])) if node.keys is None else node.keys for node, leaves in rows
        ]
        if families[0] == "names":
            for row, own in enumerate(keys):
                if own != keys[0] and (odd := set(own) ^ set(keys[0])):
                    name = min(odd, key=str)
                    has, lacks = (0, row) if name in keys[0] else (row, 0)
                    raise context.disagreement((*path, name), (has, "has it"), (lacks, "does not"))
            return True
        is_ragged = len(set(map(len, keys))) > 1
        if is_ragged and (not path or context.ragged == "raise"):
            advice = "; ragged='list' keeps such lists with their samples" if path else ""
            raise context.difference(
                path, list(map(len, keys)), lambda row: f"has {len(keys[row])} items", advice
            )
        return not is_ragged


def _as_nest(node: Node, leaves: list[Any]) -> Node:
    """A list of numbers is a leaf, but opens up beside another sample's tuple."""
    if node.keys is not None:
        return node
    values, start = leaves[node.at], len(leaves)
    leaves += values
    children = (
        Node(type(one), node.path, at, at + 1, is_in_sequence=True)
        for at, one in enumerate(values, start)
    )
    return node._replace(keys=range(len(values)), children=tuple(children))


def _family(kind: type) -> str:
    if nest.has_names(kind):
        return "names"
    is_sequence = is_known_nest(kind) and not issubclass(kind, str | bytes)
    return "positions" if is_sequence or _torch.is_marked(kind, "Video") else "leaf"


def stack_for(types: Sequence[type]) -> Stack | None:
    """For a column with these types. None if it has to wait for the load."""
    if Slot in types or Part in types:
        return None
    if Result in types or Picture in types:
        return _stack_results
    functions = [_torch.registered_collation(kind) for kind in types]
    if all(functions) and (function := functions[0]):
        return lambda column, node, context: function(column)
    tensor = getattr(_torch.loaded("torch"), "Tensor", ())
    numbers, arrays = (
        (int, float, complex, np.number, np.bool_),
        (np.ndarray, tensor, _pillow.IMAGE),
    )
    choices: list[tuple[Any, Stack]] = [
        (tensor, lambda column, node, context: stack_tensors(column, node.path, context)),
        (numbers, lambda column, node, context: stack_numbers(column, context)),
        (
            (str, bytes),
            lambda column, node, context: tuple(column) if node.is_in_sequence else column,
        ),
        (
            (numbers, arrays),
            lambda column, node, context: stack_arrays(
                list(map(_planes, column)), node.path, context
            ),
        ),
        (list, _stack_lists),
    ]
    for bases, stack in choices:
        if all(issubclass(kind, bases) for kind in types):
            return stack
    if type(None) in types or not any(issubclass(kind, (arrays, list)) for kind in types):
        return _as_list
    return _refuse


def _stack_results(column: list[Any], node: Node, context: Context) -> Any:
    """Where the pool has written them one after the other, that is the batch."""
    first = column[0]
    if type(first) is Result and not _torch.registered_collation(first.kind):
        places = [
            one.number if type(one) is Result and one.stack is first.stack else -1 for one in column
        ]
        if places == list(range(first.stack.count)):
            return first.stacked(context.buffers.delivery)
    column = [one.value() if type(one) in (Result, Picture) else one for one in column]
    return stack_for(_core.types_of(column))(column, node, context)  # type: ignore[misc,arg-type]


def _model(column: list[Any], node: Node, context: Context) -> Any:
    return column[0]


def _as_list(column: list[Any], node: Node, context: Context) -> list[Any]:
    return context.as_list(column)


def _refuse(column: list[Any], node: Node, context: Context) -> Any:
    raise context.difference(
        node.path, list(map(type, column)), lambda row: f"is a {type(column[row]).__name__}"
    )


def _stack_lists(column: list[Any], node: Node, context: Context) -> Any:
    leaf: Any = next(filter(None, column), None)
    while isinstance(leaf, list) and leaf:
        leaf = leaf[0]
    if isinstance(leaf, int | float | complex | np.number | np.bool_):
        return stack_number_lists(column, node.path, context)
    return _as_list(column, node, context)


def _planes(leaf: Any) -> Any:
    return np.atleast_3d(np.asarray(leaf)).transpose(2, 0, 1) if _pillow.is_image(leaf) else leaf


def without_pillow(value: Any) -> Any:
    """A Python step may end on PIL images. In a batch they are channels first, like the rest."""
    return map_leaves(_planes, value)


def collate_results(values: list[Any], path: Path, context: Context) -> Any:
    """Of fields that could not be written into a batch. A Python step may return any nest."""
    columns = Columns(list(map(flatten, values)), context, path)
    columns.stack(Memo(stack_for))
    for at in columns.pending:
        columns.values[at] = [part.node.unflatten(part.leaves) for part in columns.values[at]]
    return columns.root.unflatten(columns.values, True)
