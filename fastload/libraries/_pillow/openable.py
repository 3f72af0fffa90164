"""A PIL image that is only opened when something is asked of it."""

from __future__ import annotations

import functools
from typing import Any

from PIL import Image, ImageOps

_LOOKS = ("size", "width", "height", "mode", "getbands")  # which change no pixel


class Openable(Image.Image):
    """It has to be a subclass, since torchvision passes over a type that it does not know."""

    __eq__, __hash__ = object.__eq__, object.__hash__
    __copy__ = None  # type: ignore[assignment]

    def _open(self) -> Any:
        raise NotImplementedError

    def _note_use(self) -> None:
        raise NotImplementedError

    @functools.cached_property
    def opened(self) -> Any:
        return self._open()


def _forwarded(name: str) -> property:
    def get(image: Openable) -> Any:
        if name not in _LOOKS:
            image._note_use()
        return getattr(image.opened, name)

    return property(get)


for _name in (
    *dir(Image.Image),
    "info",
    "palette",
    "im",
    "mode",
    "__array_interface__",
    "_new",
    "_ensure_mutable",
):
    if not _name.startswith("_") or _name in ("__array_interface__", "_new", "_ensure_mutable"):
        setattr(Openable, _name, _forwarded(_name))


def open_plain(file: Any, turns: bool) -> Any:
    """As RGB, or None unless it is recorded, and a JPEG or PNG of 8-bit colours and no alpha."""
    try:
        image: Any = Image.open(file)
    except Exception:  # the core has its own words for it
        return None
    if (
        getattr(image, "_file", None)
        and image.mode in ("RGB", "L")
        and image.format in ("JPEG", "PNG")
    ):
        image.load()
        kind = image._file.kind if getattr(image, "_file", None) else None
        if kind and kind.has_bytes and kind.has_final_header and not kind.has_transparency:
            return (ImageOps.exif_transpose(image) if turns else image).convert("RGB")
    image.close()
    return None
