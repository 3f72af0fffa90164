"""The "images" of a COCO file: where each photo is, and the frame that it was annotated in."""

from __future__ import annotations

import collections
import functools
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit

from numpy.typing import NDArray

from fastload import _core
from fastload.fields.spec import Orientation
from fastload.native.headers import read_header
from fastload.sources.coco.outlines import Size
from fastload.sources.coco.values import bad_value, cause_of, identifier, is_blank, number

_URL = re.compile(r"\w\w+://")
_FROM_ELSEWHERE = re.compile(r"\w+:[/\\]|[/\\]|\.\.[/\\]")  # a URL, a drive, or out of the root
_SPLIT = re.compile(
    r"(?:images?|imgs?|data)?[-_]?(train|val|test)(?:ing|id|idation)?[-_]?(?:images?|set|data)?\d*"
)
_NUMBERED = re.compile(r"(\D+)\d+")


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
            holds_annotations = bool(record.get("annotations") or record.get("objects"))
            photo = Photo(identifier("id", record["id"]), name, size, holds_annotations)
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
        self._root, self._root_name = root, os.path.basename(root)
        groups = collections.defaultdict(set)
        foreign_folders = set()
        for name in names:
            folder, _, file = (path := _as_path(name)).rpartition("/")
            groups[file].add(path)
            if _FROM_ELSEWHERE.match(name):
                foreign_folders.add(folder)
        # What the file shows in each folder of another machine. "" stands for photos.
        self._contents: dict[tuple[str, ...], set[str]] = {}
        for parts in map(_parts, foreign_folders):
            for at, part in enumerate([*parts, ""]):
                self._contents.setdefault(parts[:at], set()).add(part)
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
        folder = os.path.normpath(os.path.join(root, os.path.dirname(path)))
        is_inside = path.startswith(("/", "../")) and f"{folder}/".startswith(f"{root}/")
        if is_inside or (folder != "/" and os.path.isdir(folder)):
            return  # the photo belongs there, so any other is a namesake
        top, _, inner = path.partition("/")
        if _FROM_ELSEWHERE.match(name):
            yield from self._place_of_foreign(_parts(path))
        elif top == self._root_name and inner not in self._shared_tails:
            yield os.path.join(root, inner)

    def _place_of_foreign(self, parts: tuple[str, ...]) -> Iterator[str]:
        """The longest end of the path whose folder is here decides, with the photo in it or not."""
        for at in range(len(parts)):
            dropped, tail = parts[:at], "/".join(parts[at:])
            if tail in self._shared_tails:  # it could lead to the wrong one of two photos
                break
            place = os.path.join(self._root, tail)
            if os.path.isdir(os.path.dirname(place)) and self._root_may_be(dropped):
                yield place
                return
        # LVIS's validation set has photos of both val2017 and train2017.
        parent, tail = os.path.dirname(self._root), "/".join(parts[-2:])
        if (
            tail not in self._shared_tails
            and not self._root_may_be(parts[:-1])
            and parts[-2] != self._root_name
            and not _are_other_splits(_parts(parent), parts[:-2])
        ):
            yield os.path.join(parent, tail)

    def _root_may_be(self, folder: tuple[str, ...]) -> bool:
        """Whether nothing shows that the root is some other folder than this foreign one."""
        if _are_other_splits(_parts(self._root), folder):
            return False
        if not folder or folder[-1] == self._root_name:
            return True
        ours = self._subfolders | {self._root_name, ""}
        if (series := _series_of(folder[-1])) and series in map(_series_of, ours):
            return False  # cam2 is neither cam1 nor the folder that holds cam1
        return not any(
            (ours & self._contents[folder[:at]]) - {part} for at, part in enumerate(folder)
        )

    @functools.cached_property
    def _subfolders(self) -> set[str]:
        return set(next(os.walk(self._root), ("", [], []))[1])


def _are_other_splits(ours: Sequence[str], theirs: Sequence[str]) -> bool:
    return len({_split_of(ours), _split_of(theirs)} - {None}) > 1


def _split_of(folder: Sequence[str]) -> str | None:
    """As in train2017 or val/images. Folders further up say little about the photos."""
    matches = (_SPLIT.fullmatch(part.lower()) for part in reversed(folder[-2:]))
    return next((match[1] for match in matches if match), None)


def _series_of(name: str) -> str | None:
    return match[1] if (match := _NUMBERED.fullmatch(name)) else None


def _as_path(name: str) -> str:
    if _URL.match(name):
        return unquote(urlsplit(name).path).lstrip("/")
    return name.replace("\\", "/")


def _parts(path: str) -> tuple[str, ...]:
    return tuple(part for part in path.split("/") if part not in ("", ".", ".."))


def _tails(path: str) -> list[str]:
    """Longest first: a/b/c, b/c and c."""
    parts = _parts(path)
    return ["/".join(parts[at:]) for at in range(len(parts))]
