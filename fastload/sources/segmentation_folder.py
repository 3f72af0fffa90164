"""Photos and their masks, paired by name."""

from __future__ import annotations

import glob
import itertools
import os
import re
from collections.abc import Iterator
from typing import Any

from fastload.fields.spec import Background, Mode, Orientation, Remap
from fastload.sources.file_names import image_suffixes, is_hidden, suffix_of
from fastload.sources.files import Files
from fastload.sources.left_out import LeftOut, grouped, heading_for, unreadable_among

_WILDCARDS = {"{id}": "(?P<id>[^/]+)", "*": "[^/]*"}


class SegmentationFolder(Files):
    """The photos and masks under `root` whose names share an `{id}`. Batches are `(images, masks)`.

    In a pattern, `{id}` and `*` each stand for part of one name, and letters match in either case.
    `.ids` lists the samples in order. The other arguments are those of `Files`.

    Args:
        images: Such as "{id}/image.jpg", "images/{id}.*" or "leftImg8bit/*/{id}_leftImg8bit.png".
        masks: Such as "{id}/labels.png" or "masks/{id}.png".
    """

    def __init__(
        self,
        root: str | os.PathLike[str],
        images: str = "images/{id}.*",
        masks: str = "masks/{id}.*",
        mask_fill: int | None = None,
        *,
        remap: Remap | None = None,
        mask_dtype: Any = None,
        mask_threshold: float | None = None,
        mode: Mode | None = None,
        background: Background | None = None,
        with_paths: bool = False,
        orientation: Orientation = "auto",
    ) -> None:
        root = os.path.abspath(os.path.expanduser(root))
        photos, labels = pair_up(root, images, masks)
        _check_partners(root, photos, labels, "mask", masks)
        _check_partners(root, labels, photos, "photo", images)
        self._layout = root, images, masks
        self.ids = sorted(photos)
        super().__init__(
            [photos[name] for name in self.ids],
            masks=[labels[name] for name in self.ids],
            mask_fill=mask_fill,
            root=root,
            remap=remap,
            mask_dtype=mask_dtype,
            mask_threshold=mask_threshold,
            mode=mode,
            background=background,
            with_paths=with_paths,
            orientation=orientation,
        )

    def _find_left_out(self) -> LeftOut:
        return unmatched(*self._layout)

    def _keep(self, positions: list[int]) -> None:
        super()._keep(positions)
        self.ids = [self.ids[position] for position in positions]


def pair_up(root: str, images: str, masks: str) -> tuple[dict[str, str], dict[str, str]]:
    """The photos and the masks, by id."""
    image_matches = _matches(root, "images", images)
    mask_matches = _matches(root, "masks", masks)
    # "{id}.png" also matches what "{id}_mask.png" does. The more exact pattern has the file.
    loose, exact = image_matches, mask_matches
    if len(images.replace("*", "")) > len(masks.replace("*", "")):
        loose, exact = exact, loose
    for path in exact:
        loose.pop(path, None)
    for pattern, matches in ((images, image_matches), (masks, mask_matches)):
        near = () if matches else sorted(glob.glob("/".join(_globs(pattern)), root_dir=root))
        unreadable = unreadable_among(os.path.join(root, path) for path in near)
        if unreadable or not (image_matches or mask_matches):
            raise FileNotFoundError(f"nothing in {root} matches {pattern!r}{unreadable}")
    return _by_id(root, images, image_matches), _by_id(root, masks, mask_matches)


def unmatched(root: str, images: str, masks: str) -> LeftOut:
    """What else is in the folders where the patterns look."""
    used = {path for found in pair_up(root, images, masks) for path in found.values()}
    used |= {folder for path in used for folder in _folders_above(path)}
    near: set[str] = set()
    for pattern in (images, masks):
        # A wildcard matches no leading dot.
        choices = [(part, "." + part) if part[:1] == "*" else (part,) for part in _globs(pattern)]
        for parts in itertools.product(*choices):
            near.update(glob.glob("/".join(parts), root_dir=root))
    suffixes = image_suffixes()

    def heading(path: str) -> str | None:
        could_match = suffix_of(path) in suffixes or os.path.isdir(path)
        if could_match and not is_hidden(os.path.basename(path)):
            return "Entries that match neither pattern"
        return heading_for(path, suffixes)

    paths = (os.path.join(root, path) for path in sorted(near - used))
    return grouped((heading(path), path) for path in paths)


def _folders_above(path: str) -> Iterator[str]:
    return itertools.accumulate(path.split("/")[:-1], "{}/{}".format)


def _globs(pattern: str) -> list[str]:
    """The parts of a glob for every entry of the folders that the pattern looks in."""
    folders = os.path.normpath(pattern).split("/")[:-1]
    return [*(re.sub(r"\{id\}|\[\*\]", "*", glob.escape(part)) for part in folders), "*"]


def _matches(root: str, name: str, pattern: str) -> dict[str, str]:
    """The id of each file that matches."""
    if "{id}" not in pattern:
        raise ValueError(
            f"{name} must be a pattern with {{id}}, such as '{name}/{{id}}.png', not {pattern!r}"
        )
    pattern = os.path.normpath(pattern)
    parts = (_WILDCARDS.get(part, re.escape(part)) for part in re.split(r"(\{id\}|\*)", pattern))
    before, first, after = "".join(parts).partition(_WILDCARDS["{id}"])
    expression = re.compile(before + first + after.replace(first, "(?P=id)"), re.IGNORECASE)
    paths, suffixes = glob.glob("/".join(_globs(pattern)), root_dir=root), image_suffixes()
    return {
        path: match["id"]
        for path in paths
        if (match := expression.fullmatch(path))
        and not is_hidden(match["id"])
        and (not pattern.endswith("*") or suffix_of(path) in suffixes)
    }


def _by_id(root: str, pattern: str, matches: dict[str, str]) -> dict[str, str]:
    paths: dict[str, str] = {}
    for path, name in sorted(matches.items()):
        if paths.setdefault(name, path) != path:
            both = " and ".join(os.path.join(root, one) for one in (paths[name], path))
            raise ValueError(f"{both} both match {pattern!r} with the id {name!r}")
    return paths


def _check_partners(
    root: str, these: dict[str, str], those: dict[str, str], kind: str, pattern: str
) -> None:
    if alone := sorted(these.keys() - those.keys()):
        path = os.path.join(root, these[alone[0]])
        partner = os.path.join(root, pattern.replace("{id}", alone[0]))
        others = f", and {len(alone) - 1} more have none" if len(alone) > 1 else ""
        raise FileNotFoundError(f"{path} has no {kind} at {partner}{others}")
