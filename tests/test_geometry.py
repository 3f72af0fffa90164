import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from support import (
    OLD_PILLOW_LEVEL,
    SIMD_LEVEL,
    both,
    coordinates,
    difference,
    many_draws,
    noise,
    same,
    same_distribution,
)
from torchvision.transforms import v2

import fastload as fl
from fastload import transforms as T

sides = st.integers(1, 200)
sizes = st.tuples(sides, sides)
BORDERS = ["constant", "edge", "reflect", "symmetric"]


@pytest.mark.parametrize("interpolation", ["nearest", "bilinear", "bicubic", "lanczos"])
@given(before=sizes, after=sizes)
def test_a_resize_is_within_one_level(each_build, interpolation, before, after):
    ours, theirs = both("Resize", noise(*before), after, interpolation)
    gap = difference(ours, theirs)
    if OLD_PILLOW_LEVEL:  # it may go across first where we go down first
        _, down = both("Resize", noise(*before), (after[0], before[0]), interpolation)
        _, down_first = both("Resize", np.asarray(down), after, interpolation)
        gap = min(gap, difference(ours, down_first), key=np.mean)
    assert gap.max() <= (interpolation != "nearest") * (1 + SIMD_LEVEL)
    if not SIMD_LEVEL:
        assert gap.mean() < 0.001


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ((5000, 1), (3, 7)),
        ((1, 5000), (3, 7)),
        ((1, 1), (90, 70)),
        ((3000, 2000), (1, 1)),
        ((2500, 40), (40, 90)),
    ],
)
def test_extreme_resizes(each_build, before, after):
    assert difference(*both("Resize", noise(*before), after, "bicubic")).max() <= 1


@given(
    st.tuples(st.integers(20, 300), st.integers(20, 300)),
    st.sampled_from([(37, None), ([37], 50), (None, 50)]),
)
def test_a_resize_by_one_side_has_torchvisions_size(before, wanted):
    assert difference(*both("Resize", noise(*before), wanted[0], max_size=wanted[1])).max() <= 1


def test_a_checkerboard_shrinks_to_the_same_even_grey_every_way(tmp_path):
    board = (np.indices((512, 512)).sum(0) % 2 * 255).astype(np.uint8)
    board = np.dstack([board] * 3)
    Image.fromarray(board).save(tmp_path / "board.png")
    inputs, resize = [tmp_path / "board.png", board], T.Resize(60)
    ((batch,),) = fl.Loader(fl.Files(inputs), 2, transform=resize)
    for result in [*batch, *map(resize, inputs)]:
        assert same(result, batch[0])
    assert 126 <= batch.min() <= batch.max() <= 129


@given(sizes, sizes)
def test_center_crop(before, after):
    assert same(*both("CenterCrop", noise(*before), after))


@pytest.mark.parametrize("mode", BORDERS)
@given(
    size=st.tuples(st.integers(9, 40), st.integers(9, 40)),
    padding=st.sampled_from([1, 2, 4]).flatmap(
        lambda n: st.lists(st.integers(-3, 90), min_size=n, max_size=n)
    ),
    fill=st.sampled_from([0, 200, (1, 2, 3)]),
)
def test_pad(mode, size, padding, fill):
    # torchvision crops and then pads too, but in one step it hands Pillow 13.1 a box it refuses.
    pixels = noise(*size)
    cropped = v2.Pad([min(side, 0) for side in padding])(Image.fromarray(pixels))
    padded = v2.Pad([max(side, 0) for side in padding], fill, mode)(cropped)
    assert same(T.Pad(padding, fill, mode)(pixels), padded)


@pytest.mark.parametrize("name", ["RandomHorizontalFlip", "RandomVerticalFlip"])
@given(size=sizes, p=st.sampled_from([0, 1]))
def test_flips(each_build, name, size, p):
    assert same(*both(name, noise(*size), p))


WARP_FILTERS = st.sampled_from(["nearest", "bilinear", "bicubic"])
COLOUR_STEPS = st.sampled_from(
    [
        T.ColorJitter(contrast=(1.5, 1.5)),
        T.ColorJitter(hue=(0.2, 0.2)),
        T.RandomEqualize(1),
        T.RandomAutocontrast(1),
        T.RandomAdjustSharpness(3, 1),
        T.RandomSolarize(99, 1),
        T.Grayscale(),
    ]
)
STEPS = st.one_of(
    st.builds(
        T.Resize,
        st.tuples(st.integers(1, 90), st.integers(1, 90)),
        st.sampled_from(["nearest", "bilinear", "bicubic"]),
    ),
    st.builds(T.CenterCrop, st.tuples(st.integers(1, 90), st.integers(1, 90))),
    st.builds(T.Pad, st.tuples(*[st.integers(0, 30)] * 4), st.just(9), st.sampled_from(BORDERS)),
    st.sampled_from(
        [T.RandomHorizontalFlip(1), T.RandomVerticalFlip(1), T.GaussianBlur((3, 7), 1.1)]
    ),
    st.builds(T.RandomRotation, st.sampled_from([(90, 90), (33, 33)]), WARP_FILTERS, st.booleans()),
    st.builds(
        T.RandomAffine,
        st.sampled_from([0, (70, 70)]),
        st.none(),
        st.sampled_from([(0.4, 0.4), (3, 3)]),
        st.none(),
        WARP_FILTERS,
    ),
)


@settings(max_examples=400)
@given(sizes, st.lists(STEPS, max_size=6), st.sampled_from([np.uint8, np.uint16, np.float32]))
def test_a_chain_equals_its_steps_one_by_one(size, steps, dtype):
    pixels = expected = torch.from_numpy(noise(*size).astype(dtype)).permute(2, 0, 1)
    for step in steps:
        expected = step(expected)
    assert same(T.Compose(steps)(pixels), expected)


@settings(max_examples=400)
@given(sizes, st.lists(STEPS | COLOUR_STEPS, max_size=7))
def test_a_chain_with_colour_equals_its_steps_one_by_one(size, steps):
    pixels = expected = T.ToImage()(noise(*size))
    for step in steps:
        expected = step(expected)
    assert same(T.Compose(steps)(pixels), expected)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("RandomResize", {"min_size": 5, "max_size": 9}),
        ("ScaleJitter", {"target_size": (40, 20)}),
        ("ScaleJitter", {"target_size": (30, 70), "scale_range": (1, 1)}),
        ("RandomShortestSize", {"min_size": [10, 17, 40], "max_size": 45}),
    ],
)
def test_random_sizes_are_torchvisions(name, options):
    torch.manual_seed(0)
    image = Image.fromarray(noise(37, 23))
    ours = [getattr(T, name)(**options)(image) for _ in range(1000)]
    theirs = [getattr(v2, name)(**options)(image) for _ in range(1000)]
    assert same_distribution([one.shape[1:] for one in ours], [one.size[::-1] for one in theirs])
    assert all(difference(one, v2.Resize(one.shape[1:])(image)).max() <= 1 for one in ours[:20])


def test_pad_if_smaller_pads_right_and_bottom():
    pixels = noise(20, 9)
    for size, padding in [(12, ((0, 3), (0, 0), (0, 0))), ((5, 25), ((0, 0), (0, 5), (0, 0)))]:
        assert same(T.PadIfSmaller(size, 7)(pixels), np.pad(pixels, padding, constant_values=7))


@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
def test_rotate90_picks_evenly_among_the_four_turns(each_build, dtype):
    torch.manual_seed(0)
    pixels = noise(83, 21).astype(dtype)
    turns = [np.rot90(pixels, k).transpose(2, 0, 1).tobytes() for k in range(4)]
    drawn = [turns.index(T.RandomRotate90()(pixels).numpy().tobytes()) for _ in range(400)]
    assert np.bincount(drawn, minlength=4).min() > 70


def test_wide_types_resize_as_pillows_floats_do():
    depth = np.random.default_rng(0).normal(size=(50, 70)).astype(np.float32)
    assert difference(*both("Resize", depth, (31, 90), "bicubic")).max() < 1e-5


def corners(images):
    return [[*image[:2, 0, 0].tolist(), *image[:2, -1, -1].tolist()] for image in images]


@pytest.mark.parametrize(
    ("name", "size", "options"),
    [
        ("RandomResizedCrop", (60, 45), {"size": 64, "interpolation": "nearest"}),
        (
            "RandomResizedCrop",
            (60, 45),
            {"size": 64, "scale": (0.5, 0.9), "ratio": (0.5, 3), "interpolation": "nearest"},
        ),
        ("RandomResizedCrop", (64, 6), {"size": 64, "scale": (0.3, 1), "interpolation": "nearest"}),
        ("RandomCrop", (12, 9), {"size": (4, 8)}),
        ("RandomCrop", (12, 9), {"size": 9, "padding": (1, 2, 3, 4), "padding_mode": "reflect"}),
        (
            "RandomCrop",
            (12, 9),
            {"size": (14, 8), "pad_if_needed": True, "padding_mode": "symmetric"},
        ),
        ("RandomHorizontalFlip", (5, 5), {"p": 0.3}),
        ("RandomVerticalFlip", (5, 5), {}),
    ],
)
def test_draws_are_distributed_as_torchvisions(name, size, options):
    ours, theirs = (
        np.array(corners(side)) for side in many_draws(name, coordinates(*size), **options)
    )
    assert same_distribution(ours, theirs)
    assert same_distribution(ours[:, 2:] - ours[:, :2], theirs[:, 2:] - theirs[:, :2])


def test_a_resized_crop_is_a_crop_and_then_a_resize():
    pixels, where = noise(200, 150), coordinates(200, 150)
    for seed in range(20):
        torch.manual_seed(seed)
        ((left, top, right, bottom),) = corners(
            [T.RandomResizedCrop(256, interpolation="nearest")(where)]
        )
        torch.manual_seed(seed)
        theirs = (
            Image.fromarray(pixels)
            .crop((left - 1, top - 1, right, bottom))
            .resize((48, 48), Image.BILINEAR)
        )
        assert difference(T.RandomResizedCrop(48)(pixels), theirs).max() <= 1


def test_a_crop_larger_than_the_image_says_what_to_do():
    with pytest.raises(ValueError, match=r"30x30.*20x10.*pad_if_needed"):
        T.RandomCrop(30)(noise(20, 10))
