"""Everything that needs Pillow: the formats that the core does not decode, and PIL images."""

from fastload.libraries._pillow.files import Wanted, decode
from fastload.libraries._pillow.images import (
    IMAGE,
    LOSSY_FORMATS,
    colour_named,
    from_any_planes,
    from_planes,
    is_image,
    pixels_of,
    without_pixels,
)
from fastload.libraries._pillow.installed import (
    find_in_libwebp,
    libwebp_version,
    plugin_suffixes,
    recognises,
)
from fastload.libraries._pillow.openable import Openable, open_plain

__all__ = [
    "IMAGE",
    "LOSSY_FORMATS",
    "Openable",
    "Wanted",
    "colour_named",
    "decode",
    "find_in_libwebp",
    "from_any_planes",
    "from_planes",
    "is_image",
    "libwebp_version",
    "open_plain",
    "pixels_of",
    "plugin_suffixes",
    "recognises",
    "without_pixels",
]
