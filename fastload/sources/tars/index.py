"""Where the files of a tar archive lie. `tarfile` is slower, and forgives a cut."""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import BinaryIO

from fastload import _core
from fastload.errors import DecodeError
from fastload.fields.archives import Listed, Member

_BLOCK = 512
_LONGEST_EXTENSION = 1 << 20  # bytes of a long name or of pax records
_COMPRESSED = (b"\x1f\x8b", b"BZh", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd", b"PK\x03\x04")


def members(file: BinaryIO, path: str, listed: Listed | None = None) -> Iterator[Member]:
    """The regular files and hard links, in order. The caller may move the file's position."""
    try:
        yield from _walk(file, path, listed)
    except ValueError as error:
        raise DecodeError(f"{path}: {error}") from None


def _walk(file: BinaryIO, path: str, listed: Listed | None) -> Iterator[Member]:
    at, length = 0, file.seek(0, os.SEEK_END)
    extended: dict[bytes, bytes] = {}
    seen: dict[bytes, Member] = {}
    while header := _header(file, at):
        kind, start = header[156:157], at + _BLOCK
        size = int(extended[b"size"]) if b"size" in extended else _number(header[124:136])
        if size < 0 or start + size > length:
            raise ValueError(f"the archive is cut off: it ends at byte {length}, inside a file")
        at = start + -(-size // _BLOCK) * _BLOCK
        if kind in (b"L", b"K", b"x"):
            if size > _LONGEST_EXTENSION:
                raise ValueError(f"the header at byte {start} is past the limit of 1 MiB")
            extended.update(_extension(kind, file.read(size)))
            continue
        prefix = _text(header[345:500]) if header[257:263] == b"ustar\0" else b""
        name = extended.get(b"path") or os.path.join(prefix, _text(header[:100]))
        if kind == b"S" or b"GNU.sparse.major" in extended:
            raise ValueError(f"{os.fsdecode(name)} is stored sparse, which cannot be read in place")
        hashed = _core.hash_bytes(header)
        if kind in (b"1", b"2"):
            target = extended.get(b"linkpath") or _text(header[157:257])
            if kind == b"1" and target in seen:
                start, size, hashed = seen[target].offset, seen[target].size, seen[target].header
            else:  # which is an error only if it is used
                start, size = 0, 0
        if kind in b"0\x00127":
            seen[name] = Member(path, os.fsdecode(name), start, size, listed, hashed)
            yield seen[name]
        extended = {}
    _check_tail(file, at, length)


def _check_tail(file: BinaryIO, at: int, length: int) -> None:
    """Zeros fill the last record, of 10,240 bytes or a power of two. More would hide files."""
    padding = length - at - 2 * _BLOCK
    if padding >= max(10240, length & -length) or any(file.read(1 << 16)):
        raise ValueError(
            f"the archive ends at byte {at} of {length}: it is unfinished, or two joined"
        )


def _header(file: BinaryIO, at: int) -> bytes | None:
    """None at the end marker."""
    file.seek(at)
    header = file.read(_BLOCK)
    if header == bytes(_BLOCK):
        return None
    checksum = b"%o" % (sum(header) - sum(header[148:156]) + 8 * ord(" "))
    if len(header) == _BLOCK and header[148:156].strip(b" \0").lstrip(b"0") == checksum:
        return header
    if at == 0 and header.startswith(_COMPRESSED):
        raise ValueError("the archive is compressed, so it cannot be read in place: decompress it")
    if len(header) < _BLOCK:
        raise ValueError(f"the archive is cut off: it has no end marker after byte {at}")
    raise ValueError(f"the header at byte {at} is damaged" if at else "not a tar archive")


def _text(field: bytes) -> bytes:
    return field.partition(b"\0")[0]


def _number(field: bytes) -> int:
    if field[0] == 0x80:  # too large for octal
        return int.from_bytes(field[1:], "big")
    return int(_text(field).strip() or b"0", 8)


def _extension(kind: bytes, data: bytes) -> Iterator[tuple[bytes, bytes]]:
    if kind != b"x":
        yield b"path" if kind == b"L" else b"linkpath", _text(data)
        return
    at = 0
    while at < len(data):  # records of "<length> <key>=<value>\n"
        space = data.find(b" ", at, at + 20)
        if space < 0 or (end := at + int(data[at:space])) <= space:
            raise ValueError("an extended header is damaged")
        key, _, value = data[space + 1 : end - 1].partition(b"=")
        yield key, value
        at = end
