"""One try at a batch."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from fastload.errors import blame
from fastload.native.load import Images
from fastload.sampling.order import Request
from fastload.usercode.runner import UserCode


class Attempt:
    """What one try at a batch leaves for the next, when samples that fail are left out."""

    def __init__(self) -> None:
        self.samples: dict[int, Any] = {}  # by key
        self._images: Images | None = None
        self._errors: list[Exception] = []

    def fetch(self, get: Callable[[Any], Any], request: Request, user_code: UserCode) -> list[Any]:
        def fetch_one(seat: tuple[int, Any]) -> Exception | None:
            try:
                self.samples[seat[0]] = get(seat[1])
            except Exception as error:
                return blame(error, seat[1])
            return None

        keys = request.keys.tolist()
        seats = zip(keys, request.indices, strict=True)
        new = {key: index for key, index in seats if key not in self.samples}
        outcomes = user_code.map(fetch_one, list(new.items()), list(new)) if new else []
        self._errors = [error for error in outcomes if error is not None]
        if self._errors:
            raise self._errors.pop(0)
        return [self.samples[key] for key in keys]

    def begin(self, images: Images) -> None:
        if self._images:
            images.reuse(self._images)
        self._images = images

    def take_other_errors(self) -> list[Exception]:
        """The last try's, beside the one that it raised."""
        errors, self._errors = self._errors, []
        if self._images:
            errors += self._images.other_errors
            self._images.other_errors = []
        return errors
