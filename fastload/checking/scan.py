"""Reading every sample once."""

from __future__ import annotations

import collections
import functools
import itertools
import numbers
import os
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from fastload import _core
from fastload.batching.flattening import flattener
from fastload.batching.marking import Marker
from fastload.batching.rows import Rows
from fastload.checking.findings import Findings
from fastload.checking.report import Report
from fastload.errors import named
from fastload.fields.items import path_of
from fastload.fields.raster import Field
from fastload.libraries import _pillow, _torch
from fastload.libraries.delivery import Delivery
from fastload.loader.jobs import Job
from fastload.loader.options import check_dataset
from fastload.native.host import default_threads
from fastload.native.limits import DEFAULT_LIMITS, Limits
from fastload.native.load import Load, eagerly
from fastload.native.op import IDENTITY
from fastload.native.pipeline import compiled
from fastload.sources.torchvision_folder import translate_dataset
from fastload.usercode.runner import seeded, unseeded

_READ_AGAIN = 32  # samples
_flatten = flattener(takes_fields=True)


def check(
    dataset: Any,
    *,
    limits: Limits = DEFAULT_LIMITS,
    num_threads: int | None = None,
    progress: bool | None = None,
) -> Report:
    """Decodes every sample of a source or any other dataset, and reports what is there.

    Args:
        progress: Whether to show a bar. By default, where the output is a terminal.
    """
    from tqdm.auto import tqdm

    check_dataset(dataset)
    findings, threads = Findings(), num_threads or default_threads()
    count = None if _torch.is_iterable_dataset(dataset) else len(dataset)
    get = _getter(translate_dataset(dataset, None))
    before = [_fingerprint_at(get, index) for index in range(min(count or 0, _READ_AGAIN))]
    if count is None:
        samples = _samples(dataset, lambda sample: sample, findings, limits)
    else:
        samples = _samples(range(count), get, findings, limits)
    hidden = None if progress is None else not progress
    with tqdm(total=count, unit=" samples", leave=False, disable=hidden) as bar:
        for rows in _loaded(_batches(samples, 8 * threads, limits), threads):
            findings.add_rows(rows)
            bar.update(findings.report.samples - bar.n)
    if count is not None and len(dataset) != count:
        findings.report.changes_itself.append(f"its length went from {count} to {len(dataset)}")
    findings.report.changes_itself += [
        f"sample {index} differs when it is read again"
        for index, fingerprint in enumerate(before)
        if _fingerprint_at(get, index) != fingerprint
    ]
    return findings.finish(dataset)


def _getter(dataset: Any) -> Callable[[int], Any]:
    if hasattr(dataset, "__getitem__"):
        return lambda index: dataset[index]
    return lambda index: dataset.__getitems__([index])[0]


def _samples(
    items: Iterable[Any], get: Callable[[Any], Any], findings: Findings, limits: Limits
) -> Iterator[tuple[int, _core.Flat]]:
    """Those that have any fields."""
    marker = Marker(None, limits=limits)
    for index, item in enumerate(items):
        findings.report.samples += 1
        try:
            flat = marker.flatten(sample := get(item))
        except Exception as error:
            findings.add_error(named(error, index))
            continue
        findings.labels.update(_labels_of(sample))
        if flat.specs:
            yield index, flat


def _batches(
    samples: Iterator[tuple[int, _core.Flat]], size: int, limits: Limits
) -> Iterator[Rows]:
    pipeline = functools.cache(
        lambda specs: compiled(IDENTITY, specs, limits=limits, task="survey")
    )
    while batch := dict(itertools.islice(samples, size)):
        sources = [source for one in batch.values() for source in one.sources]
        pipelines = [pipeline(one.specs) for one in batch.values()]
        load = Load(list(pipelines), sources, np.fromiter(batch, np.uint64), Delivery("numpy"))
        yield Rows(list(batch), [], {}, load)


def _loaded(batches: Iterator[Rows], threads: int) -> Iterator[Rows]:
    pool = _core.Pool(threads)
    ahead: collections.deque[tuple[Rows, Job]] = collections.deque()
    try:
        while True:
            for rows in itertools.islice(batches, 3 - len(ahead)):
                ahead.append((rows, Job(rows.run(eagerly(unseeded)), pool)))
            if not ahead:
                return
            if ahead[0][1].poll():
                rows, job = ahead.popleft()
                if error := job.outcome[1]:
                    raise error
                yield rows
    finally:
        pool.cancel([job.task for _, job in ahead if job.task])
        pool.stop()


def _labels_of(sample: Any) -> list[Any]:
    if isinstance(sample, Mapping):
        values = [sample[name] for name in ("label", "labels", "target") if name in sample]
    else:
        parts = sample[1:] if isinstance(sample, tuple | list) else ()
        values = [part for part in parts if not isinstance(part, Field)]
        if values and isinstance(values[0], str) and values[0] == _path_in(sample[0]):
            return []
    if not values or isinstance(values[0], Mapping):
        return _labels_of(values[0]) if values else []
    label = getattr(values[0], "array", values[0])  # as PerObject has
    label = label.tolist() if hasattr(label, "tolist") and np.ndim(label) < 2 else label
    labels = label if isinstance(label, list) else [label]
    return [one for one in labels if isinstance(one, numbers.Integral | str)]


def _path_in(field: Any) -> str | None:
    return path_of(getattr(field, "source", None))


def _fingerprint_at(get: Callable[[int], Any], index: int) -> Any:
    try:
        flat = _flatten(seeded(lambda: get(index), index))
        return list(map(_fingerprint, flat.leaves))
    except Exception as error:  # which the scan itself reports
        return type(error)


def _fingerprint(value: Any) -> Any:
    """Equal for equal samples, and no later change to the sample changes it."""
    if isinstance(value, Field):
        held = getattr(value, "array", None) if value.source is value else value.source
        return _fingerprint(held)
    if _torch.is_tensor(value) or _pillow.is_image(value) or isinstance(value, np.ndarray):
        array = _torch.to_array(value.double()) if _torch.is_tensor(value) else np.asarray(value)
        return array.shape, array.dtype.hasobject or zlib.crc32(array.tobytes())
    if isinstance(value, list):
        return list(map(_fingerprint, value))
    is_plain = isinstance(value, numbers.Number | str | bytes | os.PathLike)
    return hash(repr(value)) if is_plain else type(value)
