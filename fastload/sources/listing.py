"""Finding the images in a folder."""

from __future__ import annotations

import itertools
import os
from collections.abc import Iterable, Set
from pathlib import Path

from fastload import _core
from fastload.libraries import _pillow
from fastload.sources import file_names
from fastload.sources.left_out import (
    LeftOut,
    grouped,
    heading_for,
    unlisted_among,
    unreadable_among,
)
from fastload.usercode.threads import Threads

_THREADS = 4
_MOST_FOLDERS_A_TASK = 256  # handing a small folder to a thread costs more than reading it


class Listing:
    """The images under a root, and what was passed over. Paths are relative to the root."""

    def __init__(self, root: str) -> None:
        self.root, self._prefix = root, os.path.join(root, "")
        self._suffixes = file_names.image_suffixes()
        # A folder and names in it, joined, which is compact where every photo has a sidecar.
        self._passed_over: list[tuple[str, str]] = []
        self._links_up: list[str] = []
        self._through_links: set[str] = set()  # the only folders that can close a loop
        (files,), (folders,), (links,) = _core.read_folders([root])
        self.own_images = self._images_among("", files)
        self.subfolders = sorted(self._folders_among("", folders, links))

    def images_under(self, subfolders: list[str]) -> list[tuple[str, ...]]:
        """For each subfolder of the root, its images at any depth, in torchvision's order."""
        # The garbage collector stops watching a tuple of strings, but never a list.
        found: dict[str, tuple[str, ...]] = {}
        threads, level = Threads(_THREADS), subfolders
        deeper: list[str] = []
        while level := self._visit_all(level, found, threads):
            deeper += level
        threads.stop()
        in_order = sorted(deeper)  # so those under one subfolder are neighbours
        for top, inside in itertools.groupby(in_order, _top_of):
            found[top] += tuple(itertools.chain.from_iterable(map(found.__getitem__, inside)))
        return [found[folder] for folder in subfolders]

    def _visit_all(
        self, level: list[str], found: dict[str, tuple[str, ...]], threads: Threads
    ) -> list[str]:
        step = min(1 + len(level) // (4 * _THREADS), _MOST_FOLDERS_A_TASK)
        starts = range(0, len(level), step)
        tasks = [threads.submit(self._visit, level[at : at + step], found) for at in starts]
        try:
            return [folder for task in tasks for folder in task.result()]
        finally:  # Ctrl-C does not wait for those under way
            for task in tasks:
                task.cancel()

    def _visit(self, level: list[str], found: dict[str, tuple[str, ...]]) -> list[str]:
        """Adds the images of each folder to `found`, and returns their subfolders."""
        entries = _core.read_folders([self._prefix + folder for folder in level])
        below: list[str] = []
        for folder, files, folders, links in zip(level, *entries, strict=True):
            if folders and folder in self._through_links and self._leads_up(folder):
                self._links_up.append(folder)
                files = folders = ""
            prefix = folder + "/"
            found[folder] = self._images_among(prefix, files)
            if folders:
                below += self._folders_among(prefix, folders, links)
        return below

    def _leads_up(self, folder: str) -> bool:
        path = Path(folder)
        above = (os.path.realpath(self.root / parent) for parent in path.parents)
        return os.path.realpath(self.root / path) in above

    def _folders_among(self, prefix: str, text: str, links: str) -> list[str]:
        names = text.split("/") if text else []
        shown = [prefix + name for name in names if not file_names.is_hidden(name)]
        if len(shown) < len(names):
            self._pass_over(prefix, filter(file_names.is_hidden, names))
        if prefix[:-1] in self._through_links:
            self._through_links.update(shown)
        elif links:
            self._through_links.update(prefix + name for name in links.split("/"))
        return shown

    def _images_among(self, prefix: str, text: str) -> tuple[str, ...]:
        if not text:
            return ()
        names = images = text.split("/")
        # The usual folder has one suffix throughout, which is far quicker to count than to test.
        suffix = names[0].rpartition(".")[2]
        is_uniform = f"{text}/".count(f".{suffix}/") == len(names) and "/." not in f"/{text}"
        if not (is_uniform and suffix.lower() in self._suffixes):
            images = [name for name in names if self._is_image(prefix, name)]
            if len(images) < len(names):
                self._pass_over(prefix, set(names).difference(images))
        images.sort()
        return tuple([prefix + name for name in images])

    def _pass_over(self, prefix: str, names: Iterable[str]) -> None:
        self._passed_over.append((prefix, "/".join(names)))

    def _is_image(self, prefix: str, name: str) -> bool:
        if name[0] == ".":
            return False
        if "." in name:
            return file_names.suffix_of(name) in self._suffixes
        path = self._prefix + prefix + name
        return os.path.isfile(path) and _pillow.recognises(path)

    def _passed_over_paths(self, tops: Set[str] | None = None) -> list[str]:
        return sorted(
            self._prefix + prefix + name
            for prefix, names in self._passed_over
            if tops is None or _top_of(prefix) in tops
            for name in names.split("/")
        )

    def unreadable(self, subfolders: Set[str]) -> str:
        """As `unreadable_among`, for these subfolders of the root."""
        return unreadable_among(self._passed_over_paths(subfolders))

    def why_no_images(self) -> str:
        """The end of a message, if the files that were passed over show a cause."""
        paths = self._passed_over_paths()
        return unreadable_among(paths) or unlisted_among(paths)

    def left_out(self) -> LeftOut:
        entries = [(heading_for(path, self._suffixes), path) for path in self._passed_over_paths()]
        links = [("Links that lead back up", self._prefix + one) for one in sorted(self._links_up)]
        return grouped(entries + links)

    def all_images(self) -> list[str]:
        below = self.images_under(self.subfolders)
        images = list(itertools.chain(self.own_images, *below))
        if not images:
            raise FileNotFoundError(f"no images in {self.root}{self.why_no_images()}")
        return images


def _top_of(path: str) -> str:
    return path.partition("/")[0]


def all_images(root: str) -> list[str]:
    return [os.path.join(root, path) for path in Listing(root).all_images()]
