"""What the passes of one loader have in common: settings, buffers, the cache and the index."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from fastload import _core
from fastload.batching.stacking import Ragged
from fastload.fields.spec import FieldSpec, Shape
from fastload.libraries.delivery import Delivery
from fastload.native.buffers import Buffers
from fastload.native.fallback import op_for
from fastload.native.index import Index
from fastload.native.limits import Limits
from fastload.native.load import Route, check_transform
from fastload.native.op import Op
from fastload.usercode.runner import UserCode


@dataclass(frozen=True)
class Settings:
    delivery: Delivery
    exact_decode: bool
    channels_last: bool
    cache_bytes: int
    index: bool | str
    ragged: Ragged
    collate_fn: Callable[[Any], Any] | None
    is_batched: bool
    limits: Limits

    @property
    def collates(self) -> bool:
        """Otherwise the user's code gets single samples."""
        return self.is_batched and self.collate_fn is None


class Feed:
    def __init__(self, settings: Settings, user_code: UserCode, depth: int) -> None:
        """`depth` is the number of buffers that a steady loop needs."""
        self.settings, self.user_code = settings, user_code
        self.buffers = Buffers(settings.delivery, depth)
        self._cache = _core.Store(settings.cache_bytes) if settings.cache_bytes else None
        self.index = Index(settings.index)
        # For Stacks. Bounded, in case a dataset has a new transform for each pass.
        self.shapes_for: Callable[[Op, tuple[FieldSpec, ...]], dict[Any, Shape]]
        self.shapes_for = functools.lru_cache(64)(lambda op, specs: {})
        self._identities: dict[tuple[Op, tuple[FieldSpec, ...]], int] = {}

    def route(self, op: Op, specs: tuple[FieldSpec, ...], root: str | None = None) -> Route:
        check_transform(op, specs)
        op = op_for(op, specs)
        identity = 0
        if self._cache:  # equal ops share their cached images from pass to pass
            identity = self._identities.setdefault((op, specs), len(self._identities))
        recipe = _core.Recipe(
            op,
            specs,
            root,
            exact_decode=self.settings.exact_decode,
            channels_last=self.settings.channels_last,
            cache=self._cache,
            identity=identity,
            may_seek=bool(self.settings.index),
            indexes=self.index.native,
            limits=self.settings.limits,
        )
        return Route(recipe, specs, op.views, root)
