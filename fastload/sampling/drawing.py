"""Drawing the items of a user's sampler or stream, with random numbers that a resume repeats."""

from __future__ import annotations

import copy
import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from fastload import _core
from fastload.libraries import _torch
from fastload.usercode.runner import Function, Keys, Outcomes, Runner

Calls = Callable[[Function, list[Any], Keys, Function | None, bool], Outcomes]


class Draw(NamedTuple):
    """What is asked of a sampler or a stream for one epoch."""

    epoch: int
    key: int
    size: int  # of a chunk
    runner: Runner
    then: Function | None
    only_looks: bool  # so the next pass must get the same items


def chunks(items: Iterable[Any], size: int) -> Iterator[list[Any]]:
    rest = iter(items)
    return iter(lambda: list(itertools.islice(rest, size)), [])


def drawn(
    items: Iterator[Any], key: int, size: int, calls: Calls, then: Function | None
) -> Iterator[list[Any]]:
    """Chunks of so many items, each item under a key of its own. `then` gets it at once."""
    for start in itertools.count(0, size):
        results, errors = calls(
            next, [items] * size, _core.sample_keys(key, start, 1, size), then, True
        )
        if errors and not isinstance(errors[len(results) - 1], StopIteration):
            raise errors.popitem()[1]
        has_ended = bool(errors)
        if chunk := results[: len(results) - has_ended]:
            errors.clear()
            yield chunk
        if has_ended:
            return


def self_seeded(sampler: Any, key: int) -> Any:
    """A copy that needs no global generator, for the samplers whose code is known. Else None."""
    if type(sampler) in (list, tuple, range, np.ndarray):
        return sampler
    if not type(sampler).__module__.startswith("torch.utils.data."):
        return None
    if _torch.draws_as(sampler, "SequentialSampler", "DistributedSampler"):
        return sampler
    clone, torch = copy.copy(sampler), _torch.module()
    if _torch.draws_as(sampler, "BatchSampler"):
        clone.sampler = self_seeded(sampler.sampler, key)
        return None if clone.sampler is None else clone
    if not _torch.is_random_sampler(sampler):
        return None
    if sampler.generator in (None, torch.default_generator):
        clone.generator = torch.Generator().manual_seed(_core.torch_seed(_core.branch_key(key, 0)))
        if sampler.generator is None and _torch.draws_as(sampler, "RandomSampler"):
            clone.generator.manual_seed(_torch.draw_seed(clone.generator))  # as it does itself
    return clone
