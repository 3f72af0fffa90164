"""What takes the place of a sample's stand-ins while the pool computes them."""

from __future__ import annotations

from typing import Any

import numpy as np

from fastload._core import Block, Storage, View
from fastload.deferral import arrays
from fastload.deferral.blocks import (
    Output,
    planes_in,
    room_for,
)
from fastload.deferral.images import as_real
from fastload.deferral.stacks import Row, Stack
from fastload.deferral.standins import note
from fastload.deferral.views import (
    array_over,
    memory_of,
)
from fastload.libraries.delivery import Delivery
from fastload.usercode.current import current


class Result:
    """Stands among a sample's leaves for an array or a tensor of this type, as a row of a stack."""

    __slots__ = ("kind", "number", "stack")

    def __init__(self, stack: Stack, number: int, kind: type) -> None:
        self.stack, self.number, self.kind = stack, number, kind

    def stacked(self, delivery: Delivery) -> Any:
        """Its whole stack."""
        stack = self.stack
        shape, strides = (stack.count, *stack.shape), (stack.size, *stack.strides)
        if stack.tensor is not None:
            return stack.tensor.as_strided(shape, strides)
        array = array_over(View(Storage(None, stack.dtype, 0), shape, strides), stack.memory)
        return delivery.wrap(array.view(bool) if stack.dtype == "bool" else array, stack.dtype)

    def value(self) -> Any:
        """A stand-in while a `collate_fn` is being recorded, and otherwise the real thing."""
        stack, recorder = self.stack, current.recorder
        view = View(Row(stack, self.number), stack.shape, stack.strides)
        if self.kind is np.ndarray:
            if recorder and recorder.defers_arrays:
                return arrays.array_of(view)
            return array_over(view, memory_of(view.storage, "")).view(stack.dtype)
        from fastload.deferral import tensors

        if recorder:
            return tensors.tensor_of(view, self.kind)
        tensor = tensors.tensor_over(view, "")
        return tensor if type(tensor) is self.kind else tensor.as_subclass(self.kind)


class Picture:
    """Stands among a sample's leaves for a PIL image."""

    __slots__ = ("_block", "_memory", "image")

    def __init__(self, image: Any) -> None:
        self.image, self._block = image, Block([image._node], "nchw")

    def outputs(self) -> list[Output]:
        if self._block.frames[0].value is not None:
            return []
        self._memory = room_for(self._block)
        return self._block.outputs(self._memory)

    def finish(self) -> None:
        """Whatever is recorded on it from now on starts from these pixels."""
        if (node := self._block.frames[0]).value is None:
            node.value = planes_in(self._block, self._memory)

    def value(self) -> Any:
        return note(self.image) if current.recorder else as_real(self.image, "")
