"""Deferral and our own names: Python steps in `transform=`, fl.Image, explain and preview."""

import copy
import functools
import pickle
import threading

import numpy as np
import pytest
import support
import torch
from PIL import Image, ImageFilter, ImageOps
from support import MEAN, STD, Made, exif, photo
from torchvision import transforms as v1
from torchvision.transforms import v2

import fastload as fl
from fastload import transforms as T
from fastload.batching.flattening import leaves_of


def as_bytes(loader):
    return [[one.numpy().tobytes() for one in leaves_of(batch)] for batch in loader]


def deferral_of(loader):
    return loader._runtime.resources.deferral


def assert_nothing_was_early(loader):
    deferral = deferral_of(loader)
    assert not (deferral.forced or deferral.run_again or deferral.why_no_arrays)


def chain(module, at, function):
    steps = [
        module.RandomResizedCrop(32),
        module.RandomHorizontalFlip(),
        module.ToTensor(),
        module.Normalize(MEAN, STD),
    ]
    return module.Compose([*steps[:at], module.Lambda(function), *steps[at:]])


def assert_as_undeferred(source, transform, **options):
    loader = fl.Loader(source, 5, transform=transform, seed=3, **options)
    eager = fl.Loader(source, 5, transform=transform, seed=3, defer=False, **options)
    for _ in range(2):
        assert as_bytes(loader) == as_bytes(eager)
    return loader


@pytest.mark.parametrize("module", [v1, T])
@pytest.mark.parametrize("at", range(5))
@pytest.mark.parametrize("cache", [None, "10MB"])
def test_a_step_that_changes_nothing_needs_no_pixels(photos, module, at, cache):
    loader = assert_as_undeferred(fl.Files(photos), chain(module, at, lambda x: x), cache=cache)
    assert_nothing_was_early(loader)
    assert not deferral_of(loader).on_threads


@pytest.mark.parametrize(
    ("module", "at", "function"),
    [
        (v1, 0, lambda x: x.crop((3, 4, x.width - 5, x.height // 2)).convert("L").convert("RGB")),
        (v1, 1, lambda x: x.filter(ImageFilter.GaussianBlur(float(torch.rand(1))))),
        (v1, 1, lambda x: x.filter(ImageFilter.MedianFilter(3))),
        (v1, 3, lambda x: x * 2 - 1),
        (v1, 3, lambda x: x + torch.randn(3, 32, 32)),
        (v1, 4, lambda x: x.permute(1, 2, 0)),
        (v1, 4, lambda x: {"both": [x, x.flip(-1)]}),
        (T, 1, lambda x: 255 - x[[2, 1, 0]]),
        (T, 3, lambda x: x.clamp_(0.2, 0.8)),
    ],
)
def test_what_a_step_does_is_done_on_the_pool(photos, module, at, function):
    assert_nothing_was_early(assert_as_undeferred(fl.Files(photos), chain(module, at, function)))


def test_two_steps_and_one_that_only_some_samples_meet(photos):
    rarely = T.RandomApply([T.Lambda(lambda x: x // 2)], 0.3)
    steps = [T.Lambda(lambda x: x.flip(-2)), T.RandomCrop(40), rarely, T.Lambda(lambda x: x[:1])]
    assert_nothing_was_early(assert_as_undeferred(fl.Files(photos), T.Compose(steps)))


def test_a_step_that_needs_pixels_gets_them_from_the_pool_from_then_on(photos):
    step = T.Lambda(lambda x: x - x.min())
    transform = T.Compose([T.Lambda(lambda x: x.flip(-1)), T.RandomCrop(40), T.ToTensor(), step])
    loader = assert_as_undeferred(fl.Files(photos * 4), transform)
    assert {use for _, use in deferral_of(loader).forced} == {"min"}


def test_a_step_beside_a_mask_and_in_views(photos):
    pairs = Made(lambda i: (fl.Image(photos[0]), fl.Mask(support.noise(80, 120, 1, i) % 5, 9)))
    dim = T.Lambda(lambda x: x // 2)
    views = T.Views([T.Compose([T.RandomCrop(30), dim]), T.RandomCrop(20)])
    for transform in (T.Compose([dim, T.RandomCrop(30)]), views):
        assert_nothing_was_early(assert_as_undeferred(pairs, transform))


def test_a_bad_file_under_a_step_is_named_and_can_be_skipped(photos, tmp_path):
    bad = tmp_path / "bad.png"
    whole = support.encode(photo(50, 50), "PNG")
    bad.write_bytes(whole[:200] + bytes(50) + whole[250:])
    for function in (lambda x: x, lambda x: x - x.min()):
        source, transform = fl.Files([photos[0], str(bad), photos[1]]), chain(T, 1, function)
        with pytest.raises(fl.DecodeError, match=r"sample 1 .*bad\.png"):
            list(fl.Loader(source, 3, transform=transform))
        assert_as_undeferred(source, transform, on_error="skip")


def test_a_collate_fn_meets_the_batches_in_order_after_python_steps(photos):
    seen = []
    transform = T.Compose([T.RandomApply([T.Lambda(lambda x: x)]), T.CenterCrop(8)])
    source = fl.Files(photos * 5, list(range(120)))
    list(fl.Loader(source, transform=transform, collate_fn=lambda some: seen.append(some[0][1])))
    assert seen == list(range(120))


def test_steps_are_recorded_off_the_main_thread_too(photos):
    done = []
    transform = chain(v1, 1, lambda x: ImageOps.mirror(x))
    thread = threading.Thread(
        target=lambda: done.append(assert_as_undeferred(fl.Files(photos), transform))
    )
    thread.start()
    thread.join()
    assert done


@pytest.fixture
def turned(tmp_path):
    photo(60, 44).save(tmp_path / "turned.jpg", exif=exif(6))
    photo(44, 60).convert("L").save(tmp_path / "grey.png")
    photo(44, 60).convert("RGBA").save(tmp_path / "alpha.png")
    photo(44, 60).save(tmp_path / "plain.bmp")
    return sorted(map(str, tmp_path.iterdir()))


@pytest.mark.parametrize("defer", [True, False])
@pytest.mark.parametrize(
    "transform",
    [
        v1.Compose([v1.Resize(30), v1.ToTensor()]),
        v2.Compose([v2.Resize(30), v2.ToImage(), v2.ToDtype(torch.float32, scale=True)]),
        T.Compose([T.Resize(30), T.ToTensor()]),
        lambda image: v1.ToTensor()(image.resize((30, 40), Image.BILINEAR)),
    ],
)
def test_a_dataset_can_give_an_fl_image_to_any_transform(turned, transform, defer):
    loader = fl.Loader(Made(lambda i: transform(fl.Image(turned[i])), 4), 4, defer=defer)
    upright = [ImageOps.exif_transpose(Image.open(path)).convert("RGB") for path in turned]
    wanted = [v1.ToTensor()(v1.Resize(30)(one)) for one in upright]
    torch.testing.assert_close(next(iter(loader)), torch.stack(wanted))


@pytest.mark.parametrize("given", [fl.Image, str, lambda path: Image.open(path).convert("RGB")])
def test_our_own_transform_is_deferred_inside_a_dataset(photos, given):
    transform = T.Compose(
        [T.RandomResizedCrop(32), T.ColorJitter(0.4, 0.4), T.Normalize(MEAN, STD)]
    )
    dataset = Made(lambda i: transform(given(photos[i])).flip(-1))
    loader = fl.Loader(dataset, 4, seed=1)
    assert as_bytes(loader) == as_bytes(fl.Loader(dataset, 4, seed=1, defer=False))
    assert_nothing_was_early(loader)
    assert "transform" in deferral_of(loader).native


@pytest.mark.parametrize("defer", [True, False])
def test_a_mask_that_torchvision_would_pass_over_is_refused(photos, defer):
    mask = np.zeros((120, 80), np.uint8)
    flip = v2.RandomHorizontalFlip(1)
    with pytest.raises(ValueError, match=r"field \[1\] would be left behind"):
        list(fl.Loader(Made(lambda i: flip(fl.Image(photos[0]), fl.Mask(mask))), defer=defer))


def test_an_fl_image_is_still_a_plain_value(photos):
    image = fl.Image(photos[0], mode="L")
    assert image.size == (80, 120)
    for other in (pickle.loads(pickle.dumps(image)), copy.copy(image), copy.deepcopy(image)):
        assert (other.source, other.spec) == (image.source, image.spec)
    assert len({image, image}) == 1


def test_explain_names_what_is_deferred_and_the_line_that_needs_pixels(photos, capsys):
    def load(i):
        image = Image.open(photos[i]).resize((20, 20)).filter(ImageFilter.MedianFilter(3))
        tensor = v1.ToTensor()(Image.open(photos[i]).resize((20, 20)))
        return v1.ToTensor()(image), tensor.mean()

    loader, line = fl.Loader(Made(load), 4, shuffle=True, seed=0), load.__code__.co_firstlineno + 3
    for _ in range(2):  # before a pass, and after one
        loader.explain()
        text = capsys.readouterr().out
        assert "natively: decode, resize, arithmetic" in text
        assert "own calls: filter" in text
        assert f"{__file__}:{line} needs the pixels for mean" in text
        if not loader.stats()["batches"]:
            assert as_bytes(loader) == as_bytes(fl.Loader(Made(load), 4, shuffle=True, seed=0))


def test_preview_shows_the_tensors_of_a_dataset_with_its_own_transform(photos):
    def load(i, has_mask):
        image = v1.ToTensor()(Image.open(photos[i]).resize((40, 40)))
        return image, torch.full((40, 40), 3) if has_mask else i

    plain, masked = (
        np.asarray(fl.Loader(Made(functools.partial(load, has_mask=has))).preview(1))
        for has in (0, 1)
    )
    native = fl.Loader(fl.Files(photos), transform=T.Resize((40, 40), "bicubic")).preview(1)
    assert np.array_equal(plain, np.asarray(native))
    assert not np.array_equal(plain, masked)
