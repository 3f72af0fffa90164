"""The field for a photo."""

from __future__ import annotations

import io
import os
from typing import Any

from fastload import _core
from fastload.errors import named
from fastload.fields.items import as_item, path_of
from fastload.fields.raster import Field, Raster
from fastload.fields.spec import (
    INDEXED_MODES,
    PLAIN_MODES,
    Background,
    FieldSpec,
    Mode,
    Orientation,
    photo_spec,
)
from fastload.libraries import _pillow
from fastload.libraries.pixels import StandIn
from fastload.usercode.current import current


class Image(Raster, _pillow.Openable):
    """A photo, or any other picture that a model looks at.

    It is also a PIL image, opened at its first use, so that a dataset can give it to a transform.

    Args:
        source: A path, encoded bytes, a PIL image, an array (channels last) or a tensor (first).
        mode: "unchanged" keeps a file's dtype and bands, and "L", "RGB" and "RGBA" convert to 8
            bits. By default a file becomes 8-bit RGB, or is refused if that would destroy its
            picture, and a decoded image is taken as it is.
        background: The colour that shows through a transparent image: a grey level,
            `(red, green, blue)` or a name such as "white". By default alpha is dropped.
        orientation: As for `Files`.
    """

    def __init__(
        self,
        source: Any,
        mode: Mode | None = None,
        background: Background | None = None,
        *,
        orientation: Orientation = "auto",
    ) -> None:
        spec = photo_spec(orientation, mode, background)
        is_rare = _pillow.is_image(source) and source.mode not in (*PLAIN_MODES, *INDEXED_MODES)
        super().__init__(
            source, spec._replace(own_mode=source.mode) if is_rare and not spec.converts else spec
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return _restored, (self.source, self.spec, self.is_snapshot)

    def _open(self) -> Any:
        return as_pil(self.source, self.spec)

    def _note_use(self) -> None:
        current.transformed_in = current.call.key if current.call else None


def _restored(source: Any, spec: FieldSpec, is_snapshot: bool) -> Image:
    image = Image.__new__(Image)
    Field.__init__(image, source, spec)
    image.is_snapshot = is_snapshot
    return image


def stand_in_for(source: Any, spec: FieldSpec) -> Any:
    """While calls are recorded, one for a photo of which Pillow gives what the core does."""
    if isinstance(source, StandIn) and _pillow.is_image(source):
        return source if source.mode in PLAIN_MODES and not spec.converts else None
    is_encoded = isinstance(source, str | bytes | os.PathLike)
    if not (current.recorder and is_encoded and spec.mode in (None, "RGB") and not spec.background):
        return None
    file = io.BytesIO(source) if isinstance(source, bytes) else source
    return _pillow.open_plain(file, spec.orientation != "stored")


def as_pil(source: Any, spec: FieldSpec) -> Any:
    if (image := stand_in_for(source, spec)) is not None:
        return image
    try:
        planes, _ = _core.Recipe(None, [spec]).load_one(item := as_item(source, spec), 0)
    except (OSError, ValueError) as error:
        raise named(error, None, path_of(source)) from None
    if (image := _pillow.from_any_planes(planes, getattr(item, "model", None))) is None:
        raise TypeError(f"Pillow has no mode for {len(planes)} channels of {planes.dtype}")
    return image
