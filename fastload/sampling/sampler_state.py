"""What a pass moves on in a sampler or a stream: its generators, and its own `state_dict`."""

from __future__ import annotations

import base64
import collections
import contextlib
import copy
import itertools
import json
import random
import zlib
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeAlias, cast

import numpy as np

from fastload.libraries import _torch
from fastload.usercode.current import current
from fastload.usercode.runner import Runner, only

_REMEMBERED = 64  # epochs; a short one may be planned many ahead

States: TypeAlias = dict[str, Any]  # by "<number of the holder>.<attribute>"


class OwnGenerators:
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


class OwnStates:
    """Some samplers restart their epoch from a `state_dict`, and some go on where they were.

    Both draw the whole epoch again from one that is taken just after `iter()`. That one is stale if
    `__iter__` is a generator, and too late if it counts the epoch. So the state after the first
    item is kept as a check, and others are tried where it fails.
    """

    def __init__(self, holders: list[Any]) -> None:
        names = ("state_dict", "load_state_dict")
        self._holders = [one for one in holders if all(hasattr(one, name) for name in names)]
        self._records: dict[int, dict[str, Any]] = {}  # by epoch
        self._to_replay: dict[str, Any] | None = None
        self._unfinished: dict[int, list[Any] | None] = {}
        self._initial: list[Any] | None = None

    def iterate(
        self, items: Iterable[Any], epoch: int, rewind: Callable[[], None]
    ) -> Iterator[Any]:
        """`rewind` puts back the holders' generators."""
        return self._recording(items, epoch, rewind) if self._holders else itertools.chain(items)

    def _states(self) -> list[Any]:
        return [copy.deepcopy(one.state_dict()) for one in self._holders]

    def _load(self, states: list[Any]) -> None:
        for holder, state in zip(self._holders, states, strict=True):
            holder.load_state_dict(copy.deepcopy(state))

    def _recording(
        self, items: Iterable[Any], epoch: int, rewind: Callable[[], None]
    ) -> Iterator[Any]:
        if (record := self._records.get(epoch)) is not None:
            iterator = self._restarted(items, record, rewind)
        else:
            if earlier := self._to_replay:  # the end of an epoch is reached only by going there
                count = None if earlier["has_ended"] else earlier["drawn"]
                collections.deque(
                    itertools.islice(self._restarted(items, earlier, rewind), count), 0
                )
                rewind()
            if before := self._unfinished.get(epoch):  # Ctrl-C came before its first item
                self._load(before)
            before = before or self._states_before_iter()
            self._unfinished, self._initial = {epoch: before}, self._initial or before
            iterator, states, check = self._started(items)
            record = {"states": states, "before": before, "check": check}
        record = {**record, "epoch": epoch, "drawn": 0, "has_ended": False}
        self._records[epoch], self._to_replay, self._unfinished = record, None, {}
        for item in iterator:
            record["drawn"] += 1
            yield item
        record["has_ended"] = True

    def _states_before_iter(self) -> list[Any] | None:
        with contextlib.suppress(Exception):  # it may have no state until it is iterated
            return self._states()
        return None

    def _started(self, items: Iterable[Any]) -> tuple[Iterator[Any], list[Any], int]:
        """With the states just after `iter()`, and a check of those after the first item."""
        iterator, states = iter(items), self._states()
        first = list(itertools.islice(iterator, 1))
        check = zlib.crc32(_encoded([len(first), self._states()]))
        return itertools.chain(first, iterator), states, check

    def _restarted(
        self, items: Iterable[Any], record: dict[str, Any], rewind: Callable[[], None]
    ) -> Iterator[Any]:
        def start(states: list[Any]) -> tuple[Iterator[Any], list[Any], int]:
            rewind()
            self._load(states)
            return self._started(items)

        self._initial = self._initial or self._states_before_iter()
        key = current.call.key if current.call else 0
        for states in filter(None, (record["states"], record["before"], self._initial)):
            iterator, _, check = only(Runner().here(start, [states], [key]))
            if check == record["check"]:
                return cast(Iterator[Any], iterator)
        return start(record["states"])[0]

    def forget_before(self, epoch: int) -> None:
        self._records = {one: self._records[one] for one in self._records if one >= epoch}

    def saved(self, epoch: int) -> dict[str, Any] | None:
        record = self._records.get(epoch)
        if not any(hasattr(one, "set_epoch") for one in self._holders):
            record = record or self._records.get(epoch - 1)
        return copy.deepcopy(record)

    def restore(self, epoch: int, record: dict[str, Any] | None) -> None:
        fits = record and len(record["states"]) == len(self._holders)
        self._records = {record["epoch"]: copy.deepcopy(record)} if record and fits else {}
        self._to_replay = self._records.get(epoch - 1)


def _encoded(value: Any) -> bytes:
    def plain(one: Any) -> Any:
        return one.tolist() if hasattr(one, "tolist") else type(one).__name__

    return json.dumps(value, default=plain, skipkeys=True).encode()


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
