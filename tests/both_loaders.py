"""Running one dataset through fl.Loader and through DataLoader."""

import dataclasses
from collections.abc import Mapping

import numpy as np
import pytest
import torch
from PIL import Image
from torch.utils.data import DataLoader, IterableDataset
from torchvision.transforms import functional as F

import fastload as fl
from fastload.deferral import files
from fastload.libraries.pixels import StandIn


@pytest.fixture
def settled(monkeypatch):
    """Every file counts as old enough to be remembered."""
    monkeypatch.setattr(files, "_SETTLED", -(10**12))


class Calls:
    """A dataset that notes which samples were asked for."""

    def __init__(self, make, items):
        self.make, self.items, self.asked = make, list(items), []

    def __len__(self):
        return len(self.items)

    def __getitem__(self, index):
        self.asked.append(index)
        return self.make(self.items[index])


class Stream(IterableDataset):
    def __init__(self, make, items):
        self.make, self.items = make, items

    def __iter__(self):
        return map(self.make, self.items)


def corner(image):
    return F.pil_to_tensor(image.convert("RGB").crop((2, 3, 26, 23)))


def load(source):
    return corner(Image.open(source))


def learned(loader):
    return loader._runtime.resources.deferral


def assert_all_deferred(loader):
    deferral = learned(loader)
    assert deferral.native and not deferral.forced and not deferral.run_again


def assert_same(ours, theirs, within=0):
    assert not isinstance(ours, StandIn)
    if isinstance(theirs, list | tuple) and not hasattr(theirs, "_fields"):
        assert isinstance(ours, list | tuple) and len(ours) == len(theirs)
    else:
        assert type(ours) is type(theirs)
    if isinstance(theirs, torch.Tensor | np.ndarray):
        assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
        np.testing.assert_allclose(np.asarray(ours), np.asarray(theirs), 0, within)
    elif isinstance(theirs, Image.Image):
        ours.load(), theirs.load()
        assert (ours.mode, ours.info, ours.format) == (theirs.mode, theirs.info, theirs.format)
        assert ours.getpalette() == theirs.getpalette()
        assert_same(np.asarray(ours), np.asarray(theirs), within)
    elif isinstance(theirs, Mapping):
        assert list(ours) == list(theirs)
        assert_same(list(ours.values()), list(theirs.values()), within)
    elif isinstance(theirs, list | tuple):
        for one, other in zip(ours, theirs, strict=True):
            assert_same(one, other, within)
    elif dataclasses.is_dataclass(theirs):
        assert_same(vars(ours), vars(theirs), within)
    else:
        assert ours == theirs


def compare(dataset, size=2, epochs=2, within=0, **options):
    """It returns our loader, whose every epoch was DataLoader's."""
    expected = list(DataLoader(dataset, size, **options))
    getattr(dataset, "asked", []).clear()
    loader = fl.Loader(dataset, size, **options)
    for _ in range(epochs):
        assert_same(list(loader), expected, within)
    return loader
