"""The "images" of a COCO file: where each photo is, and the frame that it was annotated in."""

from __future__ import annotations

import collections
import os
import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit

from numpy.typing import NDArray

from fastload import _core
from fastload.fields import Orientation
from fastload.headers import read_header
from fastload.sources.coco_outlines import Size
from fastload.sources.coco_values import bad_value, cause_of, identifier, is_blank, number

_URL = re.compile(r"\w\w+://")
_FROM_ELSEWHERE = re.compile(r"\w+:[/\\]|[/\\]|\.\.[/\\]")  # a URL, a drive, or out of the root


class Photo(NamedTuple):
    id: int | str
    name: str
    size: Size  # 0 for a side that the file does not give
    holds_annotations: bool  # in its own record, where they do not belong


def read_photos(records: Iterable[Any], photos: dict[int | str, Photo]) -> None:
    for at, record in enumerate(records):
        if not isinstance(record, dict):
            raise ValueError(f"images[{at}] is not a record, but {record!r:.80}")
        try:
            name = record.get("file_name") or record.get("coco_url") or record["file_name"]
            if not isinstance(name, str) or not name:
                raise bad_value("file_name", name, "a path")
            size = _side(record, "height"), _side(record, "width")
            photo = Photo(
                identifier("id", record["id"]), name, size, bool(record.get("annotations"))
            )
            if (first := photos.setdefault(photo.id, photo)) is not photo:
                raise ValueError(f"its 'id' is repeated, for {first.name} and for {name}")
        except (KeyError, ValueError) as error:
            name = f"images[{at}]" if record.get("id") is None else f"image {record['id']}"
            raise ValueError(f"{name}: {cause_of(error)}") from None


def _side(record: dict[str, Any], key: str) -> int:
    return 0 if is_blank(value := record.get(key)) else max(int(number(key, value)), 0)


def frame_of(path: str, known: Size, boxes: NDArray[Any], orientation: Orientation) -> Size:
    """The photo's size as it was annotated. Clipping and drawing need it before the core."""
    height, width, tag, _ = read_header(path)
    stored, upright = (height, width), (width, height) if tag > 4 else (height, width)
    frames = {"stored": {stored}, "upright": {upright}}.get(orientation, {stored, upright})
    frames = {one for one in frames if known[0] in (0, one[0]) and known[1] in (0, one[1])}
    if not frames:
        sides = "x".join(str(side or "?") for side in known[::-1])
        raise ValueError(f"it was annotated at {sides}, but the photo is {width}x{height}")
    if len(frames) > 1:
        if not len(boxes):
            return upright
        x, y = boxes[:, 2:].max(0)
        frames = {
            one for one in frames if x <= _core.most_reach(one[1]) and y <= _core.most_reach(one[0])
        }
    if len(frames) != 1:
        raise ValueError(
            f"the photo has the EXIF orientation tag {tag}, and with no 'width' and 'height' its "
            "boxes do not show whether it was annotated before or after being turned: pass "
            "orientation='stored' if before, or orientation='upright' if after"
        )
    return frames.pop()


class Paths:
    """Finds photos under the root. A URL is only a name: nothing is downloaded."""

    def __init__(self, root: str, names: Iterable[str]) -> None:
        self._root, self._folder = root, os.path.basename(root) + "/"
        groups = collections.defaultdict(set)
        for path in map(_as_path, names):
            groups[path.rpartition("/")[2]].add(path)
        namesakes = (path for group in groups.values() if len(group) > 1 for path in group)
        tails = collections.Counter(tail for path in namesakes for tail in _tails(path))
        self._shared_tails = {tail for tail, count in tails.items() if count > 1}

    def find(self, name: str) -> str:
        if "/" not in name and "\\" not in name:
            return os.path.join(self._root, name)
        places = list(self._places(name))
        return next(filter(os.path.isfile, places), places[0]) if places[1:] else places[0]

    def _places(self, name: str) -> Iterator[str]:
        """The likeliest first."""
        root, path = self._root, _as_path(name)
        yield os.path.join(root, path)
        if "\\" in name:  # an archive from Windows can unpack to such names
            yield os.path.join(root, name)
        if _FROM_ELSEWHERE.match(name):
            # An end that two photos share could lead to the wrong one.
            for tail in (tail for tail in _tails(path) if tail not in self._shared_tails):
                yield os.path.join(root, tail)
                if tail.count("/") == 1:  # the root is that folder, or lies beside it
                    yield os.path.join(os.path.dirname(root), tail)
        elif path.startswith(self._folder):
            inner = path.removeprefix(self._folder)
            if inner not in self._shared_tails:
                yield os.path.join(root, inner)


def _as_path(name: str) -> str:
    if _URL.match(name):
        return unquote(urlsplit(name).path).lstrip("/")
    return name.replace("\\", "/")


def _tails(path: str) -> list[str]:
    """Longest first: a/b/c, b/c and c."""
    parts = [part for part in path.split("/") if part not in ("", ".", "..")]
    return ["/".join(parts[at:]) for at in range(len(parts))]
