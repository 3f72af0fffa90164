"""The memory that a batch's results are written into, and that `torch.stack` can hand over."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from fastload._core import Block, Node, Storage, View, dense_strides
from fastload.deferral.blocks import Memory, planes_in
from fastload.deferral.views import Shape, frames_for, memory_of, order_of


class Stack:
    """Some results of one shape, one after the other. `again` computes one of them anew."""

    def __init__(self, shape: Shape, dtype: str, count: int = 0) -> None:
        self.shape, self.dtype, self.size, self.count = shape, dtype, math.prod(shape), count
        self.strides = dense_strides(shape)
        self.memory: Memory = np.empty(0)
        self.tensor: Any = None  # flat, if torch pinned it
        self.kind: type = np.ndarray  # of the rows of a field
        self.again: Callable[[int], Memory] | None = None
        self.given: set[int] = set()  # the rows whose memory is now the user's, to write to

    def back(self, storage: Storage, start: int = 0) -> Storage:
        """Gives it the memory from this row on."""
        part = slice(start * self.size, start * self.size + storage.size)
        storage.memory, storage.block = self.memory[part], None
        storage.tensor = None if self.tensor is None else self.tensor[part]
        return storage


class Rows(Storage):
    """Part of a stack. It takes its memory only when it is used, and nobody has that until then."""

    __slots__ = ("number", "stack")

    def __init__(self, stack: Stack, number: int = 0, count: int = 1) -> None:
        super().__init__(None, stack.dtype, count * stack.size)
        self.stack, self.number = stack, number

    def fill(self) -> None:
        self.stack.back(self, self.number)


class Row(Rows):
    __slots__ = ()

    def fill(self) -> None:
        stack = self.stack
        if self.number in stack.given and stack.again:
            self.memory = stack.again(self.number)
        else:
            stack.given.add(self.number)
            super().fill()


def is_unused(view: View | None) -> bool:
    """Whether it shows rows that are computed, and have neither been given out nor reopened."""
    storage = view.storage if view else None
    return isinstance(storage, Rows) and storage.memory is None and storage.block is None


def reopen(view: View) -> View:
    """Makes unused rows recorded again, so that work on them can be.

    Their memory is only read from then on. Whoever needs the pixels gets a copy.
    """
    if is_unused(view):
        rows: Any = view.storage
        stack = rows.stack
        stored = (stack.shape[dim] for dim in order_of(stack.strides))
        count, frame, order = frames_for((rows.size // stack.size, *stored))
        nodes = [Node(*frame, stack.dtype) for _ in range(count)]
        block = Block(nodes, order)
        for node, memory in zip(nodes, memory_of(rows, "").reshape(count, -1), strict=True):
            node.value = planes_in(block, memory)
        rows.block, rows.memory, rows.tensor = block, None, None
    return view


def ready_batch(parts: Sequence[Any], dim: int, stacks: bool) -> View | None:
    """The stack itself, if these are all of its rows in order, and none has been used."""
    first = getattr(parts[0], "_view", None)
    if dim or not first or type(first.storage) is not Row:
        return None
    stack, shape = first.storage.stack, first.shape
    if stack.given or len(parts) != stack.count:
        return None
    for number, view in enumerate(one._view for one in parts):
        if type(row := view.storage) is not Row or not view.is_dense:
            return None
        if (row.stack, row.number, view.shape) != (stack, number, shape):
            return None
    stack.given.update(range(stack.count))
    shape = (stack.count, *shape) if stacks else (stack.count * shape[0], *shape[1:])
    return View(Rows(stack, 0, stack.count), shape, dense_strides(shape))
