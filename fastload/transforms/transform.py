"""What every transform is: an immutable description, checked when it is made."""

from __future__ import annotations

import abc
import dataclasses
import functools
from typing import Any

from fastload.batching.direct import DirectCall, on_batch
from fastload.batching.mixing import has_mix
from fastload.libraries.delivery import Output
from fastload.native.op import Op


class Transform(abc.ABC):
    """Subclasses are frozen dataclasses whose fields are torchvision's arguments."""

    op: Op

    @abc.abstractmethod
    def _describe(self) -> Op:
        """Checks the arguments, and puts them in the order that the C op reads."""

    def __post_init__(self) -> None:
        try:
            vars(self)["op"] = dataclasses.replace(self._describe(), label=type(self).__name__)
        except (TypeError, ValueError) as error:
            raise type(error)(f"{type(self).__name__}: {error}") from None

    def __call__(self, image: Any, *others: Any, output: Output | None = None) -> Any:
        """Transforms one image, and returns it as a loader would: (channels, height, width).

        The image is a path, encoded bytes, a PIL image, a NumPy array with its channels last, or a
        tensor with its channels first. Draws come from the generator of `output`'s library.
        Further images, or `Mask`s, get the same draws, and the result is then a tuple.
        MixUp and CutMix, alone or in containers, take a batch and mix a copy of it.
        """
        direct = self._direct
        if direct is None:
            return on_batch(self.op, (image, *others) if others else image, output)
        return direct(image, others, output or "torch")

    @functools.cached_property
    def _direct(self) -> DirectCall | None:
        return None if has_mix(self.op) else DirectCall(self.op)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_direct"}
