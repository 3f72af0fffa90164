"""The image files that the user's code opens.

The first time, Pillow reads the header, and the whole file is read as soon as its pixels are
wanted, since it may be a scratch file. What the header said is remembered for a file that then
stays as it is. Later only the pool opens it, and checks that it is still the same.
"""

from __future__ import annotations

import contextlib
import io
import math
import os
import stat
import time
from collections.abc import Callable
from typing import Any, NamedTuple

from PIL import Image

from fastload import _core
from fastload.deferral.standins import require
from fastload.fields.archives import Listed, Member
from fastload.fields.spec import FieldSpec
from fastload.native import host

_SETTLED = 2 * 10**9  # nanoseconds; a file's times may be this coarse
_SLACK_BYTES = 64 << 20  # a file that has this much beside its pixels holds something else too
_FACTS_BYTES = 1 << 31  # for 16 million files
_METADATA = frozenset(["exif", "xmp", "XML:com.adobe.xmp", "Raw profile type exif"])
_FINAL_HEADERS = ("JPEG", "MPO", "PNG", "BMP", "PPM")
_ORIENTATION = 274


class Kind(NamedTuple):
    """What many files have in common."""

    type: type
    format: str
    mode: str
    has_transparency: bool
    has_metadata: bool  # that could hold an orientation
    soundness: str = ""  # known once it has been read
    has_bytes: bool = False  # a JPEG or a PNG of 8 bits a value

    @property
    def has_final_header(self) -> bool:
        """Whether decoding leaves Pillow's `info` as it was."""
        return self.format in _FINAL_HEADERS and self.soundness != "sound with a trailer"


class File:
    __slots__ = (
        "contents",
        "header",
        "is_closed",
        "is_decoded",
        "is_loaded",
        "kind",
        "listed",
        "opencv_orientation",
        "orientation",
        "path",
        "size",
        "stream",
    )

    def __init__(self, kind: Kind, size: tuple[int, int], path: str | None, header: Any) -> None:
        self.kind, self.size, self.path = kind, size, path
        self.header = header  # Pillow's own image, unless what it says was remembered
        self.stream: Any = None  # the user's handle of a remembered file
        self.listed: Listed | None = None
        self.contents: bytes | None = None
        self.orientation = 0 if kind.has_metadata else 1  # 0 until Pillow has told it
        self.opencv_orientation = self.orientation
        self.is_loaded = self.is_decoded = self.is_closed = False

    @property
    def item(self) -> bytes | Member | None:
        if not (self.path and self.listed):
            return self.contents
        member = Member(self.path, "", 0, self.listed.size, self.listed)
        member.contents = self.contents
        return member

    def read(self) -> bytes:
        if self.contents is None:
            with open(self.path or "", "rb") as file:
                contents = file.read()
                if Listed.of(file) != self.listed:
                    raise OSError(f"{self.path} has changed since it was opened")
            self.contents = contents
        return self.contents

    def check(self) -> None:
        """That what was remembered still holds."""
        if Listed.at(self.path or "") != self.listed:
            raise OSError(f"{self.path} has changed since it was opened")

    @property
    def has_changed(self) -> bool:
        with contextlib.suppress(OSError):
            self.check()
            return False
        return True

    def open(self) -> Any:
        """Pillow's own image, which cannot be loaded if the user's could not."""
        format = "JPEG" if self.kind.format == "MPO" else self.kind.format
        stream = io.BytesIO(self.read())
        if self.path:
            stream.name = self.path
        image = Image.open(stream, formats=[format])
        if self.is_closed:
            image.__exit__()
        elif self.stream and self.stream.closed:
            stream.close()
        return image

    def examine(self) -> None:
        """Reads it, unless it is known. A file that may be damaged is left to Pillow."""
        require(not (self.is_closed or (self.stream and self.stream.closed)))
        if self.listed or self.contents is not None:
            return
        stream, listed = self.header.fp, None
        if self.path and stat.S_ISREG(os.fstat(stream.fileno()).st_mode):
            listed = Listed.of(stream)
        at = stream.tell()
        try:
            require(stream.seek(0, os.SEEK_END) < _SLACK_BYTES + 8 * math.prod(self.size))
            stream.seek(0)
            contents = stream.getvalue() if type(stream) is io.BytesIO else stream.read()
        finally:
            stream.seek(at)
        soundness = _core.soundness(contents)
        require(soundness != "unsound")
        has_bytes = soundness != "unchecked" and (self.kind.format != "PNG" or contents[24] == 8)
        self.kind, self.contents = Kind(*self.kind[:5], soundness, has_bytes), contents
        if listed and time.time_ns() - listed.changed > _SETTLED:
            self.listed = listed
        self.header.__exit__()

    def load(self) -> None:
        """Where Pillow would decode."""
        self.examine()
        self.is_loaded, self.stream = True, None

    def close(self) -> None:
        """As at the end of a `with`, before it has been loaded."""
        if self.header:
            self.header.__exit__()
        self.is_closed = True

    def note_orientation(self, image: Any) -> None:
        tag = image.getexif().get(_ORIENTATION, 1)
        self.orientation = int(tag) if tag in range(1, 9) else 1


class Files:
    """For one loader. `recipe_for` gives the core's recipe for a kind of field."""

    def __init__(self, recipe_for: Callable[[FieldSpec], _core.Recipe]) -> None:
        self._recipe_for, self._recipes = recipe_for, dict[tuple[str, bool, bool], _core.Recipe]()
        self._facts: _core.Facts | None = None
        self._kinds: list[Kind] = []

    def open(self, open_image: Callable[[Any], Any], source: Any, may_recall: bool) -> File:
        is_stream = hasattr(source, "read")
        if is_stream:
            require(source.seekable())
            path = (
                source.name
                if type(source) is io.BufferedReader and type(source.raw) is io.FileIO
                else None
            )
        else:
            path = os.fspath(source)
        path = path if type(path) is str and may_recall else None
        if path and self._facts and (facts := self._facts.get(path, 8)) and facts[0]:
            listed, (width, height, number, *orientations) = Listed(*facts[:3]), facts[3:]
            is_allowed = width * height <= (Image.MAX_IMAGE_PIXELS or math.inf)
            if is_allowed and (not is_stream or Listed.of(source) == listed):
                file = File(self._kinds[number], (width, height), path, None)
                file.listed, (file.orientation, file.opencv_orientation) = listed, orientations
                file.stream = source if is_stream else None
                return file
        header = open_image(source)
        info = header.info
        has_metadata = header.format not in ("JPEG", "MPO") or not _METADATA.isdisjoint(info)
        kind = Kind(type(header), header.format, header.mode, "transparency" in info, has_metadata)
        return File(kind, header.size, path, header)

    def remember(self, file: File) -> None:
        """Unless it has changed or gone since it was read."""
        if not (file.path and file.listed and file.contents and file.is_loaded):
            return
        with contextlib.suppress(OSError, MemoryError):
            file.check()
            self._facts = self._facts or _core.Facts(min(_FACTS_BYTES, host.memory() // 16))
            if file.kind not in self._kinds:
                self._kinds.append(file.kind)
            facts = *file.listed, *file.size, self._kinds.index(file.kind)
            self._facts.put(file.path, (*facts, file.orientation, file.opencv_orientation))

    def forget(self, file: File) -> None:
        file.is_loaded = False
        if self._facts and file.path:
            self._facts.put(file.path, [0])

    def recipe(self, kind: Kind, mode: str, is_strict: bool) -> _core.Recipe:
        """For just what Pillow's `convert` gives."""
        key = mode, mode == kind.mode == "P" and kind.format == "PNG", is_strict
        if key not in self._recipes:
            indices = FieldSpec("photo", "stored", mode="unchanged", own_mode="P")
            spec = indices if key[1] else FieldSpec("photo", "stored", pillow_converts_to=mode)
            self._recipes[key] = self._recipe_for(spec._replace(is_strict=is_strict))
        return self._recipes[key]
