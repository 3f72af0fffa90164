"""The source for a path on the command line."""

from __future__ import annotations

import argparse
import glob
import os
from typing import Any, get_args

import fastload as fl
from fastload.fields.spec import Background, Mode
from fastload.sources.segmentation_folder import pair_up, unmatched

_USUAL_PAIRS = (("images/{id}.*", "masks/{id}.*"), ("{id}/image.*", "{id}/labels.*"))


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("path", help="a folder of images, class folders or pairs, or tar shards")
    parser.add_argument(
        "--images", metavar="PATTERN", help="such as 'images/{id}.jpg', or a tar key"
    )
    parser.add_argument("--masks", metavar="PATTERN", help="such as 'masks/{id}.png', or a tar key")
    parser.add_argument("--label", metavar="KEY", help="the tar key of the labels")
    parser.add_argument("--coco", metavar="JSON", help="annotations for the images in PATH")
    parser.add_argument("--crowds", choices=["drop", "keep"], help="with --coco")
    parser.add_argument("--mode", choices=get_args(Mode), help="the channels that photos come with")
    parser.add_argument(
        "--background",
        type=colour,
        metavar="COLOUR",
        help="what shows through transparent pixels, such as white, 128 or 255,0,0",
    )
    parser.add_argument(
        "--mask-threshold", type=float, metavar="VALUE", help="a mask is 1 above this, else 0"
    )


def colour(text: str) -> Background:
    return [int(part) for part in text.split(",")] if text[:1].isdigit() else text


def source(options: argparse.Namespace) -> fl.Files | fl.Coco:
    root = os.path.abspath(os.path.expanduser(options.path))
    if options.coco or not _has_shards(root):
        if bool(options.images) != bool(options.masks):
            raise ValueError("--images and --masks go together, except for tar shards")
        if options.label:
            raise ValueError("--label goes with tar shards")
    if options.crowds and not options.coco:
        raise ValueError("--crowds goes with --coco")
    found = _source(root, options)
    if options.mask_threshold is not None and getattr(found, "masks", None) is None:
        raise ValueError(f"--mask-threshold needs mask files, and none were found in {root}")
    return found


def _source(root: str, options: argparse.Namespace) -> fl.Files | fl.Coco:
    for_photos = _given(options, "mode", "background")
    for_pairs = for_photos | _given(options, "mask_threshold")
    if options.coco:
        return fl.Coco(root, options.coco, **for_photos, **_given(options, "crowds"))
    if _has_shards(root):
        keys = {"image": options.images, "label": options.label, "mask": options.masks}
        return fl.Tars(root, **keys, **for_pairs)
    if options.images:
        return _pairs(root, options.images, options.masks, **for_pairs)
    if os.path.isfile(root):
        return fl.Files([root], **for_photos)
    for patterns in _USUAL_PAIRS:
        if all(next(glob.iglob(one.format(id="*"), root_dir=root), None) for one in patterns):
            return _pairs(root, *patterns, **for_pairs)
    files = fl.Files(root, **for_photos)
    # A stray image or two must not hide that the rest are in class folders.
    is_flat = 2 * sum("/" not in path for path in files.images) >= len(files)
    return files if is_flat else fl.ImageFolder(root, **for_photos)


def _has_shards(root: str) -> bool:
    return root.endswith(".tar") or bool(glob.glob(glob.escape(root) + "/*.tar"))


def _given(options: argparse.Namespace, *names: str) -> dict[str, Any]:
    return {name: value for name in names if (value := getattr(options, name)) is not None}


def _pairs(root: str, images: str, masks: str, **options: Any) -> fl.Files:
    """A file with no partner is kept, so that it is reported with all the others."""
    photos, labels = pair_up(root, images, masks)
    ids = sorted({*photos, *labels})
    pairs = fl.Files(
        [photos.get(name, images.replace("{id}", name)) for name in ids],
        masks=[labels.get(name, masks.replace("{id}", name)) for name in ids],
        root=root,
        **options,
    )
    pairs.left_out = unmatched(root, images, masks)
    return pairs
