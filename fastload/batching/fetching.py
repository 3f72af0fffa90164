"""From a request to rows: asking the dataset, and giving the fields that it names to a load."""

from __future__ import annotations

import itertools
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastload import _core
from fastload.batching.computing import Computation, Layout
from fastload.batching.flattening import change_leaves, copied, detach
from fastload.batching.marking import Marker
from fastload.batching.placement import Placement
from fastload.batching.resources import Resources
from fastload.batching.rows import Rows, Table
from fastload.deferral.recorder import CHANGED, Recorder
from fastload.errors import UnmarkedError, named
from fastload.fields.items import path_of
from fastload.fields.raster import Field, spec_for
from fastload.libraries import _pillow
from fastload.libraries.pixels import StandIn
from fastload.native.load import Failure, Load, Work
from fastload.native.op import IDENTITY, Op
from fastload.native.pipeline import Pipeline
from fastload.sampling.drawing import Calls
from fastload.sampling.order import Request
from fastload.usercode.runner import unseeded


class Whole(NamedTuple):
    """What a `__getitems__` returned in place of a list of samples."""

    batch: Any


def _detach_all_but_files(flat: _core.Flat) -> None:
    """A copy of an opened image would decode it, and lose its class, format and name."""
    if flat.is_shared:
        change_leaves(lambda leaf: leaf if _is_still_file(leaf) else copied(leaf), flat)
        flat.original, flat.is_shared = None, False


def _is_still_file(leaf: Any) -> bool:
    """Unlike a film, which the dataset may move on to another frame."""
    is_real = _pillow.is_image(leaf) and not isinstance(leaf, StandIn)
    # Asking a GIF would seek in it, and so undo what has been drawn on it.
    return bool(is_real and leaf.format and not vars(leaf).get("is_animated", leaf.format == "GIF"))


class DatasetFetcher:
    """`stops` says that one failure ends a batch, so that the other samples need not be fetched."""

    def __init__(
        self,
        dataset: Any,
        op: Op | None,
        resources: Resources,
        collates: bool,
        stops: bool,
        may_draw: bool = True,
        recorder: Recorder | None = None,
    ) -> None:
        self._dataset, self._op, self._resources, self._stops = dataset, op, resources, stops
        self.may_refill = type(dataset) not in (list, tuple, range)
        self._each = resources.runner.each if may_draw or resources.runner.threads else unseeded
        self.recorder = recorder
        self._layout = Layout(collates and resources.settings.channels_last, not collates)
        marker = Marker(
            op, collates, resources.settings.limits, self.may_refill, collates or not stops
        )
        self.flatten, self._collates = marker.flatten, collates
        self._get_batch = resources.settings.is_batched and getattr(dataset, "__getitems__", None)
        self._compiled: dict[Any, tuple[Pipeline, Placement]] = {}

    def from_stream(self, waits: bool, sample: Any) -> _core.Flat | Exception:
        """At once, since the stream may fill its buffers again for the next."""
        try:
            flat = self.flatten(sample)
        except Exception as error:
            return error
        if waits:
            detach(flat)
        return flat

    def fetch(self, request: Request) -> Work[Rows]:
        """With whatever was recorded done, and a load that is ready to run."""
        recorder = self.recorder
        rows = self._call(request, recorder.each if recorder else self._each)
        if recorder and recorder.has_recorded:
            rows = yield from self._compute(rows, request, recorder)
        if rows.failures and self._stops:
            return rows
        if (first := _core.first_with_fields(rows.samples)) is not None:
            self._start_load(rows, first, request.keys[: len(rows.samples)])
        elif self._op is not None and not rows.failures:
            raise ValueError(
                f"there is a transform, but {rows.name(0)} has nothing for it to work on: "
                "mark images with fl.Image, and masks with fl.Mask"
            )
        return rows

    def _call(self, request: Request, each: Calls) -> Rows:
        indices, keys, samples = request.indices, request.keys, request.samples
        if samples is not None:
            errors = {row: one for row, one in enumerate(samples) if isinstance(one, Exception)}
            samples = [None if row in errors else one for row, one in enumerate(samples)]
        elif self._get_batch:
            samples, errors = self._fetch_batch(request, each)
            indices = indices[: len(samples)]
        else:
            get = self._dataset.__getitem__
            samples, errors = each(get, indices, keys, self.flatten, self._stops)
        rows = Rows(indices, samples, {})
        if errors:  # which must not stay in this frame, since their tracebacks hold it
            rows.failures = {row: Failure(errors.pop(row)) for row in list(errors)}
        return rows

    def _compute(self, rows: Rows, request: Request, recorder: Recorder) -> Work[Rows]:
        """A sample whose recorded work fails is fetched again, and then does that work itself."""
        computation = Computation(recorder, self._resources.buffers, self._layout)
        keys = request.keys.tolist()[: len(rows.samples)]
        rows.samples = [
            one and computation.add(key, one) for key, one in zip(keys, rows.samples, strict=True)
        ]
        self._set_aside(rows)
        if not (failures := (yield from computation.run())):
            return rows
        failed = [row for row, key in enumerate(keys) if key in failures]
        if request.samples is not None:  # a stream has moved on
            for row in failed:
                rows.samples[row], rows.failures[row] = None, Failure(failures[keys[row]])  # type: ignore[call-overload]
            return rows
        if self._get_batch:
            return (yield from self._fetch_again(request, recorder, failures, computation.outdated))
        for row in failed:
            one = request._replace(indices=request.indices[row:][:1], keys=request.keys[row:][:1])
            own = {keys[row]: failures[keys[row]]}
            again = yield from self._fetch_again(one, recorder, own, computation.outdated)
            rows.samples[row] = again.samples[0]
            rows.failures.pop(row, None)
            if again.failures:
                rows.failures[row] = again.failures.pop(0)
        return rows

    def _fetch_again(
        self,
        request: Request,
        recorder: Recorder,
        failures: dict[int, Exception],
        outdated: set[int],
    ) -> Work[Rows]:
        """A file that has only changed is recorded anew, for the bytes that a new loader gives."""
        if outdated.issuperset(failures):
            recorder.note_run_again(CHANGED)
            return (yield from self._compute(self._call(request, recorder.each), request, recorder))
        recorder.note_run_again(f"{next(iter(failures.values()))!r} on the pool")
        self._set_aside(rows := self._call(request, self._each))
        return rows

    def detach(self, rows: Rows) -> None:
        for sample in filter(None, rows.samples if self.may_refill else ()):
            detach(sample)

    def _set_aside(self, rows: Rows) -> None:
        """While the pool works, which a loader that defers nothing would not wait for."""
        for sample in filter(None, rows.samples if self.may_refill else ()):
            _detach_all_but_files(sample)

    def _fetch_batch(self, request: Request, each: Calls) -> tuple[list[Any], dict[int, Exception]]:
        indices, keys, get = request.indices, request.keys, self._dataset.__getitems__
        (samples,), errors = each(get, [indices], keys[:1], None, True)
        if errors and self._stops:
            raise named(errors.pop(0), indices)
        if errors:  # only one at a time shows which of them fail
            return each(
                lambda index: self._samples_in(get([index]), 1)[0],
                indices,
                keys,
                self.flatten,
                False,
            )
        return unseeded(
            self.flatten, self._samples_in(samples, len(indices)), keys, None, self._stops
        )

    def _samples_in(self, result: Any, count: int) -> list[Any]:
        """A `__getitems__` may leave some out, or give a whole batch for a collate_fn."""
        if self._collates and not isinstance(result, Mapping):
            result = list(result)
        if isinstance(result, list) and 0 < len(result) <= count:
            return result
        if self._collates:
            raise UnmarkedError(
                f"__getitems__ must give a sample for each index, unless there is a "
                f"collate_fn, not {result!r:.60}"
            )
        return [Whole(result), *[Whole(None)] * (count - 1)]

    def _start_load(self, rows: Rows, first: _core.Flat, keys: NDArray[np.uint64]) -> None:
        samples = rows.samples
        pipelines = [self._compile(one)[0] if one and one.specs else None for one in samples]
        sources = [source for one in samples if one for source in one.sources]
        rows.load = Load(pipelines, sources, keys, self._resources.settings.delivery)
        rows.placement = self._compile(first)[1]

    def _compile(self, sample: _core.Flat) -> tuple[Pipeline, Placement]:
        key = id(sample.op), sample.specs  # the dataset keeps the op alive, and hashing it is slow
        if (found := self._compiled.get(key)) is None:
            op = sample.op or self._op or IDENTITY
            found = self._compiled[key] = self._resources.compile(op, sample.specs)
        return found


class TableFetcher:
    """No Python runs for each sample."""

    may_refill = False

    def __init__(self, table: Table, op: Op | None, resources: Resources) -> None:
        self.table, self._delivery = table, resources.settings.delivery
        first = [
            column[0] if isinstance(column, tuple) or hasattr(column, "shape") else None
            for column in table.columns
            if len(column)
        ]
        specs = tuple(map(spec_for, first, table.fields)) or table.fields
        self._pipeline, self._placement = resources.compile(op or IDENTITY, specs, table.root)
        label = table.labels[0] if table.labels is not None and len(table.labels) else None
        if op and not (label is None or table.are_labels_kept or np.isscalar(label)):
            # Masks or boxes that were given as labels would stay behind.
            (image,), _ = unseeded(table.columns[0].__getitem__, [0], [0])
            photo = Field(path_of(image, table.root) if isinstance(image, str) else image, specs[0])
            Marker(op).flatten({"image": photo, "labels": label})

    def detach(self, rows: Rows) -> None:
        pass

    def fetch(self, request: Request) -> Work[Rows]:
        yield from ()
        indices, columns = request.indices, self.table.columns
        try:
            sources, failures = [column[index] for index in indices for column in columns], {}
            pipelines: list[Pipeline | None] = [self._pipeline] * len(indices)
        except IndexError:
            raise IndexError(
                f"the sampler gave one of {indices!r:.80} for {len(columns[0])} samples"
            ) from None
        except OSError:  # from a column that reads its rows only now
            cells, errors = unseeded(
                lambda index: [one[index] for one in columns], indices, request.keys
            )
            sources = list(itertools.chain.from_iterable(filter(None, cells)))
            failures = {row: Failure(error) for row, error in errors.items()}
            pipelines = [self._pipeline if one else None for one in cells]
        load = Load(pipelines, sources, request.keys, self._delivery) if sources else None
        return Rows(indices, [], failures, load, self._placement)

    def others(self, rows: Rows) -> list[Any]:
        """The batch's labels and paths."""
        table, indices, parts = self.table, rows.indices, []
        if isinstance(table.labels, np.ndarray):
            parts.append(self._delivery.adopt(table.labels[np.asarray(indices)]))
        elif table.labels is not None:
            parts.append([table.labels[index] for index in indices])
        if table.with_paths:
            parts.append([load.path(at, 0) for load, at in map(rows.origin, range(len(indices)))])
        return parts
