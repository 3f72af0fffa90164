"""Finding the images in a folder."""

from __future__ import annotations

import os

from fastload import _pillow

_SUFFIXES = {
    *("jpg", "jpeg", "jpe", "jfif", "mpo", "png", "apng", "gif", "webp", "avif", "heic", "heif"),
    *("jxl", "bmp", "dib", "tif", "tiff", "jp2", "j2k", "ppm", "pgm", "pbm", "pnm", "tga", "qoi"),
}
# Made by archivers, file servers and Windows, never by the data's author.
_LITTER = frozenset(["__MACOSX", "__pycache__", "@eaDir", "$RECYCLE.BIN", "lost+found"])


def is_hidden(name: str) -> bool:
    return name.startswith(".") or name in _LITTER


def has_image_suffix(name: str) -> bool:
    return name.rpartition(".")[2].lower() in _SUFFIXES


def subfolders(folder: str) -> list[str]:
    with os.scandir(folder) as entries:
        return sorted(
            entry.name for entry in entries if not is_hidden(entry.name) and entry.is_dir()
        )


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
    names, folders = [], []
    with os.scandir(real) as entries:
        for entry in entries:
            name = entry.name
            if name[0] == ".":
                continue
            if entry.is_dir():
                folders.append(name)
            elif has_image_suffix(name) or _is_unnamed_image(entry):
                names.append(name)
    found[folder] = sorted(names)
    for name in folders:
        if not is_hidden(name):
            _walk(root, os.path.join(folder, name), found, above | {real})


def _is_unnamed_image(entry: os.DirEntry[str]) -> bool:
    return "." not in entry.name and entry.is_file() and _pillow.recognises(entry.path)
