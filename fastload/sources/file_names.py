"""What a file's name says about it."""

from __future__ import annotations

from fastload.libraries import _pillow

_IMAGE_SUFFIXES = frozenset(
    {"jpg", "jpeg", "jpe", "jfif", "mpo", "png", "apng", "gif", "webp", "avif", "heic", "heif"}
    | {"jxl", "bmp", "dib", "tif", "tiff", "jp2", "j2k", "ppm", "pgm", "pbm", "pnm", "tga", "qoi"}
)
# Made by archivers, file servers and desktops, never by the data's author.
LITTER_FOLDERS = frozenset(["__MACOSX", "__pycache__", "@eaDir", "$RECYCLE.BIN", "lost+found"])
_LITTER = LITTER_FOLDERS | {".DS_Store", "Thumbs.db", "desktop.ini"}


def image_suffixes() -> frozenset[str]:
    """As of now, since a Pillow plugin may be registered at any time."""
    return _IMAGE_SUFFIXES | _pillow.plugin_suffixes()


def suffix_of(name: str) -> str:
    return name.rpartition(".")[2].lower()


def is_hidden(name: str) -> bool:
    return name.startswith(".") or name in LITTER_FOLDERS


def is_litter(name: str) -> bool:
    return name.startswith("._") or name in _LITTER  # "._" is macOS's AppleDouble
