"""The value of a label in a shard. As in WebDataset, its last extension gives its type."""

from __future__ import annotations

import gzip
import io
import json
import zlib
from typing import Any, BinaryIO

import numpy as np

from fastload.errors import DecodeError
from fastload.fields.archives import Member
from fastload.sources.file_names import suffix_of

_LONGEST_LABEL = 1 << 24
_WHOLE_NUMBERS = ("cls", "cls2", "class", "index", "inx", "id")
# WebDataset decodes these too. Read as text, a short one would pass for a label.
_BINARY = ("pkl", "pickle", "pyd", "pth", "ten", "tb", "mp", "msg", "npz", "cbor")


def read_label(member: Member, file: BinaryIO) -> Any:
    name = member.name.lower()
    kind = suffix_of(name.removesuffix(".gz"))
    if kind in _BINARY:
        raise DecodeError(f"{member} cannot be a label: store it as .cls, .json, .npy or text")
    if not member.offset:
        raise DecodeError(f"{member} is a link, so the label is not in the shard")
    file.seek(member.offset)
    try:
        data = file.read(min(member.size, _LONGEST_LABEL + 1))
        if name.endswith(".gz"):
            data = gzip.GzipFile(fileobj=io.BytesIO(data)).read(_LONGEST_LABEL + 1)
        if len(data) > _LONGEST_LABEL:
            raise ValueError("it is past the limit of 16 MiB")
        return _decode(data, kind)
    except (ValueError, RecursionError, EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise DecodeError(f"{member} is not a .{kind} label: {error}") from None


def _decode(data: bytes, kind: str) -> Any:
    if kind == "npy":
        return np.lib.format.read_array(io.BytesIO(data))
    text = data.decode(json.detect_encoding(data))
    if kind in _WHOLE_NUMBERS:
        return int(text)
    return json.loads(text) if kind in ("json", "jsn") else text
