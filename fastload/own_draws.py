"""A sampler's own torch generator, whose state a pass moves on."""

from __future__ import annotations

import base64
from typing import Any

from fastload import _torch

_REMEMBERED = 64  # epochs; a short one may be planned many ahead


class OwnDraws:
    """Remembers where each epoch's draws began, so that the epoch can be drawn again."""

    def __init__(self, samplers: list[Any]) -> None:
        generators = (getattr(sampler, "generator", None) for sampler in samplers)
        self._generator: Any = next((one for one in generators if hasattr(one, "get_state")), None)
        self._starts: dict[int, bytes] = {}

    def _start(self, epoch: int) -> bytes:
        return self._starts.get(epoch) or self._generator.get_state().numpy().tobytes()

    def begin(self, epoch: int) -> None:
        if self._generator is not None:
            self._starts[epoch] = start = self._start(epoch)
            torch = _torch.module()
            self._generator.set_state(torch.frombuffer(bytearray(start), dtype=torch.uint8))
            if len(self._starts) > _REMEMBERED:
                del self._starts[next(iter(self._starts))]

    def saved(self, epoch: int) -> str | None:
        return None if self._generator is None else base64.b64encode(self._start(epoch)).decode()

    def restore(self, epoch: int, saved: str | None) -> None:
        if saved:
            self._starts = {epoch: base64.b64decode(saved)}
