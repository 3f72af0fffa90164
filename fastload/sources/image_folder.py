"""A folder with a subfolder for each class."""

from __future__ import annotations

import collections
import itertools
import os
from collections.abc import Iterable

from fastload.fields.spec import Background, Mode, Orientation
from fastload.sources.files import Files
from fastload.sources.left_out import LeftOut
from fastload.sources.listing import Listing


class ImageFolder(Files):
    """The images under `root/<class>/`, at any depth. Batches are `(images, labels)`.

    Links are followed. Hidden entries, files that are not images and images that lie beside the
    class folders are not samples, and `.left_out` lists them.

    Args:
        root: The folder of class folders.
        classes: The class names, in the order of their indices. Folders that are not named are
            left out, and a name needs no folder. By default every folder, empty or not, sorted.
        mode, background: As for `Image`.
        with_paths: Whether a batch ends with the list of its files' paths.
        orientation: "auto" turns photos upright by their EXIF tag; "stored" ignores the tag.
    """

    def __init__(
        self,
        root: str | os.PathLike[str],
        classes: Iterable[str] | None = None,
        *,
        mode: Mode | None = None,
        background: Background | None = None,
        with_paths: bool = False,
        orientation: Orientation = "auto",
    ) -> None:
        root = os.path.abspath(os.path.expanduser(root))
        listing = Listing(root)
        self.classes = list(listing.subfolders) if classes is None else _class_names(classes)
        self.class_to_idx = {name: index for index, name in enumerate(self.classes)}
        present, absent, unnamed = listing.subfolders, [], []
        if classes is not None:
            folders = set(listing.subfolders)
            present = [name for name in self.classes if name in folders]
            absent = [name for name in self.classes if name not in folders]
            unnamed = sorted(folders.difference(present))
        found = listing.images_under(present)
        images = list(itertools.chain.from_iterable(found))
        labels: list[int] = []
        for name, own in zip(present, found, strict=True):
            labels += [self.class_to_idx[name]] * len(own)
        empty = [name for name, own in zip(present, found, strict=True) if not own]
        if not images:
            raise FileNotFoundError(
                f"no images in the class folders of {root}: expected {root}/<class>/<image>. "
                f"For a flat folder of images, use fl.Files({root!r}){listing.why_no_images()}"
            )
        if unreadable := listing.unreadable(set(empty)):
            raise FileNotFoundError(
                f"a class folder has no images{unreadable}. To go without it, pass classes="
            )
        super().__init__(
            images,
            labels,
            root=root,
            mode=mode,
            background=background,
            with_paths=with_paths,
            orientation=orientation,
        )
        self._listing = listing
        self._unused_names = {
            "Images beside the class folders": listing.own_images,
            "Folders not in classes=": unnamed,
            "Empty classes": empty,
            "Classes with no folder": absent,
        }

    def _find_left_out(self) -> LeftOut:
        unused = {
            heading: [os.path.join(self.root or "", name) for name in names]
            for heading, names in self._unused_names.items()
            if names
        }
        return unused | super()._find_left_out()


def _class_names(classes: Iterable[str]) -> list[str]:
    if isinstance(classes, str | set | frozenset) or not isinstance(classes, Iterable):
        raise TypeError(
            f"classes must be a list of folder names, not {classes!r:.80}; "
            "a transform goes to the Loader"
        )
    names = [str(name) for name in classes]
    if len(set(names)) < len(names):
        ((repeated, _),) = collections.Counter(names).most_common(1)
        raise ValueError(f"classes names {repeated!r} more than once")
    return names
