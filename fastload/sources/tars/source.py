"""WebDataset shards."""

from __future__ import annotations

import concurrent.futures
import functools
import glob
import os
import re
from collections.abc import Iterable
from typing import Any

from fastload.sources.file_names import image_suffixes, is_litter
from fastload.sources.files import Files
from fastload.sources.left_out import LeftOut, grouped, unlisted_among
from fastload.sources.tars.samples import Keys, Shard, alternatives

_READERS = 8  # shards open at once while they are listed
_BRACES = re.compile(r"\{(?:(\d+)\.\.(\d+)|([^{}]*,[^{}]*))\}")


class Tars(Files):
    """Uncompressed tar shards, read in place, so that a shuffle is global and a resume exact.

    Files whose paths agree up to the first dot of the name are one sample, and the rest of a name
    is its key, in any case: `0001.jpg` and `0001.cls`. "jpg;png" is the first of these keys that a
    sample has. A batch is a tuple in the order images, masks, labels, paths.

    Args:
        pattern: A file, a folder, a glob, a range (`train-{000..146}.tar`) or a list of them.
        image: The photo's key. By default that of a sample's only image.
        label: The label's key. By default "cls", if the samples have it. "cls" holds a whole
            number, "json" is parsed, "npy" is an array, and any other is text.
        mask: The key of a mask.
        **options: As for `Files`, such as `mode`, `mask_fill` and `with_paths`.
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
        given = [pattern] if isinstance(pattern, str | os.PathLike) else pattern
        patterns = [os.path.expanduser(one) for one in given]
        self.shards = [os.path.abspath(path) for one in patterns for path in _expand(one)]
        keys = Keys(*map(alternatives, (image, label, mask)))
        read = functools.partial(Shard, keys=keys, image_suffixes=image_suffixes())
        with concurrent.futures.ThreadPoolExecutor(_READERS) as readers:
            shards = list(readers.map(read, self.shards))
        samples = [sample for shard in shards for sample in shard.samples]
        lost_label = next((shard.lost_label for shard in shards if shard.lost_label), None)
        if lost_label and (not samples or any(sample.label is None for sample in samples)):
            raise ValueError(lost_label)
        if not samples:
            members = (member for shard in shards for _, member in shard.left_out)
            raise FileNotFoundError(f"no images in {pattern!r:.200}{unlisted_among(members)}")
        images, labels, masks = map(list, zip(*samples, strict=True))
        is_labelled = bool(label) or any(value is not None for value in labels)
        if is_labelled and not label and None in labels:
            raise ValueError(f"{images[labels.index(None)]} has no .cls file, but others have")
        super().__init__(
            images, labels if is_labelled else None, masks if mask else None, **options
        )
        self._passed_over = [entry for shard in shards for entry in shard.left_out] + [
            ("Entries that are not .tar shards", path)
            for folder in filter(os.path.isdir, patterns)
            for path in _beside_shards(os.path.abspath(folder))
        ]

    def _find_left_out(self) -> LeftOut:
        return grouped(self._passed_over)


def _beside_shards(folder: str) -> list[str]:
    others = {name for name in os.listdir(folder) if not is_litter(name)}
    others -= set(glob.glob("*.tar", root_dir=folder))
    return [os.path.join(folder, name) for name in sorted(others)]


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
    elif int(first) > int(last):
        raise ValueError(f"the range {braces[0]} in {pattern} runs backwards")
    else:
        parts = (str(number).zfill(len(first)) for number in range(int(first), int(last) + 1))
    before, after = pattern[: braces.start()], pattern[braces.end() :]
    return [path for part in parts for path in _expand(before + part + after)]
