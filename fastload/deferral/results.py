"""A sample's recorded values on their way into a batch, and from there to a `collate_fn`."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from fastload.deferral import arrays
from fastload.deferral.blocks import Block, Memory, Output, dense_strides
from fastload.deferral.images import as_real
from fastload.deferral.standins import note
from fastload.deferral.views import Shape, Storage, View
from fastload.libraries.delivery import Delivery
from fastload.usercode.current import current


class Stack:
    """The memory of some results of one shape, one after the other."""

    def __init__(self, shape: Shape, dtype: str) -> None:
        self.shape, self.dtype, self.size, self.count = shape, dtype, math.prod(shape), 0
        self.memory: Memory = np.empty(0)
        self.tensor: Any = None  # flat, if torch pinned it
        # Once the user has had a row, or all of them, that memory is theirs to write to.
        self.has_given_row = self.is_given = False

    def storage(self, start: int, count: int) -> Storage:
        return self.fill(Storage(None, self.dtype, count * self.size), start)

    def fill(self, storage: Storage, start: int) -> Storage:
        part = slice(start * self.size, start * self.size + storage.size)
        storage.memory = self.memory[part]
        storage.tensor = None if self.tensor is None else self.tensor[part]
        return storage


class Result:
    """Stands among a sample's leaves for an array or a tensor of this type."""

    __slots__ = ("again", "is_given", "kind", "number", "stack", "strides")

    def __init__(
        self, stack: Stack, kind: type, strides: Shape, again: Callable[[], Memory]
    ) -> None:
        self.stack, self.kind, self.strides, self.again = stack, kind, strides, again
        self.number, stack.count, self.is_given = stack.count, stack.count + 1, False

    def stacked(self, delivery: Delivery) -> Any:
        """Its whole stack."""
        stack = self.stack
        shape, strides = (stack.count, *stack.shape), (stack.size, *self.strides)
        if stack.tensor is not None:
            return stack.tensor.as_strided(shape, strides)
        array = View(Storage(None, stack.dtype, 0), shape, strides).over(stack.memory)
        return delivery.wrap(array.view(bool) if stack.dtype == "bool" else array, stack.dtype)

    def value(self) -> Any:
        """A stand-in while a `collate_fn` is being recorded, and otherwise the real thing."""
        view, recorder = View(_Row(self), self.stack.shape, self.strides), current.recorder
        if self.kind is np.ndarray:
            if recorder and recorder.defers_arrays:
                return arrays.array_of(view)
            return view.over(view.storage.force("")).view(self.stack.dtype)
        from fastload.deferral import tensors

        if recorder:
            return tensors.tensor_of(view, self.kind)
        tensor = tensors.tensor_over(view, "")
        return tensor if type(tensor) is self.kind else tensor.as_subclass(self.kind)


class _Row(Storage):
    """Stacking all the rows of a Stack takes no copy, if none has been used before."""

    __slots__ = ("result",)

    def __init__(self, result: Result) -> None:
        super().__init__(None, result.stack.dtype, result.stack.size)
        self.result = result

    def force(self, use: str) -> Memory:
        if self.memory is None:
            if (stack := self.result.stack).is_given or self.result.is_given:
                self.memory = self.result.again()
            else:
                stack.has_given_row = self.result.is_given = True
                stack.fill(self, self.result.number)
        return super().force(use)

    def stacked(self, views: Sequence[View], dim: int, stacks: bool) -> View | None:
        stack, shape = self.result.stack, views[0].shape
        if dim or stack.is_given or stack.has_given_row or len(views) != stack.count:
            return None
        for number, view in enumerate(views):
            result = getattr(view.storage, "result", None)
            if not result or (result.stack, result.number, view.shape) != (stack, number, shape):
                return None
            if not view.is_dense:
                return None
        stack.is_given = True
        shape = (stack.count, *shape) if stacks else (stack.count * shape[0], *shape[1:])
        return View(stack.storage(0, stack.count), shape, dense_strides(shape))


class Picture:
    """Stands among a sample's leaves for a PIL image."""

    __slots__ = ("_block", "_memory", "image")

    def __init__(self, image: Any) -> None:
        self.image, self._block = image, Block([image._node], "nchw")

    def outputs(self) -> list[Output]:
        if self._block.frames[0].value is not None:
            return []
        self._memory = self._block.room()
        return self._block.outputs(self._memory)

    def finish(self) -> None:
        """Whatever is recorded on it from now on starts from these pixels."""
        if (node := self._block.frames[0]).value is None:
            node.value = self._block.planes(self._memory)

    def value(self) -> Any:
        return note(self.image) if current.recorder else as_real(self.image, "")
