"""Telling the user what runs natively, and why the rest does not."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from fastload.native.op import Op
from fastload.sources.coco.source import Coco
from fastload.sources.source import Source
from fastload.sources.torchvision_folder import Folder, leaves


def explain(translated: Any, op: Op | None, mix: Op | None, collate_fn: Any) -> str:
    sections = dict.fromkeys(
        "\n".join(_dataset_lines(dataset, op)) for dataset in leaves(translated)
    )
    last = [_line(0, "collate_fn", "it is your function")] if collate_fn else []
    return "\n".join([*sections, *last, *(_op_lines(mix, 0) if mix else ())])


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
        why = "it makes its own samples, and the pool loads any fl.Image in them"
        if any(base.__name__ == "DatasetFolder" for base in type(dataset).__mro__):
            why = "only a plain ImageFolder with the default loader is translated"
        yield _line(0, type(dataset).__name__, why)
    if op:
        yield from _op_lines(op, 1)


def _op_lines(op: Op, depth: int) -> Iterator[str]:
    is_shown = bool(op.label) and op.label != "Compose"
    if is_shown:
        yield _line(depth, op.label, op.why_python)
    for child in op.children:
        yield from _op_lines(child, depth + is_shown)
