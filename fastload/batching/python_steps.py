"""Recording the Python steps of the loader's own transform.

A step gets stand-ins for the planes that the core has made, and the pool does what it records.
A sample that is just one photo is not even decoded first. If the step only adds native steps to it,
the core loads it anew with those in the step's place, and so decodes only the crop.
"""

from __future__ import annotations

import functools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastload import _core
from fastload._core import Block, Node, View
from fastload.batching.computing import Computation
from fastload.batching.flattening import flatten
from fastload.deferral import arrays
from fastload.deferral.blocks import Call, call_node, force, planes_in
from fastload.deferral.images import RecordedImage
from fastload.deferral.operations import pending
from fastload.deferral.recorder import Recorder
from fastload.deferral.results import Picture, Result
from fastload.deferral.views import frame_of
from fastload.fields.spec import PLAIN_MODES
from fastload.native.buffers import Buffers
from fastload.native.load import Load, Paused, Work
from fastload.native.op import Planes, Stage
from fastload.usercode.current import current
from fastload.usercode.runner import Runner


@functools.lru_cache(64)
def _table(conversion: tuple[tuple[float, float], ...]) -> Node:
    """In the core's own precision."""
    scale, bias = np.array(conversion, np.float32).T[..., None, None]
    return Node(len(scale), 1, 256, "float32", np.arange(256, dtype=np.float32) * scale + bias)


class RecordedSteps:
    def __init__(self, recorder: Recorder, runner: Runner, buffers: Buffers) -> None:
        self._recorder, self._runner, self._buffers = recorder, runner, buffers
        self._needs_pixels = [False]  # once steps have proved to, the pool makes them first

    def prepare(self, load: Load) -> None:
        if not self._needs_pixels[0] and any(one.recipe.python_steps for one in load.distinct):
            load.native.make_lazy()
            load.native.is_brief = True

    def __call__(
        self, load: Load, paused: list[Paused], keys: list[int]
    ) -> Work[dict[int, Exception]]:
        load.native.is_brief = False
        given = {slot: self._given(load, slot) for slot, _ in paused}

        def call(one: Paused) -> Stage:
            return load.call(*one, [node and _planes(node) for node in given[one[0]]])

        def record(one: Paused) -> Stage | None:
            stage, slot = call(one), one[0]
            nodes = [_node_of(value, stage.is_final) for value in stage.values]
            root = given[slot][0] and given[slot][0].root
            if root and root.call and (last := nodes[0]) and last.root is root:
                chains[slot] = root, last
                return stage._replace(values=[])
            chains.pop(slot, None)
            values = zip(nodes, stage.values, strict=True)
            as_planes = [Planes(_planes(node, False)) if node else one for node, one in values]
            return stage if stage.is_final else stage._replace(values=as_planes)

        chains: dict[int, tuple[Node, Node]] = {}
        stages, errors = self._recorder.each(record, paused, keys)
        self._needs_pixels[0] |= 2 * len(chains) < len(paused) - len(errors)
        computation = Computation(self._recorder, self._buffers)
        # Views share a key where a step comes before them, so their positions stand in.
        flats = [
            stage and computation.add(at, flatten(stage.values)) for at, stage in enumerate(stages)
        ]
        stages = [stage and stage._replace(values=[]) for stage in stages]
        failures = yield from computation.run()
        for at, (slot, _) in enumerate(paused):
            if at in errors:
                continue
            try:
                if at in failures or keys[at] in failures:
                    (stage,), failed = self._runner.here(call, [paused[at]], [keys[at]])
                    for error in failed.values():
                        raise error
                    load.resume(slot, stage)
                elif slot in chains:
                    load.replay(slot, stages[at], chains[slot])
                else:
                    load.resume(slot, stages[at]._replace(values=_values(flats[at])))
            except Exception as error:
                errors[at] = error
        return errors

    def _given(self, load: Load, slot: int) -> list[Any]:
        """A node for each field that has pixels."""
        if (unmade := load.native.unmade(slot)) is None:
            each = load.planes_for_python(slot)
            return [one if one is None else _value_node(one) for one in each]
        shape, conversion = unmade
        make = functools.partial(
            _made, load.inputs(slot), load.recorded.get(slot, []), shape, self._needs_pixels
        )
        node = call_node(shape, Call("decode", make, ()))
        return [node.then("lookup", operand=_table(conversion)) if conversion else node]


def _value_node(planes: NDArray[Any]) -> Node:
    channels, height, width = planes.shape
    return Node(channels, height, width, planes.dtype.name, planes)


def _made(inputs: Any, recorded: list[Any], shape: Any, needs_pixels: list[bool]) -> NDArray[Any]:
    needs_pixels[0] |= current.call is not None
    batch, itself = _core.Batch(*inputs), Node(*shape)
    batch.replay(0, [*recorded, (itself, itself)], True)
    batch.run_here()
    for *_, error in batch.failures():
        raise error
    return batch.take(0, 0)[0]


def _planes(node: Node, is_for_user: bool = True) -> Any:
    block = Block([node], "nchw")
    if node.value is not None and not (is_for_user and current.recorder):
        return node.value
    if current.recorder and (current.recorder.defers_arrays or not is_for_user):
        return arrays.array_of(View.of(block, node.shape[:3]))
    return planes_in(block, force(block, ""))


def _node_of(value: Any, is_final: bool) -> Node | None:
    """Of a stand-in that is a plain picture, and if it is final one that the core would give."""
    if isinstance(value, RecordedImage):
        return value._node if value.mode in PLAIN_MODES and not is_final else None
    is_planes = type(value) is Planes
    view = pending(value.array if is_planes else value)
    if not view or len(view.shape) != 3 or view.storage.dtype in ("bool", "bfloat16"):
        return None
    is_array = not is_planes and isinstance(value, np.ndarray)
    if is_final and (is_array or value._real_type.__name__ != "Tensor"):
        return None
    view = view if is_array else view.permuted((1, 2, 0))
    return frame_of(view) if view.shape[2] in (1, 3) else None


def _values(flat: _core.Flat) -> list[Any]:
    leaves = [one.value() if type(one) in (Result, Picture) else one for one in flat.leaves]
    values: list[Any] = flat.schema.root.unflatten(leaves)
    return values
