"""WebDataset shards."""

from __future__ import annotations

import concurrent.futures
import functools
import glob
import json
import os
import re
from collections.abc import Iterable
from typing import Any, BinaryIO, NamedTuple

from fastload.errors import DecodeError
from fastload.fields import Member
from fastload.sources import listing, tar_index
from fastload.sources.files import Files

_READERS = 8  # shards open at once while they are listed
_LONGEST_LABEL = 1 << 24
_CLASS_KEYS = ("cls", "cls2", "class", "index", "inx", "id")
_BRACES = re.compile(r"\{(?:(\d+)\.\.(\d+)|([^{}]*,[^{}]*))\}")


class _Keys(NamedTuple):
    image: str | None
    label: str | None
    mask: str | None


class Tars(Files):
    """Uncompressed tar shards, read in place, so that a shuffle is global and a resume exact.

    Files whose names agree up to the first dot are one sample, and the rest of a name is its key:
    `0001.jpg` and `0001.cls`. A batch is a tuple in the order images, masks, labels, paths.

    Args:
        pattern: A file, a folder, a glob, a range (`train-{000..146}.tar`) or a list of them.
        image: The photo's key. By default that of a sample's only image.
        label: The label's key. By default "cls", if the samples have it. "cls" holds a whole
            number, "json" is parsed, and any other is text.
        mask: The key of a mask.
        **options: As for `Files`, such as `mask_fill` and `with_paths`.
    """

    def __init__(
        self,
        pattern: str | os.PathLike[str] | Iterable[str | os.PathLike[str]],
        *,
        image: str | None = None,
        label: str | None = None,
        mask: str | None = None,
        **options: Any,
    ) -> None:
        patterns = [pattern] if isinstance(pattern, str | os.PathLike) else pattern
        self.shards = [
            os.path.abspath(path) for one in patterns for path in _expand(os.path.expanduser(one))
        ]
        keys = _Keys(*(key and key.lower().lstrip(".") for key in (image, label, mask)))
        with concurrent.futures.ThreadPoolExecutor(_READERS) as readers:
            shards = readers.map(functools.partial(_samples, keys), self.shards)
            samples = [sample for shard in shards for sample in shard]
        if not samples:
            raise FileNotFoundError(f"no images in {pattern!r:.200}")
        images, labels, masks = map(list, zip(*samples, strict=True))
        is_labelled = any(value is not None for value in labels)
        if is_labelled and label is None and None in labels:
            raise ValueError(f"{images[labels.index(None)]} has no .cls file, but others have")
        super().__init__(
            images, labels if is_labelled else None, masks if mask else None, **options
        )


def _expand(pattern: str) -> list[str]:
    if os.path.exists(pattern):
        return _expand(f"{glob.escape(pattern)}/*.tar") if os.path.isdir(pattern) else [pattern]
    if not (braces := _BRACES.search(pattern)):
        if not (paths := sorted(glob.glob(pattern, recursive=True))):
            raise FileNotFoundError(f"no shard at {pattern}")
        return paths
    first, last, choices = braces.groups()
    parts: Iterable[str]
    if choices:
        parts = choices.split(",")
    else:
        parts = (str(number).zfill(len(first)) for number in range(int(first), int(last) + 1))
    before, after = pattern[: braces.start()], pattern[braces.end() :]
    return [path for part in parts for path in _expand(before + part + after)]


def _samples(keys: _Keys, path: str) -> list[tuple[Member, Any, Member | None]]:
    groups: dict[str, dict[str, Member]] = {}
    with open(path, "rb", buffering=0) as file:
        for member in tar_index.members(file, path):
            *folders, name = member.name.split("/")
            if any(map(listing.is_hidden, [*folders, name])):
                continue
            stem, _, key = name.partition(".")
            group = groups.setdefault("/".join([*folders, stem]), {})
            if group.setdefault(key.lower(), member) is not member:
                raise ValueError(f"{member} is in its shard twice")
        samples = (_sample(keys, group, file) for group in groups.values())
        return [sample for sample in samples if sample]


def _sample(
    keys: _Keys, group: dict[str, Member], file: BinaryIO
) -> tuple[Member, Any, Member | None] | None:
    images = [key for key in group if listing.has_image_suffix(key) and key != keys.mask]
    if not (images or group.keys() & {*keys, "cls"}):  # a README, say
        return None
    sample = f"the sample of {next(iter(group.values()))}"
    if missing := [key for key in keys if key and key not in group]:
        raise ValueError(f"{sample} has no .{missing[0]}, only {', '.join(group)}")
    if not keys.image and not images:
        raise ValueError(f"{sample} has no image")
    if not keys.image and len(images) > 1:
        names = ", ".join(images)
        raise ValueError(f"{sample} has the images {names}: say which with image= and mask=")
    label, mask = group.get(keys.label or "cls"), group[keys.mask] if keys.mask else None
    return group[keys.image or images[0]], label and _label(label, file), mask


def _label(member: Member, file: BinaryIO) -> Any:
    kind = member.name.rpartition(".")[2].lower()
    if member.size > _LONGEST_LABEL:
        raise DecodeError(f"{member} is past the limit of 16 MiB for a label")
    file.seek(member.offset)
    try:
        data = file.read(member.size)
        text = data.decode(json.detect_encoding(data))
        if kind in _CLASS_KEYS:
            return int(text)
        return json.loads(text) if kind == "json" else text
    except (ValueError, RecursionError) as error:
        raise DecodeError(f"{member} is not a .{kind} label: {error}") from None
