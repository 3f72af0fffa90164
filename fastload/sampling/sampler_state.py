"""The generators that a sampler or a stream holds, whose state a pass moves on."""

from __future__ import annotations

import base64
import json
import random
import zlib
from typing import Any, TypeAlias

import numpy as np

from fastload.libraries import _torch

_REMEMBERED = 64  # epochs; a short one may be planned many ahead

States: TypeAlias = dict[str, Any]  # by "<number of the holder>.<attribute>"


class OwnDraws:
    """Remembers where each epoch's draws began, so that the epoch can be drawn again."""

    def __init__(self, holders: list[Any], rank: int | None) -> None:
        """`rank` is that of a sampler that shards."""
        self._holders, self._rank = holders, rank
        self._starts: dict[int, States] = {}
        self._origin = zlib.crc32(_encoded(self._states()))

    def _generators(self) -> dict[str, Any]:
        """Looked up each time, since a `set_epoch` may replace them."""
        found = {}
        for number, holder in enumerate(self._holders):
            values = {**getattr(holder, "__dict__", {})}
            values["generator"] = getattr(holder, "generator", None)  # it may be a property
            for name, value in values.items():
                if _is_own_generator(value):
                    found[f"{number}.{name}"] = value
        return found

    def _states(self) -> States:
        return {name: _state_of(generator) for name, generator in self._generators().items()}

    def _set(self, states: States) -> None:
        for name, generator in self._generators().items():
            if name in states:
                _set_state(generator, states[name])

    def begin(self, epoch: int) -> None:
        self._set(self._starts.setdefault(epoch, self._states()))
        if len(self._starts) > _REMEMBERED:
            del self._starts[next(iter(self._starts))]

    def saved(self, epoch: int) -> str | None:
        if not (states := self._starts.get(epoch) or self._states()):
            return None
        if self._torchs_name(states) and len(states) == 1:
            return str(*states.values())
        record = {"rank": self._rank, "origin": self._origin, "states": states}
        return base64.b64encode(_encoded(record)).decode()

    def restore(self, epoch: int, saved: str | None, is_begun: bool) -> None:
        self._starts = {}
        if not saved:
            return
        if (data := base64.b64decode(saved)).startswith(b'{"rank"'):
            record = json.loads(data)
            if record["rank"] != self._rank and record["origin"] != self._origin:
                return  # each rank has a seed of its own, and they must not come to draw alike
            states, self._origin = record["states"], record["origin"]
        else:
            states = {self._torchs_name(self._states()): saved}
        self._set(states)
        if is_begun:  # otherwise the sampler's set_epoch is yet to come, and may seed it anew
            self._starts[epoch] = states

    @staticmethod
    def _torchs_name(states: States) -> str:
        """That of the `generator` that torch's samplers have, which alone is saved bare."""
        names = (name for name in states if name.endswith(".generator"))
        return next((name for name in names if isinstance(states[name], str)), "")


def _encoded(value: Any) -> bytes:
    return json.dumps(value, default=lambda array: array.tolist()).encode()


def _is_own_generator(value: Any) -> bool:
    """The global ones are seeded by the loader instead."""
    if (torch := _torch.loaded("torch")) and isinstance(value, torch.Generator):
        return value is not torch.default_generator
    if isinstance(value, random.Random):
        return not isinstance(value, random.SystemRandom)
    if isinstance(value, np.random.RandomState):
        return value is not np.random.mtrand._rand
    return isinstance(value, np.random.Generator)


def _state_of(generator: Any) -> Any:
    if isinstance(generator, random.Random):
        return generator.getstate()
    if isinstance(generator, np.random.RandomState):
        return generator.get_state(legacy=False)
    if isinstance(generator, np.random.Generator):
        return generator.bit_generator.state
    return base64.b64encode(generator.get_state().numpy()).decode()


def _set_state(generator: Any, state: Any) -> None:
    if isinstance(generator, random.Random):
        version, words, spare = state
        generator.setstate((version, tuple(words), spare))
    elif isinstance(generator, np.random.RandomState):
        generator.set_state(state)
    elif isinstance(generator, np.random.Generator):
        generator.bit_generator.state = state
    else:
        data = np.frombuffer(bytearray(base64.b64decode(state)), np.uint8)
        generator.set_state(_torch.from_array(data, ""))
