"""What seeking has learned about a loader's JPEGs, in memory and optionally in a file.

The file is _MAGIC, a version, then chunks: a length, a CRC-32, and whole records. All numbers are
little-endian. docs/architecture.md gives the records' layout.
"""

from __future__ import annotations

import contextlib
import fcntl
import glob
import os
import struct
import time
import warnings
import zlib
from collections.abc import Iterator
from typing import BinaryIO

import numpy as np

from fastload import _core
from fastload.native import host

_MAGIC, _VERSION = b"fastload index", 1
_HEADER = _MAGIC + struct.pack("<H", _VERSION)
_FRAME = struct.Struct("<II")
_CHUNK_BYTES = 1 << 20
_LONGEST_CHUNK = 1 << 25  # a chunk's last record is at most 2% of a 1 GiB file

_SHARE_OF_MEMORY = 64  # so eight ranks take an eighth at most
_MOST_BYTES = 4 << 30
_LONGEST_WAIT = 3.0  # seconds, for another rank's save
_WORTH_SAVING = 0.05  # of the index, between passes; the end saves whatever is left


class Index:
    def __init__(self, setting: bool | str) -> None:
        self._path = setting if isinstance(setting, str) else None
        self._saved, self._process = 0, os.getpid()
        self.native: _core.Indexes | None = None
        if setting:
            with contextlib.suppress(MemoryError):  # under a tight limit on address space
                self.native = _core.Indexes(min(host.memory() // _SHARE_OF_MEMORY, _MOST_BYTES))
        self._empty = self.native.used if self.native else 0
        with self._giving_up_on_trouble():
            self._merge_file()

    def save_if_grown(self) -> None:
        if self.native:
            unsaved_bytes = 8 * (self.native.learned - self._saved)
            if unsaved_bytes > _WORTH_SAVING * (self.native.used - self._empty):
                self.save()

    def save(self) -> None:
        is_forked = self._process != os.getpid()
        if is_forked or not (self._path and self.native) or self.native.learned == self._saved:
            return
        self._saved, path = self.native.learned, os.path.realpath(self._path)
        with self._giving_up_on_trouble(), _taking_turns(os.path.dirname(path)) as is_locked:
            _remove_drafts(path, is_locked)
            self._merge_file()  # what other ranks have saved
            _replace(path, self.native.dump(_CHUNK_BYTES))

    __del__ = save

    def _merge_file(self) -> None:
        if not (self._path and self.native and os.path.exists(self._path)):
            return
        if not os.path.isfile(self._path):
            raise OSError("it is not a file")
        with open(self._path, "rb") as file:
            for chunk in _chunks(file):
                self.native.merge(np.frombuffer(chunk, np.uint64, len(chunk) // 8))

    @contextlib.contextmanager
    def _giving_up_on_trouble(self) -> Iterator[None]:
        """The file only saves time, so it must not end a training run."""
        try:
            yield
        except OSError as error:
            path, self._path = self._path, None
            warnings.warn(f"cannot keep the index in {path}: {error}", stacklevel=2)


def _chunks(file: BinaryIO) -> Iterator[bytes]:
    """Those before any damage."""
    header = file.read(len(_HEADER))
    if not _HEADER.startswith(header):
        what = "an index of another version" if header.startswith(_MAGIC) else "not an index"
        raise OSError(f"the file there is {what}, and is left as it is")
    while len(frame := file.read(_FRAME.size)) == _FRAME.size:
        length, checksum = _FRAME.unpack(frame)
        if length > _LONGEST_CHUNK or zlib.crc32(chunk := file.read(length)) != checksum:
            return
        yield chunk


@contextlib.contextmanager
def _taking_turns(folder: str) -> Iterator[bool]:
    """Whether this process has the folder's lock. Without it, only another rank's news is lost."""
    os.makedirs(folder, exist_ok=True)
    descriptor, deadline = os.open(folder, os.O_RDONLY), time.monotonic() + _LONGEST_WAIT
    try:
        while (is_locked := _lock(descriptor)) is None and time.monotonic() < deadline:
            time.sleep(0.02)
        yield bool(is_locked)
    finally:
        os.close(descriptor)


def _lock(descriptor: int) -> bool | None:
    """None while someone else has it, who may be the `flock` that runs this program."""
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        return None if isinstance(error, BlockingIOError) else False
    return True


def _remove_drafts(path: str, is_locked: bool) -> None:
    """Those of saves that were killed. Without the lock, a recent one may be in the making."""
    for draft in glob.glob(glob.escape(path) + "." + "[0-9a-f]" * 8 + ".tmp"):
        with contextlib.suppress(FileNotFoundError):
            if is_locked or time.time() - os.path.getmtime(draft) > 3600:
                os.unlink(draft)


def _replace(path: str, chunks: Iterator[bytearray]) -> None:
    draft = f"{path}.{os.urandom(4).hex()}.tmp"
    try:
        with open(draft, "xb") as file:
            file.write(_HEADER)
            for chunk in chunks:
                file.write(_FRAME.pack(len(chunk), zlib.crc32(chunk)) + chunk)
        with contextlib.suppress(FileNotFoundError):  # a rank with the lock took it for a dead one
            os.replace(draft, path)
    finally:
        with contextlib.suppress(FileNotFoundError):
            os.unlink(draft)
