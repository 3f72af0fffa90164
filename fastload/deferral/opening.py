"""The stand-in for what `Image.open` returns."""

from __future__ import annotations

import contextlib
import functools
import os
from typing import Any

from fastload._core import Node
from fastload.deferral.files import File
from fastload.deferral.images import (
    Model,
    RecordedImage,
    as_real,
    class_for,
    tiny_image,
    unrecorded,
)
from fastload.deferral.standins import note, require
from fastload.usercode.current import current


def _model_of(file: File) -> Any:
    if not file.kind.has_final_header or file.kind.has_transparency:
        return file.open().crop((0, 0, 1, 1))
    header = file.header or file.open()
    image = tiny_image(header.mode, header.info)
    if header.mode == "P":
        raw_mode, colours = header.palette.getdata()
        image.putpalette(colours, raw_mode)
    return image


class RecordedFile(RecordedImage):
    """Its node is made when Pillow would decode."""

    _nodes: dict[str, Node]
    _recorder: Any

    def decoded(self, mode: str) -> Node:
        if (node := self._nodes.get(mode)) is None:
            node = self._nodes[mode] = self._recorder.decoded(self._file, mode)
        return node

    @property
    def is_as_opened(self) -> bool:
        return vars(self).get("_node") is self._nodes.get(self.mode) or "_node" not in vars(self)

    def __getattr__(self, name: str) -> Any:
        if name == "_node":
            self._node = self.decoded(self.mode)
            return self._node
        if name.startswith("__"):
            raise AttributeError(name)
        with unrecorded():
            header = self._file.header or self._file.open()
        if name != "_im" and isinstance(value := getattr(header, name), int | float | str):
            return value
        return getattr(as_real(self, name), name)

    def _tiny(self) -> Any:
        file = self._file
        if self._own is None and not file.is_loaded:
            try:
                if file.kind.format == "PNG":  # which may have more to say after its pixels
                    file.examine()
                require(file.kind.has_final_header)
            except Exception:
                return as_real(self, "info")
        return super()._tiny()

    def frozen(self) -> Any:
        image = super().frozen()
        image.format = self.format
        return image

    def getpalette(self, *args: Any, **kwargs: Any) -> Any:
        self.load()
        return (
            RecordedImage.getpalette(self, *args, **kwargs)
            if isinstance(self, RecordedImage)
            else self.getpalette(*args, **kwargs)
        )

    def putpalette(self, *args: Any, **kwargs: Any) -> None:
        if self.mode == "P":
            self.load()
        kind = RecordedImage if isinstance(self, RecordedImage) else type(self)
        kind.putpalette(self, *args, **kwargs)

    def getexif(self) -> Any:
        if self._file.kind.format not in ("JPEG", "MPO") and not self._file.is_loaded:
            if self._file.kind.format != "PNG":
                return as_real(self, "getexif").getexif()
            self.load()
        if isinstance(self, RecordedImage):
            with contextlib.suppress(Exception):  # a file forgives some damage that a copy does not
                return super().getexif()
        return as_real(self, "getexif").getexif()

    def _forced(self, use: str) -> Any:
        file, node = self._file, vars(self).get("_node")
        was_read = file.contents is not None or file.header is None
        if current.recorder and not (was_read and node and node.value is not None):
            current.recorder.note_forced(use)
        with unrecorded():
            image = file.open() if was_read else file.header
            image.filename = self.filename
            if file.is_loaded and (
                not file.kind.has_final_header
                or not node
                or (node.value is None and self.is_as_opened)
            ):
                image.load()
                file.is_decoded = True
                if self.is_as_opened and (self._own is None or self.mode != "P"):
                    node = None
        if node is not None:
            pixels = super()._forced(use)
            image.im, image._size, image.palette, image.tile = (
                pixels.im,
                pixels.size,
                pixels.palette,
                [],
            )
            image.readonly, image.fp = 0, None
        if self._own is not None:
            image.info = self._own.info
        return image

    def __exit__(self, *exception: Any) -> None:
        if not isinstance(self, RecordedImage):  # `with` took this method before it was forced
            self.__exit__(*exception)
        elif not self._file.is_loaded:
            self._file.close()

    def close(self) -> None:
        if isinstance(self, RecordedImage) and self._file.header:
            self._file.header.__exit__()
        RecordedImage.close(self)


def opened(file: File, source: Any) -> Any:
    kind = file.kind
    image = object.__new__(class_for(kind.type, RecordedFile))
    image.size, image.mode, image.format, image._file, image._nodes = (
        file.size,
        kind.mode,
        kind.format,
        file,
        {},
    )
    image._recorder = current.recorder
    image.filename = "" if hasattr(source, "read") else os.fspath(source)
    image._model = Model(
        functools.partial(_model_of, file), kind.mode == "P" or kind.has_transparency, file
    )
    return note(image)
