"""Saying what a listing passed over, and why."""

from __future__ import annotations

import os
from collections.abc import Iterable, Set
from typing import TypeAlias

from fastload.libraries.formats import HEAD_BYTES, Format, format_named, format_of
from fastload.sources.file_names import is_litter, suffix_of

LeftOut: TypeAlias = dict[str, list[str]]  # paths, under short plural headings

_MOST_FILES_OPENED = 100  # for the sake of a message
# Pillow reads these. Counting them as images would change the samples of existing folders.
_UNLISTED_SUFFIXES = frozenset(
    "avifs blp bw cur dcx dds fit fits ftc ftu gbr icb icns ico iim im j2c jpc jpf jpx msp pcd pcx "
    "pfm psd pxr ras rgb rgba sgi vda vst xbm xpm".split()
)
_TO_LOAD_UNLISTED = "give fl.Files a list of their paths, or fl.Tars their key as image="


def grouped(entries: Iterable[tuple[str | None, str]]) -> LeftOut:
    """From headings and paths. A path with no heading is not worth a mention."""
    left_out: LeftOut = {}
    for heading, path in entries:
        if heading:
            left_out.setdefault(heading, []).append(path)
    return left_out


def heading_for(path: str, image_suffixes: Set[str]) -> str | None:
    """For an entry of a folder. A hidden one counts only if it is an image or holds one."""
    name = os.path.basename(path)
    if name.startswith(".") and os.path.isdir(path):
        inside = (one for _, _, files in os.walk(path) for one in files)
        has_images = any(suffix_of(one) in image_suffixes and not is_litter(one) for one in inside)
        return "Hidden folders with images" if has_images else None
    return heading_for_file(name, image_suffixes)


def heading_for_file(name: str, image_suffixes: Set[str]) -> str | None:
    if is_litter(name):
        return None
    if name.startswith("."):
        return "Hidden images" if suffix_of(name) in image_suffixes else None
    if (known := format_named(name)) and known.reader:
        return f"{known.name} files ({known.reader})"
    if _is_unlisted(name):
        return f"Images with a rare extension ({_TO_LOAD_UNLISTED})"
    return "Files that are not images"


def _is_unlisted(path: str) -> bool:
    return os.path.splitext(path)[1][1:].lower() in _UNLISTED_SUFFIXES


def unlisted_among(paths: Iterable[str]) -> str:
    """The end of a message: the first image that can be read, but only if it is asked for."""
    path = next(filter(_is_unlisted, paths), None)
    return f"; images like {path} have a rare extension: {_TO_LOAD_UNLISTED}" if path else ""


def unreadable_among(paths: Iterable[str], may_open: bool = True) -> str:
    """The end of a message: the first file whose format needs another reader, if there is one."""
    shown = (path for path in paths if not os.path.basename(path).startswith("."))
    for number, path in enumerate(shown):
        known = format_named(path)
        if not known and may_open and number < _MOST_FILES_OPENED:
            known = _format_in(path)  # DICOM files seldom have an extension
        if known and known.reader:
            return f"; {path} is in the {known.name} format: {known.reader}"
    return ""


def _format_in(path: str) -> Format | None:
    if not (os.path.isfile(path) and os.access(path, os.R_OK)):
        return None
    with open(path, "rb") as file:
        return format_of(file.read(HEAD_BYTES))
