"""Going on past samples that fail, under on_error="skip" and "replace"."""

from __future__ import annotations

import errno
import logging
import threading
from collections.abc import Callable
from typing import Any, Literal, TypeAlias

import numpy as np

from fastload import _core
from fastload.batching.rows import Rows
from fastload.errors import TooManyErrors, UnmarkedError
from fastload.native.load import Work
from fastload.sampling.order import Request

OnError: TypeAlias = Literal["raise", "skip", "replace"]

_log = logging.getLogger("fastload")

_STAND_IN = 2**63 + 2  # a branch of a sample's key
_MOST_STAND_INS = 64  # for one sample
_NEARLY_ALL, _ENOUGH_TO_TELL = 0.9, 1000
# These are the process's faults, and would make good files look bad.
_NOT_THE_SAMPLE = (errno.EMFILE, errno.ENFILE, errno.ENOMEM)


class ErrorLog:
    """A loader's failures, one for each file, or for each sample that has none."""

    def __init__(self) -> None:
        self.by_name: dict[str, Exception] = {}

    def note(self, error: Exception) -> None:
        """Raises it, if it says nothing about its sample."""
        if (
            isinstance(error, MemoryError | UnmarkedError)
            or getattr(error, "errno", None) in _NOT_THE_SAMPLE
        ):
            raise error
        cause: BaseException | None = error
        while cause is not None:  # a traceback would keep its batch alive
            cause = cause.with_traceback(None).__context__
        path = isinstance(error, OSError | ValueError) and vars(error)["path"]
        if (name := str(path or repr(vars(error)["index"]))) not in self.by_name:
            self.by_name[name] = error
            _log.warning("left out: %s: %s", type(error).__name__, " ".join(str(error).split()))


class Recovery:
    """For one pass. `count` is given where any index below it may stand in for another."""

    def __init__(self, mode: OnError, log: ErrorLog, count: int | None, length: int | None) -> None:
        self._mode, self._log, self.count = mode, log, count
        self._enough = _ENOUGH_TO_TELL if length is None else min(length, _ENOUGH_TO_TELL)
        self._tried = self._failed = 0
        self._lock = threading.Lock()

    def recover(
        self, rows: Rows, request: Request, load: Callable[[Request], Work[Rows]]
    ) -> Work[Rows]:
        """The rows without those that failed. Only stand-ins are loaded, by `load`."""
        with self._lock:
            self._tried += len(rows.indices)
            self._failed += len(rows.failures)
            is_hopeless = self._failed > _NEARLY_ALL * max(self._tried, self._enough)
        if not rows.failures:
            return rows
        errors = self._noted(rows)
        if is_hopeless:
            raise _too_many("nearly every sample fails", errors)
        good = {row: (rows, row) for row in range(len(rows.indices)) if row not in errors}
        wanted = list(errors) if self._mode == "replace" else [] if good else [0]
        keys = {row: int(request.keys[row]) for row in wanted}
        for _ in range(_MOST_STAND_INS):
            if not keys:
                break
            keys = {row: _core.branch_key(key, _STAND_IN) for row, key in keys.items()}
            stand_ins = yield from load(self._stand_ins(request, list(keys.values())))
            errors = self._noted(stand_ins)
            loaded = enumerate(list(keys)[: len(stand_ins.indices)])
            good |= {row: (stand_ins, at) for at, row in loaded if at not in errors}
            keys = {row: key for row, key in keys.items() if row not in good}
        if keys:
            raise _too_many("no stand-in loads", errors)
        picks = [good[row] for row in sorted(good)]
        samples = [one.samples[at] for one, at in picks] if rows.samples else []
        origins = [(one.load, at) for one, at in picks]
        placement = rows.placement or picks[0][0].placement
        indices = [one.indices[at] for one, at in picks]
        return Rows(indices, samples, {}, rows.load, placement, rows.reserved, origins)

    def _noted(self, rows: Rows) -> dict[int, Exception]:
        errors = rows.take_errors()
        for error in errors.values():
            self._log.note(error)
        return errors

    def _stand_ins(self, request: Request, keys: list[int]) -> Request:
        """A sampler may keep a split apart, so they come from the items that it gave."""
        picks: list[tuple[Any, Any]]
        if self.count is not None:
            picks = [(key % self.count, None) for key in keys]
        else:
            others = [
                *request.first_items,
                *zip(request.indices, request.samples or request.indices, strict=True),
            ]
            picks = [others[key % len(others)] for key in keys]
        indices, samples = map(list, zip(*picks, strict=True))
        return request._replace(
            indices=indices, keys=np.array(keys, np.uint64), samples=request.samples and samples
        )


def _too_many(which: str, errors: dict[int, Exception]) -> TooManyErrors:
    cause = next(iter(errors.values()))
    error = TooManyErrors(f"{which}, such as: {cause}")
    error.__cause__ = cause
    return error
