"""How much one file or sample may ask for."""

from __future__ import annotations

import dataclasses

_MOST_PIXELS = 2**28 - 1  # FL_MAX_PIXELS


@dataclasses.dataclass(frozen=True)
class Limits:
    """Past one of these, a sample is refused before the memory or the time is spent.

    Args:
        pixels: In an image file. It can be raised to 268,435,455.
        file_bytes: In a file.
        progressive_scans: In a JPEG. Each is a pass over the whole image, and ten are usual.
        png_text_bytes: In a PNG's text chunks, as stored.
        nesting: Levels of dicts, lists and tuples in a sample.
    """

    pixels: int = 178_956_970
    file_bytes: int = 1 << 30
    progressive_scans: int = 100
    png_text_bytes: int = 64 << 20
    nesting: int = 32

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            most = {"pixels": _MOST_PIXELS, "nesting": 200}.get(name, 2**62)
            if not isinstance(value, int) or not 1 <= value <= most:
                raise ValueError(f"{name} must be a whole number from 1 to {most}, not {value!r}")


DEFAULT_LIMITS = Limits()
