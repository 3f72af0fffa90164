"""Going on past samples that fail, under on_error="skip" and "replace"."""

from __future__ import annotations

import collections
import errno
import itertools
import logging
import threading
from collections.abc import Callable, Iterator, Sized
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np

from fastload import _core
from fastload.batching.attempt import Attempt
from fastload.errors import TooManyErrors, raising
from fastload.native.load import Work
from fastload.sampling.order import Request

OnError: TypeAlias = Literal["raise", "skip", "replace"]
Maker: TypeAlias = Callable[[Request, Attempt | None], Work]
Made: TypeAlias = tuple[Request, Work, Sized]  # with the samples that the batch ends up with
_Nearby: TypeAlias = tuple[Request, ...]  # whose samples may stand in

_log = logging.getLogger("fastload")

_STAND_IN = 2**63 + 2  # a branch of a sample's key
_MOST_STAND_INS = 64  # for one sample
_NEARLY_ALL, _ENOUGH_TO_TELL = 0.9, 1000
_NEIGHBOURS = 32
# These are the process's faults, and would make good files look bad.
_NOT_THE_SAMPLE = (errno.EMFILE, errno.ENFILE, errno.ENOMEM)


class Errors:
    """A loader's failures, one for each file, or for each sample that has none."""

    def __init__(self) -> None:
        self.by_name: dict[str, Exception] = {}

    def note(self, error: Any) -> None:
        cause = error
        while cause is not None:  # a traceback would keep its batch alive
            cause.__traceback__, cause = None, cause.__context__
        if self.by_name.setdefault(error.path or repr(error.index), error) is error:
            _log.warning("left out: %s: %s", type(error).__name__, " ".join(str(error).split()))


@dataclass
class _Seat:
    """A place in a batch."""

    index: Any
    key: int
    sample: Any  # from a stream
    stand_ins: int = 0


class Recovery:
    """For one pass. `count` is given where any index below it may stand in for another."""

    def __init__(
        self, mode: OnError, errors: Errors, count: int | None, length: int | None
    ) -> None:
        self._mode, self._errors, self._count = mode, errors, count
        self._enough = _ENOUGH_TO_TELL if length is None else min(length, _ENOUGH_TO_TELL)
        self._failed = 0
        self._lock = threading.Lock()

    def works(self, make: Maker, requests: Iterator[Request]) -> Iterator[Made]:
        tried = 0
        for request, nearby in self._with_nearby(requests):
            tried += len(request.indices)
            seats = _seats(request)
            yield request, self._load(make, request, seats, nearby, tried), seats

    def _with_nearby(self, requests: Iterator[Request]) -> Iterator[tuple[Request, _Nearby]]:
        if self._count is not None:
            yield from ((request, ()) for request in requests)
            return
        # A sampler may keep a split apart, so stand-ins come from what it gave first and nearby.
        first: list[Request] = []
        try:
            for request in requests:
                first.append(request)
                if sum(len(one.indices) for one in first) >= _NEIGHBOURS:
                    break
        except Exception as error:
            requests = raising(error)
        yield from ((request, (*first, *first)) for request in first)
        recent = collections.deque(first, len(first) + 1)
        for request in requests:
            recent.append(request)
            yield request, (*first, *recent)

    def _load(
        self, make: Maker, request: Request, seats: list[_Seat], nearby: _Nearby, tried: int
    ) -> Work:
        """Amends `seats` in place."""
        attempt = Attempt()
        while True:
            try:
                return (yield from make(request, attempt))
            except Exception as error:
                if not any(vars(error).get("index", self) is seat.index for seat in seats):
                    raise
                errors = [error, *attempt.take_other_errors()]
            seats[:] = self._amended(seats, errors, nearby, tried)
            request = request._replace(
                indices=[seat.index for seat in seats],
                keys=np.array([seat.key for seat in seats], np.uint64),
                samples=request.samples and [seat.sample for seat in seats],
            )
            del errors

    def _amended(
        self, seats: list[_Seat], errors: list[Any], nearby: _Nearby, tried: int
    ) -> list[_Seat]:
        for error in errors:
            if isinstance(error, MemoryError) or getattr(error, "errno", None) in _NOT_THE_SAMPLE:
                raise error
            self._errors.note(error)
        failed = {id(error.index) for error in errors}
        good = [seat for seat in seats if id(seat.index) not in failed]
        with self._lock:
            self._failed += sum(id(seat.index) in failed and not seat.stand_ins for seat in seats)
            is_hopeless = self._failed > _NEARLY_ALL * max(tried, self._enough)
        if is_hopeless or any(seat.stand_ins >= _MOST_STAND_INS for seat in seats):
            which = "nearly every sample fails" if is_hopeless else "no stand-in loads"
            raise TooManyErrors(f"{which}, such as: {errors[0]}") from errors[0]
        if self._mode == "skip" and good:
            return good
        others = [seat for request in nearby for seat in _seats(request)]
        if self._mode == "skip":
            return [self._stand_in(seats[0], others)]
        return [
            self._stand_in(seat, others) if id(seat.index) in failed else seat for seat in seats
        ]

    def _stand_in(self, seat: _Seat, others: list[_Seat]) -> _Seat:
        key = _core.branch_key(seat.key, _STAND_IN)
        if self._count is not None:
            return _Seat(key % self._count, key, None, seat.stand_ins + 1)
        other = others[key % len(others)]
        return _Seat(other.index, key, other.sample, seat.stand_ins + 1)


def _seats(request: Request) -> list[_Seat]:
    samples = request.samples or itertools.repeat(None)
    return list(map(_Seat, request.indices, request.keys.tolist(), samples))
