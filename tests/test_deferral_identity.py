"""A stand-in passes for the real thing, works for as long as it is kept, and is in no batch."""

import collections
import contextlib
import copy
import dataclasses
import functools
import gc
import json
import os
import pickle
import shutil
import types

import numpy as np
import pytest
import torch
from both_loaders import (
    Calls,
    Stream,
    assert_all_deferred,
    assert_same,
    compare,
    corner,
    learned,
    load,
    settled,  # noqa: F401
)
from PIL import Image, JpegImagePlugin
from torch.utils.data import DataLoader
from torchvision import tv_tensors

import fastload as fl
from fastload.libraries.pixels import StandIn

pytestmark = pytest.mark.usefixtures("settled")


def cropped(path):
    return Image.open(path).crop((0, 0, 24, 20))


VALUES = {
    "file": Image.open,
    "image": cropped,
    "tensor": load,
    "view": lambda path: load(path)[1:, 2:9],
    "mask": lambda path: tv_tensors.Mask(load(path)),
    "array": lambda path: np.array(cropped(path)),
}
KINDS = (Image.Image, JpegImagePlugin.JpegImageFile, torch.Tensor, tv_tensors.Mask, np.ndarray)


@pytest.mark.parametrize("kind", VALUES)
def test_types_are_the_real_ones(photos, kind):
    def make(path):
        value = VALUES[kind](path)
        answers = [
            (isinstance(value, one), type(value) is one, type(value) == one, value.__class__ is one)  # noqa: E721
            for one in KINDS
        ]
        names = type(value).__name__, type(value).__module__, torch.is_tensor(value)
        has = [hasattr(value, name) for name in ("shape", "mode", "filename", "read", "keys")]
        return repr((answers, names, has, type(value) in KINDS)), load(path)

    assert_all_deferred(compare(Calls(make, photos[:2])))


def test_type_is_still_the_built_in_for_all_else(photos):
    def make(path):
        class Meta(type):
            def __new__(cls, *args):
                return type.__new__(cls, *args)

        made = type("Made", (), {}), Meta("Own", (), {})
        answers = [(type(one) is type, isinstance(one, type), type(one).__name__) for one in made]
        return repr((answers, type[int], issubclass(Meta, type), type(None))), load(path)

    compare(Calls(make, photos[:2]))


def test_attributes_are_pillow_s(photos):
    def make(path):
        image = Image.open(path)
        image.label = 3
        other = image.convert("L")
        other.info["note"] = "mine"
        facts = [
            (one.format, dict(one.info), getattr(one, "filename", 0), one.size, one.getbands())
            for one in (image, other, other.rotate(90))
        ]
        return repr((facts, image.label, isinstance(image.info, dict))), corner(other)

    assert_all_deferred(compare(Calls(make, photos[:2])))


def test_info_is_a_real_dict(photos):
    def make(path):
        image = Image.open(path)
        return image.info, json.dumps(image.info), corner(image)

    assert_all_deferred(compare(Calls(make, photos[:2]), collate_fn=list))


@pytest.mark.parametrize("kind", VALUES)
@pytest.mark.parametrize(
    "again", [copy.copy, copy.deepcopy, lambda value: pickle.loads(pickle.dumps(value))]
)
def test_copies_and_pickles(photos, kind, again):
    def make(path):
        return again(value := VALUES[kind](path)), value

    assert not learned(compare(Calls(make, photos[:2]), collate_fn=list)).run_again


@pytest.mark.parametrize("kind", VALUES)
def test_a_pickle_needs_no_fastload(photos, kind):
    dataset = Calls(lambda path: pickle.dumps(VALUES[kind](path)), photos[:1])
    ((pickled,),) = fl.Loader(dataset)
    assert b"fastload" not in pickled


def in_a_dict(make):
    kept = {}
    return lambda path: kept[path] if path in kept else kept.setdefault(path, make(path))


def in_attributes(make):
    kept = collections.defaultdict(types.SimpleNamespace)

    def get(path):
        if not hasattr(kept[path], "values"):
            kept[path].values = ([make(path)], 0)
        return kept[path].values[0][0]

    return get


def as_tensor(value):
    return corner(value) if isinstance(value, Image.Image) else torch.as_tensor(value) + 1


@pytest.mark.parametrize("kind", VALUES)
@pytest.mark.parametrize("keeping", [in_a_dict, functools.cache, in_attributes])
@pytest.mark.parametrize("source", [Calls, Stream])
def test_what_the_dataset_keeps_outlives_the_files(photos, tmp_path, kind, keeping, source):
    paths = [shutil.copy(path, tmp_path) for path in photos[:4]]
    gets = [load]
    list(loader := fl.Loader(source(lambda path: as_tensor(gets[-1](path)), paths), 2))
    gets.append(get := keeping(VALUES[kind]))
    batches = list(loader)
    for path in paths:
        os.remove(path)
    assert_same(list(loader), batches)
    for path, original in zip(paths, photos, strict=False):
        kept, expected = get(path), VALUES[kind](original)
        assert_same(as_tensor(kept), as_tensor(expected))
        if source is Calls:  # what a stream keeps is computed when it is used
            assert_same(kept, expected)


def test_a_batch_does_not_share_a_kept_tensor(photos):
    get = in_a_dict(load)
    loader = fl.Loader(Calls(get, photos[:2]), 2)
    next(iter(loader)).zero_()
    assert_same(get(photos[0]), load(photos[0]))


def test_kept_views_still_share_their_memory(photos):
    kept = []

    def make(path):
        kept.extend([tensor := load(path), tensor[1]])
        return 0

    list(fl.Loader(Calls(make, photos[:1])))
    kept[0].zero_()
    assert not kept[1].any()


def test_a_kept_image_may_be_drawn_on_by_the_next_batch(photos):
    def dataset():
        get = in_a_dict(lambda path: Image.open(path).convert("RGB"))

        def make(at):
            get(photos[0]).paste((at, 0, 0), (at, at, at + 4, at + 4))
            return corner(get(photos[0]))

        return Calls(make, range(12))

    assert_same(list(fl.Loader(dataset(), 2)), list(DataLoader(dataset(), 2)))


def test_a_damaged_file_is_not_kept_past_the_dataset_s_try(photos, tmp_path):
    with open(photos[0], "rb") as file:
        contents = bytearray(file.read())
    at = contents.index(b"\xff\xc4") + 5
    contents[at : at + 8] = b"\xf0" * 8
    (tmp_path / "bad").write_bytes(contents)

    def dataset():
        get = in_a_dict(lambda path: Image.open(path).convert("RGB"))

        def make(path):
            try:
                return corner(get(path))
            except OSError:
                return load(photos[1])

        return Calls(make, [photos[0], str(tmp_path / "bad")])

    assert_same(list(fl.Loader(dataset(), 2)), list(DataLoader(dataset(), 2)))


@dataclasses.dataclass
class Sample:
    value: object


@dataclasses.dataclass(frozen=True, slots=True)
class Frozen:
    value: object


class Custom:
    def __init__(self, value):
        self.value = value


Named = collections.namedtuple("Named", "value")
HOLDERS = [Sample, Frozen, Custom, Named, types.SimpleNamespace, collections.UserDict]


def held(holder):
    return holder["value"] if isinstance(holder, collections.UserDict) else holder.value


@pytest.mark.parametrize("holder", HOLDERS)
@pytest.mark.parametrize("kind", ["file", "image", "tensor", "array"])
@pytest.mark.parametrize("source", [Calls, Stream])
def test_nothing_deferred_is_inside_an_object(photos, holder, kind, source):
    def make(path):
        return holder(value=VALUES[kind](path))

    expected = list(map(VALUES[kind], photos[:4]))
    for batches in (
        fl.Loader(source(make, photos[:4]), 2, collate_fn=list),
        fl.Loader(source(str, photos[:4]), 2, collate_fn=lambda paths: list(map(make, paths))),
    ):
        assert_same([held(one) for batch in batches for one in batch], expected)
    alone = [held(one) for one in fl.Loader(source(make, photos[:4]), None)]
    assert not any(isinstance(one, StandIn) for one in alone)
    assert_same(list(map(np.asarray, alone)), list(map(np.asarray, expected)))


@pytest.mark.parametrize("kind", ["tensor", "view", "mask", "array"])
@pytest.mark.parametrize("size", [None, 2])
def test_nests_are_collated_as_ever(photos, kind, size):
    def make(path):
        value = VALUES[kind](path)
        return {"a": Named(value), "b": [value, (value, 1)], "c": collections.OrderedDict(d=value)}

    assert_all_deferred(compare(Calls(make, photos[:4]), size))


def test_a_batch_feature_is_collated(photos):
    BatchFeature = pytest.importorskip("transformers").BatchFeature
    dataset = Calls(lambda path: BatchFeature({"pixel_values": load(path)}), photos[:4])
    assert_all_deferred(compare(dataset))
    compare(dataset, None)


def uncaught(function, array):
    return function(array)


def caught(function, array):
    try:
        return function(array)
    except Exception:
        return np.zeros((1, 1), np.uint8)


def suppressed(function, array):
    with contextlib.suppress(BaseException):
        return function(array)
    return np.zeros((1, 1), np.uint8)


@pytest.mark.parametrize("guard", [uncaught, caught, suppressed])
@pytest.mark.parametrize("name", ["flip", "clahe", "UMat", "memoryview"])
def test_c_code_that_refuses_a_stand_in_gets_the_array(photos, guard, name):
    cv2 = pytest.importorskip("cv2")
    function = {
        "flip": lambda array: cv2.flip(array, 1),
        "clahe": cv2.createCLAHE().apply,
        "UMat": lambda array: cv2.UMat(array).get(),
        "memoryview": lambda array: np.array(memoryview(array)),
    }[name]

    def make(path):
        return guard(function, np.array(cropped(path).convert("L")))

    compare(dataset := Calls(make, photos[:6]))
    assert len(dataset.asked) <= 12 + 4
    compare(Stream(make, photos[:6]))
    compare(Calls(str, photos[:6]), collate_fn=lambda paths: list(map(make, paths)))


def test_imread_still_gives_none(photos):
    cv2 = pytest.importorskip("cv2")
    compare(Calls(lambda path: (cv2.imread(path + "x") is None, load(path)), photos[:2]))


@pytest.mark.parametrize("kind", VALUES)
@pytest.mark.parametrize("source", [Calls, Stream])
@pytest.mark.parametrize("collate_fn", [None, list])
def test_nothing_waits_for_the_garbage_collector(photos, kind, source, collate_fn):
    def left():
        return sum(
            type(one).__module__.startswith("fastload.deferral") or StandIn in type(one).__mro__
            for one in gc.get_objects(0)
            if isinstance(type(one).__module__, str)
        )

    dataset = source(lambda path: as_tensor(VALUES[kind](path)), photos)
    loader = fl.Loader(dataset, 4, collate_fn=collate_fn)
    gc.disable()
    try:
        counts = [len(list(loader)) and left() for _ in range(4)]
    finally:
        gc.enable()
    assert counts[3] <= counts[1]


@pytest.mark.parametrize("writes_to", ["image", "array"])
def test_a_forced_image_shares_its_array_s_memory_as_in_pillow(photos, writes_to):
    def make(path):
        array = np.array(cropped(path).convert("L"))
        image = Image.fromarray(array)
        image.getextrema()
        if writes_to == "image":
            image.putpixel((1, 1), 9)
        else:
            array[2:5] = 9
        return array, np.array(image)

    assert not learned(compare(Calls(make, photos[:4]))).run_again


def test_a_rare_error_that_the_dataset_catches_leaves_arrays_deferred(photos):
    def make(index):
        array = np.array(cropped(photos[0]))
        try:
            return array[: 9 + 0 // index]
        except ZeroDivisionError:
            return array[1:10]

    deferral = learned(compare(Calls(make, range(16)), 4, epochs=3))
    assert sum(deferral.run_again.values()) == 3 and not deferral.why_no_arrays


def test_the_garbage_collector_is_left_as_it_was(photos):
    loader = fl.Loader(Calls(load, photos[:4]), 2)
    assert all(gc.isenabled() for _ in loader)
    gc.disable()
    try:
        assert not any(gc.isenabled() for _ in loader)
    finally:
        gc.enable()
