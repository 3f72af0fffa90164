"""Finding the images in a folder."""

from __future__ import annotations

import os
from collections.abc import Sequence

from fastload import _core, _pillow
from fastload.threads import Threads

_SUFFIXES = {
    *("jpg", "jpeg", "jpe", "jfif", "mpo", "png", "apng", "gif", "webp", "avif", "heic", "heif"),
    *("jxl", "bmp", "dib", "tif", "tiff", "jp2", "j2k", "ppm", "pgm", "pbm", "pnm", "tga", "qoi"),
}
# Made by archivers, file servers and Windows, never by the data's author.
_LITTER = frozenset(["__MACOSX", "__pycache__", "@eaDir", "$RECYCLE.BIN", "lost+found"])
_FOLDERS_AT_ONCE = 4


def is_hidden(name: str) -> bool:
    return name.startswith(".") or name in _LITTER


def has_image_suffix(name: str) -> bool:
    return name.rpartition(".")[2].lower() in _SUFFIXES


def subfolders(folder: str) -> list[str]:
    return sorted(name for name in _core.read_folder(folder)[1] if not is_hidden(name))


def images_under_each(root: str, folders: Sequence[str]) -> list[list[str]]:
    threads = Threads(_FOLDERS_AT_ONCE)
    walks = [threads.submit(images_under, root, folder) for folder in folders]
    try:
        found = [walk.result() for walk in walks]
    finally:  # Ctrl-C does not wait for those under way
        for walk in walks:
            walk.cancel()
    threads.stop()
    return found


def images_under(root: str, folder: str) -> list[str]:
    """The images at any depth of `root/folder`, relative to `root`, in torchvision's order."""
    found: dict[str, list[str]] = {}
    _walk(root, folder, found, frozenset([os.path.realpath(root)] if folder else []))
    prefixes = {os.path.join(path, ""): found[path] for path in sorted(found)}
    return [prefix + name for prefix, names in prefixes.items() for name in names]


def all_images(root: str) -> list[str]:
    paths = [os.path.join(root, path) for path in images_under(root, "")]
    if not paths:
        raise FileNotFoundError(f"no images in {root}")
    return paths


def _walk(root: str, folder: str, found: dict[str, list[str]], above: frozenset[str]) -> None:
    real = os.path.realpath(os.path.join(root, folder))
    if real in above:  # a link that leads back up
        return
    names, folders = _core.read_folder(real)
    found[folder] = sorted(_images_among(names, real))
    for name in folders:
        if not is_hidden(name):
            _walk(root, os.path.join(folder, name), found, above | {real})


def _images_among(names: list[str], folder: str) -> list[str]:
    suffix = os.path.splitext(names[0])[1] if names else ""
    # The usual folder has one suffix throughout, which is far quicker to count than to test.
    if has_image_suffix(suffix) and "/".join([*names, ""]).count(suffix + "/") == len(names):
        return names
    return [name for name in names if has_image_suffix(name) or _is_unnamed_image(folder, name)]


def _is_unnamed_image(folder: str, name: str) -> bool:
    path = os.path.join(folder, name)
    return "." not in name and os.path.isfile(path) and _pillow.recognises(path)
