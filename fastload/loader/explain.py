"""Telling the user what runs natively, and why the rest does not."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from fastload.deferral.recorder import Deferral
from fastload.native.op import IDENTITY, Op
from fastload.sources.coco.source import Coco
from fastload.sources.source import Source
from fastload.sources.torchvision_folder import Folder, leaves
from fastload.transforms.translate import op_of

_STEP_NAMES = {
    "orient": "flip or turn",
    "lookup": "arithmetic",
    "adjust": "colour",
    "channels": "choice of channels",
    "resize_as_torch": "resize",
    "gaussian_boxes": "blur",
    "box_blur": "blur",
    "transform": "fastload's transform",
}


def explain(
    translated: Any, op: Op | None, mix: Op | None, collate_fn: Any, deferral: Deferral | None
) -> str:
    sections = dict.fromkeys(
        "\n".join(_dataset_lines(dataset, op)) for dataset in leaves(translated)
    )
    last = [_line(0, "collate_fn", "it is your function")] if collate_fn else []
    return "\n".join(
        [*sections, *last, *(_op_lines(mix, 0) if mix else ()), *_deferral_lines(deferral)]
    )


def _deferral_lines(deferral: Deferral | None) -> Iterator[str]:
    if deferral is None:
        return
    if deferral.why_no_hooks:
        yield f"No library is hooked: {deferral.why_no_hooks}"
    if deferral.native:
        steps = dict.fromkeys(_STEP_NAMES.get(name, name) for name in deferral.native)
        yield f"Deferred to the pool, natively: {', '.join(steps)}"
    if deferral.on_threads:
        yield f"Deferred to the pool, as the library's own calls: {', '.join(deferral.on_threads)}"
    for (place, use), _ in deferral.forced.most_common():
        yield f"Computed early, on your thread: {place} needs the pixels for {use}"
    if deferral.why_no_arrays:
        yield f"NumPy arrays are not deferred: {deferral.why_no_arrays}"
    for why, count in deferral.run_again.most_common():
        yield f"Run again with nothing deferred: {count} of your calls, after {why}"


def _line(depth: int, label: str, why_python: str = "") -> str:
    where = f"Python: {why_python}" if why_python else "native"
    return f"{'  ' * depth + label:32} {where}"


def _dataset_lines(dataset: Any, op: Op | None) -> Iterator[str]:
    if isinstance(dataset, Folder):
        yield _line(0, "torchvision's ImageFolder")
        op = dataset.op
    elif isinstance(dataset, Source | Coco):
        yield _line(0, type(dataset).__name__)
    else:
        yield _line(0, type(dataset).__name__, "it makes its own samples")
        if any(base.__name__ == "DatasetFolder" for base in type(dataset).__mro__):
            own = IDENTITY if dataset.transform is None else op_of(dataset.transform)
            yield from (_line(1, one.label, one.why_python) for one in own.walk() if one.call)
    if op:
        yield from _op_lines(op, 1)


def _op_lines(op: Op, depth: int) -> Iterator[str]:
    is_shown = bool(op.label) and op.label != "Compose"
    if is_shown:
        yield _line(depth, op.label, op.why_python)
    for child in op.children:
        yield from _op_lines(child, depth + is_shown)
