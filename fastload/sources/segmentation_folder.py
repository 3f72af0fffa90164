"""Photos and their masks, paired by name."""

from __future__ import annotations

import glob
import os
import re
from typing import Any

from fastload.fields import Orientation, Remap
from fastload.sources import listing
from fastload.sources.files import Files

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
        with_paths: bool = False,
        orientation: Orientation = "auto",
    ) -> None:
        root = os.path.abspath(os.path.expanduser(root))
        photos, labels = pair_up(root, images, masks)
        _check_partners(root, photos, labels, "mask", masks)
        _check_partners(root, labels, photos, "photo", images)
        if not photos:
            raise FileNotFoundError(f"nothing in {root} matches {images!r}")
        self.ids = sorted(photos)
        super().__init__(
            [photos[name] for name in self.ids],
            masks=[labels[name] for name in self.ids],
            mask_fill=mask_fill,
            root=root,
            remap=remap,
            mask_dtype=mask_dtype,
            with_paths=with_paths,
            orientation=orientation,
        )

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
    return _by_id(root, images, image_matches), _by_id(root, masks, mask_matches)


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
    folders = [re.sub(r"\{id\}|\[\*\]", "*", glob.escape(part)) for part in pattern.split("/")[:-1]]
    paths = glob.glob("/".join([*folders, "*"]), root_dir=root)
    return {
        path: match["id"]
        for path in paths
        if (match := expression.fullmatch(path))
        and not listing.is_hidden(match["id"])
        and (not pattern.endswith("*") or listing.has_image_suffix(path))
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
