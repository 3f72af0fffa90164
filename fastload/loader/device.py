"""Copying batches to a device, ahead of the loop that uses them."""

from __future__ import annotations

from typing import Any

from fastload.batching.flattening import map_leaves
from fastload.libraries import _torch
from fastload.native.load import Work


class Copier:
    """A copy to a GPU runs on a stream of its own, beside the training step before it."""

    def __init__(self, device: Any) -> None:
        self._torch, self._device = _torch.module(), device
        self._stream = self._torch.cuda.Stream(device) if device.type == "cuda" else None

    def after(self, work: Work[Any]) -> Work[Any]:
        """Starts the copy as soon as `work` is done. Its result is for `hand_over`."""
        batch = yield from work
        copies: list[Any] = []
        if self._stream is None:
            return self._moved(batch, copies), None, []
        with self._torch.cuda.stream(self._stream):
            return self._moved(batch, copies), self._stream.record_event(), copies

    def _moved(self, batch: Any, copies: list[Any]) -> Any:
        def move(tensor: Any) -> Any:
            # Only CUDA's allocator keeps the source alive until the copy is over.
            copy = tensor.to(self._device, non_blocking=self._stream is not None and tensor.is_cpu)
            if copy is not tensor:
                copies.append(copy)
            return copy

        return map_leaves(
            lambda leaf: _torch.copied(leaf, move) if _torch.is_tensor(leaf) else leaf, batch
        )

    def hand_over(self, result: tuple[Any, Any, list[Any]]) -> Any:
        batch, copied, copies = result
        if copied is not None:
            consumer = self._torch.cuda.current_stream(self._device)
            consumer.wait_event(copied)
            for copy in copies:  # or a later copy could get its memory while the step reads it
                copy.record_stream(consumer)
        return batch
