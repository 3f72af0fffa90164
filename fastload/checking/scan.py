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
from fastload.batching.deferred import fields_of
from fastload.checking.findings import Findings
from fastload.checking.report import Report
from fastload.errors import blame
from fastload.fields import nest
from fastload.fields.items import as_item, path_of
from fastload.fields.raster import Field, Keep
from fastload.fields.spec import FieldSpec
from fastload.libraries import _pillow, _torch
from fastload.libraries.delivery import Delivery
from fastload.loader.options import check_dataset
from fastload.native.host import default_threads
from fastload.native.limits import DEFAULT_LIMITS, Limits
from fastload.native.load import Images, Route, images_of
from fastload.native.op import IDENTITY
from fastload.sources.torchvision_folder import getter_of, translate_dataset
from fastload.usercode.current import each_with_key
from fastload.usercode.global_rng import Seeded

_READ_AGAIN = 32  # samples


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
    get = getter_of(translate_dataset(dataset, None))
    before = [_fingerprint_at(get, index) for index in range(min(count or 0, _READ_AGAIN))]
    if count is None:
        samples = _samples(dataset, lambda sample: sample, findings)
    else:
        samples = _samples(range(count), get, findings)
    hidden = None if progress is None else not progress
    with tqdm(total=count, unit=" samples", leave=False, disable=hidden) as bar:
        for images in _loaded(_batches(samples, 8 * threads, limits), threads):
            findings.add_images(images)
            bar.update(findings.report.samples - bar.n)
    if count is not None and len(dataset) != count:
        findings.report.changes_itself.append(f"its length went from {count} to {len(dataset)}")
    findings.report.changes_itself += [
        f"sample {index} differs when it is read again"
        for index, fingerprint in enumerate(before)
        if _fingerprint_at(get, index) != fingerprint
    ]
    return findings.finish(dataset)


def _samples(
    items: Iterable[Any], get: Callable[[Any], Any], findings: Findings
) -> Iterator[tuple[int, Any]]:
    """The fields of each sample that has any."""
    for index, item in enumerate(items):
        findings.report.samples += 1
        try:
            sample = get(item)
            fields = fields_of(sample)
            for field in fields:
                if field.spec.stacks:  # so that it cannot fail its whole batch
                    as_item(field.source, field.spec)
        except Exception as error:
            findings.add_error(blame(error, index))
            continue
        findings.labels.update(_labels_of(sample))
        if fields:
            yield index, fields


def _batches(samples: Iterator[tuple[int, Any]], size: int, limits: Limits) -> Iterator[Images]:
    @functools.cache
    def route(specs: tuple[FieldSpec, ...]) -> Route:
        return Route(_core.Recipe(IDENTITY, specs, limits=limits, task="survey"), specs, None)

    while batch := dict(itertools.islice(samples, size)):
        routes = [route(tuple(field.spec for field in fields)) for fields in batch.values()]
        keys = np.fromiter(batch, np.uint64)
        yield images_of(batch.values(), routes, list(batch), keys, Delivery("numpy"))


def _loaded(batches: Iterator[Images], threads: int) -> Iterator[Images]:
    pool = _core.Pool(threads)
    ahead: collections.deque[Images] = collections.deque()
    try:
        while True:
            for images in itertools.islice(batches, 3 - len(ahead)):
                ahead.append(images)
                pool.submit(images.native, False)
            if not ahead:
                return
            while not pool.wait(ahead[0].native):
                pass
            yield ahead.popleft()
    finally:
        pool.cancel([images.native for images in ahead])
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
        with Seeded(index):
            return _fingerprint(each_with_key(get, [index], [index])[0])
    except Exception as error:  # which the scan itself reports
        return type(error)


def _fingerprint(value: Any) -> Any:
    """Equal for equal samples, and no later change to the sample changes it."""
    if isinstance(value, Keep):
        return _fingerprint(value.value)
    if isinstance(value, Field):
        held = getattr(value, "array", None) if value.source is value else value.source
        return _fingerprint(held)
    if _torch.is_tensor(value) or _pillow.is_image(value) or isinstance(value, np.ndarray):
        array = _torch.to_array(value.double()) if _torch.is_tensor(value) else np.asarray(value)
        return array.shape, array.dtype.hasobject or zlib.crc32(array.tobytes())
    if nest.is_dataclass(value):
        return _fingerprint(nest.entries_of(value))
    if isinstance(value, Mapping | list | tuple):
        return list(map(_fingerprint, value.items() if isinstance(value, Mapping) else value))
    is_plain = isinstance(value, numbers.Number | str | bytes | os.PathLike)
    return hash(repr(value)) if is_plain else type(value)
