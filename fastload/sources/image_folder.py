"""A folder with a subfolder for each class."""

from __future__ import annotations

import os
from collections.abc import Iterable

from fastload.fields import Orientation
from fastload.sources import listing
from fastload.sources.files import Files


class ImageFolder(Files):
    """The images under `root/<class>/`, at any depth. Batches are `(images, labels)`.

    Hidden entries and files that are not images are left out, and links are followed.

    Args:
        root: The folder of class folders.
        classes: The class names, in the order of their indices. Folders that are not named are
            left out, and a name needs no folder. By default every folder, empty or not, sorted.
        with_paths: Whether a batch ends with the list of its files' paths.
        orientation: "auto" turns photos upright by their EXIF tag; "stored" ignores the tag.
    """

    def __init__(
        self,
        root: str | os.PathLike[str],
        classes: Iterable[str] | None = None,
        *,
        with_paths: bool = False,
        orientation: Orientation = "auto",
    ) -> None:
        root = os.path.abspath(os.path.expanduser(root))
        folders = listing.subfolders(root)
        self.classes = folders if classes is None else _class_names(classes)
        self.class_to_idx = {name: index for index, name in enumerate(self.classes)}
        images: list[str] = []
        labels: list[int] = []
        present = sorted(set(folders) & set(self.classes), key=self.class_to_idx.__getitem__)
        for name, own in zip(present, listing.images_under_each(root, present), strict=True):
            images += own
            labels += [self.class_to_idx[name]] * len(own)
        if not images:
            raise FileNotFoundError(
                f"no images in the class folders of {root}: expected {root}/<class>/<image>. "
                "For images without class folders, use Files"
            )
        super().__init__(images, labels, root=root, with_paths=with_paths, orientation=orientation)


def _class_names(classes: Iterable[str]) -> list[str]:
    if isinstance(classes, str | set | frozenset) or not isinstance(classes, Iterable):
        raise TypeError(
            f"classes must be a list of folder names, not {classes!r:.80}; "
            "a transform goes to the Loader"
        )
    names = [str(name) for name in classes]
    if len(set(names)) < len(names):
        raise ValueError(f"classes names {max(names, key=names.count)!r} more than once")
    return names
