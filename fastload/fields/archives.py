"""Files that lie inside a tar or a zip archive."""

from __future__ import annotations

import os
from typing import BinaryIO, NamedTuple


class Listed(NamedTuple):
    """An archive as it was when its members were found. If it changes, reading one is an error."""

    size: int
    modified: int
    changed: int

    @classmethod
    def of(cls, archive: BinaryIO) -> Listed:
        return cls.at(archive.fileno())

    @classmethod
    def at(cls, path: str | int) -> Listed:
        facts = os.stat(path)
        return cls(facts.st_size, facts.st_mtime_ns % 2**64, facts.st_ctime_ns % 2**64)


class Member:
    """A file inside an archive. The optional arguments are as in fl_file."""

    __slots__ = ("archive", "contents", "header", "inflated", "listed", "name", "offset", "size")

    def __init__(
        self,
        archive: str,
        name: str,
        offset: int,
        size: int,
        listed: Listed | None = None,
        header: int = 0,
        inflated: tuple[int, int] | None = None,
    ) -> None:
        self.archive, self.name, self.offset, self.size = archive, name, offset, size
        self.listed, self.header = listed, header
        self.inflated = inflated  # its size and CRC, if it is deflated
        self.contents: bytes | None = None  # if it has been read already

    def __repr__(self) -> str:
        return f"{self.archive}/{self.name}"
