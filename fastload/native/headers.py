"""What an image's header says, without its pixels."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from fastload import _core
from fastload.fields.items import as_item
from fastload.fields.spec import FieldSpec
from fastload.native.op import IDENTITY

_ANY_PHOTO = FieldSpec(mode="RGB")
_RECIPE = _core.Recipe(IDENTITY, [_ANY_PHOTO], task="read headers")


class Header(NamedTuple):
    height: int  # as stored, like the width
    width: int
    orientation: int  # the EXIF tag; from 5 to 8, the sides change places
    dtype: str


def read_header(source: Any) -> Header:
    batch = _core.Batch([_RECIPE], [as_item(source, _ANY_PHOTO)], np.zeros(1, np.uint64))
    batch.run_here()
    for *_, error in batch.failures():
        raise error
    survey = batch.survey(0, 0)
    return Header(*survey.stored[1:3], survey.orientation, survey.stored[3])
