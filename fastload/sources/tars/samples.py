"""Grouping a shard's members into samples, by WebDataset's rules."""

from __future__ import annotations

import collections
import os
import re
from collections.abc import Iterable, Iterator, Set
from typing import Any, BinaryIO, NamedTuple, TypeAlias

from fastload.errors import DecodeError
from fastload.fields.archives import Listed, Member
from fastload.sources.file_names import LITTER_FOLDERS, is_litter, suffix_of
from fastload.sources.left_out import heading_for_file, unlisted_among, unreadable_among
from fastload.sources.tars import index
from fastload.sources.tars.labels import read_label

_Group: TypeAlias = dict[str, Member]  # by key

_METADATA = re.compile(r"__[^/]*__($|/)")
_FIRST_DOT = "a key is all that follows the first dot of a file's name"


class Keys(NamedTuple):
    """Each is alternatives, of which the first that a sample has counts. Empty if not named."""

    image: tuple[str, ...]
    label: tuple[str, ...]
    mask: tuple[str, ...]


def alternatives(key: str | None) -> tuple[str, ...]:
    return tuple(one.strip().lower().lstrip(".") for one in key.split(";")) if key else ()


class Sample(NamedTuple):
    image: Member
    label: Any
    mask: Member | None


class Shard:
    """The samples of one shard, and the headings and paths of what is in none of them."""

    def __init__(self, path: str, keys: Keys, image_suffixes: Set[str]) -> None:
        self._keys, self._suffixes = keys, image_suffixes
        self._sample_keys = {"cls", *keys.image, *keys.label, *keys.mask}
        self._unread_keys: set[str] = set()
        self.left_out: list[tuple[str | None, str]] = []
        self.lost_label: str | None = None  # an error, unless every sample has a label anyway
        if os.path.exists(path) and not os.path.isfile(path):  # opening a FIFO would wait for ever
            raise DecodeError(f"{path}: not a regular file")
        with open(path, "rb", buffering=0) as file:
            groups = _joined(self._runs(index.members(file, path, Listed.of(file))))
            self.samples = [one for group in groups if (one := self._sample(group, file))]
        if not self.samples:
            members = (member for heading, member in self.left_out if heading)
            if unreadable := unreadable_among(members, may_open=False):
                raise FileNotFoundError(f"no images in {path}{unreadable}")
        for key in sorted(self._unread_keys):
            self.left_out.append(("Keys that are not read", f"{path}/*.{key}"))

    def _runs(self, members: Iterable[Member]) -> Iterator[tuple[str, _Group]]:
        """Neighbours whose paths agree up to the first dot of the last part."""
        base, run = "", _Group()
        for member in members:
            is_metadata = _METADATA.match(member.name)  # which "./__x__/" is not, in WebDataset
            member.name = member.name.removeprefix("./")
            folder, slash, name = member.name.rpartition("/")
            stem, dot, key = name.partition(".")
            if is_litter(name):
                continue
            if is_metadata or not LITTER_FOLDERS.isdisjoint(folder.split("/")):
                self._note_lost_label(member, "a folder such as __meta__ holds no samples")
                self.left_out.append(("Metadata members", repr(member)))
            elif not (stem and dot):
                self._note_lost_label(member, "a file whose name starts with a dot is in no sample")
                self._leave_out(member)
            else:
                if run and folder + slash + stem != base:
                    yield base, run
                    run = {}
                base = folder + slash + stem
                if run.setdefault(key.lower(), member) is not member:
                    raise ValueError(f"{member} is in its shard twice")
        if run:
            yield base, run

    def _sample(self, group: _Group, file: BinaryIO) -> Sample | None:
        keys = self._keys
        if self._sample_keys.isdisjoint(group) and not self._images_in(group):  # a README, say
            for member in group.values():
                self._note_lost_label(member)
                self._leave_out(member)
            return None
        mask = _pick(keys.mask, group)
        label = _pick(keys.label, group) or ("cls" if "cls" in group else None)
        image = _pick(keys.image, group) or self._only_image(group, mask)
        for key in group.keys() - {image, label, mask}:
            self._note_lost_label(group[key])
            self._unread_keys.add(key)
        value = read_label(group[label], file) if label else None
        return Sample(group[image], value, group[mask] if mask else None)

    def _images_in(self, group: _Group) -> list[str]:
        return [key for key in group if suffix_of(key) in self._suffixes]

    def _only_image(self, group: _Group, mask: str | None) -> str:
        images = [key for key in self._images_in(group) if key != mask]
        if not images:
            paths = list(map(repr, group.values()))
            cause = unreadable_among(paths, may_open=False) or unlisted_among(paths)
            raise ValueError(f"{_name(group)} has no image{cause}")
        if len(images) > 1:
            raise ValueError(
                f"{_name(group)} has the images {', '.join(images)} ({_FIRST_DOT}): "
                "say which with image= and mask="
            )
        return images[0]

    def _leave_out(self, member: Member) -> None:
        name = member.name.rpartition("/")[2]
        heading = heading_for_file(name, self._suffixes) if "." in name else "Members with no key"
        self.left_out.append((heading, repr(member)))

    def _note_lost_label(self, member: Member, why_dropped: str = "") -> None:
        key = member.name.rpartition("/")[2].lower().partition(".")[2]
        if "cls" not in key.split(".") or any(self._keys):
            return
        cause = why_dropped or f"{_FIRST_DOT}, so its key is {key!r}, not 'cls'"
        message = (
            f"{member} gives no label: {cause}. "
            "Rename the files, or name the keys to read with image= and label="
        )
        if why_dropped and suffix_of(key) == "cls":  # its whole sample is lost with it
            raise ValueError(message)
        self.lost_label = self.lost_label or message


def _joined(runs: Iterable[tuple[str, _Group]]) -> list[_Group]:
    """`tar` packs a folder in no order, so runs of one name are one sample unless a key repeats."""
    in_order = list(runs)
    by_name = collections.defaultdict(list)
    for name, run in in_order:
        by_name[name].append(run)
    for first, *later in by_name.values():
        keys = [key for run in later for key in run]
        if later and len({*first, *keys}) == len(first) + len(keys):
            for run in later:
                first.update(run)
                run.clear()
    return [run for _, run in in_order if run]


def _pick(choices: tuple[str, ...], group: _Group) -> str | None:
    for key in choices:
        if key in group:
            return key
    if choices:
        raise ValueError(f"{_name(group)} has no .{' or .'.join(choices)}, only {', '.join(group)}")
    return None


def _name(group: _Group) -> str:
    return f"the sample of {next(iter(group.values()))}"
