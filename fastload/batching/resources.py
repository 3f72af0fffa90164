"""What the passes of one loader have in common: settings, buffers, the cache and the index."""

from __future__ import annotations

import itertools
import weakref
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from fastload import _core
from fastload.batching.placement import Placement
from fastload.batching.stacking import Ragged
from fastload.deferral.recorder import Deferral, Recorder
from fastload.fields.spec import FieldSpec
from fastload.libraries.delivery import Delivery
from fastload.native.buffers import Buffers
from fastload.native.index import Index
from fastload.native.limits import Limits
from fastload.native.op import IDENTITY, Op
from fastload.native.pipeline import Pipeline, compiled
from fastload.usercode.runner import Runner


@dataclass(frozen=True)
class Settings:
    delivery: Delivery
    exact_decode: bool
    channels_last: bool
    cache_bytes: int
    index: bool | str
    ragged: Ragged
    is_batched: bool
    limits: Limits
    defer: bool


class Resources:
    def __init__(self, settings: Settings, runner: Runner, depth: int) -> None:
        """`depth` is the number of buffers that a steady loop needs."""
        self.settings, self.runner = settings, runner
        self.buffers, self.index = Buffers(settings.delivery, depth), Index(settings.index)
        self._cache = _core.Store(settings.cache_bytes) if settings.cache_bytes else None
        self._identities: dict[tuple[Op, tuple[FieldSpec, ...]], int] = {}
        self._numbers = itertools.count()  # two threads must not give two ops one identity
        self.deferral = Deferral(self._recipe_for()) if settings.defer else None
        self._placements: dict[tuple[Op, tuple[FieldSpec, ...]], Placement] = {}

    def _recipe_for(self) -> Callable[[FieldSpec], _core.Recipe]:
        own = weakref.proxy(self)  # a cycle would keep the buffers after the loader has gone
        return lambda spec: own.compile(IDENTITY, (spec,))[0].recipe

    def recorder(
        self, code: list[Any], can_repeat: bool = True, collates: bool = False
    ) -> Recorder | None:
        if self.deferral is None:
            return None
        return Recorder(self.deferral, self.runner, code, can_repeat, collates)

    def compile(
        self, op: Op, specs: tuple[FieldSpec, ...], root: str | None = None
    ) -> tuple[Pipeline, Placement]:
        """Equal ops share their cached images, and what is known of their shapes."""
        settings, key = self.settings, (op, specs)
        pipeline = compiled(
            op,
            specs,
            root,
            exact_decode=settings.exact_decode,
            channels_last=settings.channels_last,
            cache=self._cache,
            identity=self._identities.setdefault(key, next(self._numbers)) if self._cache else 0,
            may_seek=bool(settings.index),
            indexes=self.index.native,
            limits=settings.limits,
        )
        if len(self._placements) > 64:  # a program may have a new transform for each pass
            self._placements.clear()
        if (placement := self._placements.get(key)) is None:
            placement = Placement(pipeline, self.buffers, settings.channels_last)
        return pipeline, self._placements.setdefault(key, placement)
