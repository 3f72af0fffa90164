"""Reading the files of a zip archive, with no descriptor kept open."""

from __future__ import annotations

import struct
import zipfile
from typing import BinaryIO

from fastload.errors import DecodeError
from fastload.fields.archives import Listed, Member
from fastload.native.limits import DEFAULT_LIMITS

_LOCAL_HEADER = struct.Struct("<4s22xHH")  # a signature, and the lengths of the name and extras
_ENCRYPTED = 1


class ZipIndex:
    def __init__(self, path: str) -> None:
        self._path = path
        with zipfile.ZipFile(path) as archive, open(path, "rb", buffering=0) as file:
            self._listed = Listed.of(file)
            self._entries = {one.filename: (one, _start(one, file)) for one in archive.infolist()}

    def read(self, name: str) -> Member | bytes:
        """Where a file lies, for the core to read, or its bytes if the compression is rare."""
        if name not in self._entries:
            raise FileNotFoundError("the archive has no such file")
        info, start = self._entries[name]
        if start is None:
            raise DecodeError("its header in the archive is damaged")
        if info.flag_bits & _ENCRYPTED:
            raise DecodeError("it is encrypted")
        if info.compress_type == zipfile.ZIP_STORED:
            return Member(self._path, name, start, info.file_size, self._listed)
        if info.compress_type == zipfile.ZIP_DEFLATED:
            inflated = info.file_size, info.CRC
            return Member(self._path, name, start, info.compress_size, self._listed, 0, inflated)
        if info.file_size > DEFAULT_LIMITS.file_bytes:
            raise DecodeError(f"it inflates to {info.file_size} bytes, past the limit of 1 GiB")
        with open(self._path, "rb", buffering=0) as file:
            file.seek(start)
            return zipfile.ZipExtFile(file, "r", info).read(info.file_size + 1)


def _start(info: zipfile.ZipInfo, file: BinaryIO) -> int | None:
    """The directory does not say how long the header before a file's bytes is."""
    file.seek(info.header_offset)
    header = file.read(_LOCAL_HEADER.size).ljust(_LOCAL_HEADER.size, b"\0")
    signature, name, extras = _LOCAL_HEADER.unpack(header)
    return info.header_offset + len(header) + name + extras if signature == b"PK\3\4" else None
