"""Parting a sample's work where the library's own calls are in it.

Those calls need the GIL. The native work before them does not, so the pool does that first.
"""

from __future__ import annotations

import functools
import math

from fastload._core import Block
from fastload.deferral.blocks import (
    Job,
    Memory,
    Output,
    as_computed,
    carrier,
    compute,
    roots_of,
)
from fastload.native.buffers import Buffers, Bytes

# For what lies between the stages. Past it, a job does all of its work in the second.
_SCRATCH_BYTES, _SCRATCH_BYTES_A_JOB = 64 << 20, 1 << 20
_ALIGNMENT = 64


class _Scratch:
    def __init__(self, buffers: Buffers, jobs: int) -> None:
        self._buffers, self._free = buffers, max(_SCRATCH_BYTES, jobs * _SCRATCH_BYTES_A_JOB)
        self._memory: Bytes | None = None

    def take(self, blocks: list[Block]) -> dict[Block, Memory] | None:
        sizes = [math.prod(block.shape) * carrier(block.dtype).itemsize for block in blocks]
        if sum(sizes) + _ALIGNMENT * len(sizes) > self._free:
            return None
        if self._memory is None:
            self._memory = self._buffers.scratch(self._free)
        taken = {}
        for block, size in zip(blocks, sizes, strict=True):
            start = self._free = (self._free - size) // _ALIGNMENT * _ALIGNMENT
            taken[block] = self._memory[start : start + size].view(carrier(block.dtype))
        return taken


def _split(outputs: list[Output], scratch: _Scratch) -> Job:
    calls = [call for root in roots_of([one[0] for one in outputs]) if (call := root.call)]
    if not calls:
        return outputs
    inputs = [
        block
        for call in calls
        for block in call.inputs
        if not any(frame.root.call for frame in block.frames) and as_computed(block) is None
    ]
    if not inputs or (made := scratch.take(inputs)) is None:
        return [], functools.partial(compute, outputs)
    first = [one for block, memory in made.items() for one in block.outputs(memory)]
    second: list[Output] = []
    for one in outputs:
        (second if one[0].root.call else first).append(one)
    return first, functools.partial(compute, second, made)


def in_stages(jobs: list[list[Output]], buffers: Buffers) -> list[Job]:
    scratch = _Scratch(buffers, len(jobs))
    return [_split(outputs, scratch) for outputs in jobs]
