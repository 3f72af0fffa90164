"""The source for a path on the command line."""

from __future__ import annotations

import argparse
import glob
import os

import fastload as fl
from fastload.sources import listing
from fastload.sources.segmentation_folder import pair_up

_USUAL_PAIRS = (("images/{id}.*", "masks/{id}.*"), ("{id}/image.*", "{id}/labels.*"))


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("path", help="a folder of images, class folders or pairs, or tar shards")
    parser.add_argument(
        "--images", metavar="PATTERN", help="such as 'images/{id}.jpg', or a tar key"
    )
    parser.add_argument("--masks", metavar="PATTERN", help="such as 'masks/{id}.png', or a tar key")
    parser.add_argument("--coco", metavar="JSON", help="annotations for the images in PATH")


def source(options: argparse.Namespace) -> fl.Files | fl.Coco:
    root = os.path.abspath(os.path.expanduser(options.path))
    if bool(options.images) != bool(options.masks):
        raise ValueError("--images and --masks go together")
    if options.coco:
        return fl.Coco(root, options.coco)
    if root.endswith(".tar") or glob.glob(glob.escape(root) + "/*.tar"):
        return fl.Tars(root, image=options.images, mask=options.masks)
    if options.images:
        return _pairs(root, options.images, options.masks)
    if os.path.isfile(root):
        return fl.Files([root])
    for patterns in _USUAL_PAIRS:
        if all(next(glob.iglob(one.format(id="*"), root_dir=root), None) for one in patterns):
            return _pairs(root, *patterns)
    has_own = any(map(listing.has_image_suffix, os.listdir(root)))
    if has_own or not listing.subfolders(root):
        return fl.Files(listing.all_images(root))
    return fl.ImageFolder(root)


def _pairs(root: str, images: str, masks: str) -> fl.Files:
    """A file with no partner is kept, so that it is reported with all the others."""
    photos, labels = pair_up(root, images, masks)
    if not (ids := sorted({*photos, *labels})):
        raise FileNotFoundError(f"nothing in {root} matches {images!r}")
    return fl.Files(
        [photos.get(name, images.replace("{id}", name)) for name in ids],
        masks=[labels.get(name, masks.replace("{id}", name)) for name in ids],
        root=root,
    )
