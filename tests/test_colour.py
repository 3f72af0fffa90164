import itertools

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from support import (
    OLD_PILLOW_LEVEL,
    SIMD_LEVEL,
    both,
    difference,
    many_draws,
    noise,
    photo,
    same,
    same_distribution,
)
from torchvision.transforms import v2

import fastload as fl
from fastload import transforms as T

IMAGES = [noise(131, 40), np.asarray(photo(90, 70)) // 2 + 30, noise(70, 9, 1)[..., 0], noise(5, 4)]
# On a grid: a hair below 1, Pillow before 13.1 truncates every pixel to the level below.
factors = st.integers(0, 300).map(lambda n: n / 100) | st.sampled_from([0, 0.5, 1.2, 2, 50, 1000])


@pytest.mark.parametrize("name", ["brightness", "contrast", "saturation"])
@given(factor=factors)
def test_adjustments_are_within_one_level(each_build, name, factor):
    for pixels in IMAGES:
        gap = difference(*both("ColorJitter", pixels, **{name: (factor, factor)}))
        # Saturation multiplies any difference in the grey.
        assert gap.max() <= 1 + SIMD_LEVEL * (name == "saturation") * (1 + factor)
        assert gap.mean() < 1


@pytest.mark.parametrize("name", ["brightness", "contrast", "saturation", "sharpness"])
@pytest.mark.parametrize("factor", [0.3, 0.63, 1.2, 1.7])
def test_blends_round_to_the_nearest_level(each_build, name, factor):
    pixels = noise(131, 40)
    if name == "sharpness":
        results = both("RandomAdjustSharpness", pixels, factor, p=1)
    else:
        results = both("ColorJitter", pixels, **{name: (factor, factor)})
    # Truncating in place of rounding is 0.3 to 0.5 of a level.
    assert difference(*results).mean() < 0.1 + OLD_PILLOW_LEVEL / 2 + SIMD_LEVEL * (
        name == "saturation"
    )


@given(turn=st.integers(-500, 500).map(lambda n: n / 1000))
def test_hue_is_pillows(each_build, turn):
    for pixels in IMAGES:
        assert difference(*both("ColorJitter", pixels, hue=(turn, turn))).mean() < 0.2


def test_color_jitter_takes_its_four_steps_in_every_order_equally_often():
    image, amounts = (
        photo(24, 24),
        {"brightness": 1.7, "contrast": 1.8, "saturation": 2.5, "hue": 0.2},
    )
    orders = []
    for order in itertools.permutations(amounts):
        result = image
        for name in order:
            result = getattr(v2.functional, f"adjust_{name}")(result, amounts[name])
        orders.append(result)
    ours, theirs = many_draws(
        "ColorJitter", np.asarray(image), 500, **{name: (x, x) for name, x in amounts.items()}
    )
    gaps = [
        np.array(
            [[difference(torch.tensor(one), order).mean() for order in orders] for one in side]
        )
        for side in (ours, theirs)
    ]
    assert gaps[0].min(1).max() < 0.5 + OLD_PILLOW_LEVEL
    assert len(set(gaps[0].argmin(1))) == 24
    assert same_distribution(gaps[0].argmin(1), gaps[1].argmin(1))


@pytest.mark.parametrize(
    ("name", "args"),
    [
        ("RandomInvert", ()),
        ("RandomGrayscale", ()),
        ("RandomAutocontrast", ()),
        ("RandomEqualize", ()),
        *(("RandomSolarize", (threshold,)) for threshold in (0, 99.5, 128, 255, 256)),
        *(("RandomPosterize", (bits,)) for bits in (1, 4, 8)),
    ],
)
def test_tone_changes_are_exact(each_build, name, args):
    for pixels in [*IMAGES, np.full((30, 30, 3), 9, np.uint8)]:
        gap = difference(*both(name, pixels, *args, p=1))
        allowed = {"RandomGrayscale": SIMD_LEVEL, "RandomAutocontrast": OLD_PILLOW_LEVEL}
        assert gap.max() <= allowed.get(name, 0)
        assert same(*both(name, pixels, *args, p=0))


def test_autocontrast_is_exact_over_every_span():
    for span in range(1, 256):
        low = (255 - span) // 2
        ramp = np.arange(low, low + span + 1, dtype=np.uint8)[None]
        assert difference(*both("RandomAutocontrast", ramp, p=1)).max() <= OLD_PILLOW_LEVEL, span


def test_a_solarize_threshold_follows_the_scale_of_the_pixels():
    ours = T.Compose([T.ToTensor(), T.RandomSolarize(0.5, 1)])(IMAGES[0])
    assert difference(ours, v2.RandomSolarize(0.5, 1)(T.ToTensor()(IMAGES[0]))).max() < 1e-6


@given(factor=factors)
def test_sharpness_is_within_one_level(each_build, factor):
    for pixels in [*IMAGES, noise(2, 9), noise(3, 3)]:
        assert difference(*both("RandomAdjustSharpness", pixels, factor, p=1)).max() <= 1


@given(kernel=st.sampled_from([1, 3, (5, 9), 23, 51]), sigma=st.floats(0.05, 12))
def test_blur_is_within_one_level(each_build, kernel, sigma):
    for pixels in (noise(131, 40), np.full((30, 30, 3), 255, np.uint8)):
        gap = difference(*both("GaussianBlur", pixels, kernel, sigma))
        assert gap.max() <= 1
        assert gap.mean() < 0.3


def test_blur_of_floats_is_torchvisions():
    pixels = torch.rand(2, 30, 40)
    assert difference(T.GaussianBlur(9, 0.8)(pixels), v2.GaussianBlur(9, 0.8)(pixels)).max() < 1e-6


@pytest.mark.parametrize("gamma", [50, 100, 173])
def test_gamma_raises_to_the_power(gamma):
    expected = (IMAGES[0] / 255) ** (gamma / 100) * 255
    assert (
        difference(T.RandomGamma((gamma, gamma), 1)(IMAGES[0]), np.floor(expected + 1e-9)).max()
        == 0
    )


def test_gamma_is_drawn_evenly():
    ((images,),) = fl.Loader(
        fl.Files([np.full((1, 1), 64, np.uint8)] * 2000), 2000, transform=T.RandomGamma(), seed=0
    )
    gammas = np.r_[np.ones(1000), np.linspace(0.8, 1.2, 1000)]
    assert same_distribution(images.numpy(), ((64 / 255) ** gammas * 255 + 1e-9).astype(int))


@pytest.mark.parametrize("dtype", [torch.uint8, torch.float32])
@pytest.mark.parametrize(
    "options", [{}, {"mean": 0.1, "sigma": 0.4}, {"sigma": 0.4, "clip": False}, {"sigma": 0.004}]
)
def test_noise_is_distributed_as_torchvisions(dtype, options):
    torch.manual_seed(0)
    pixels = T.ToDtype(dtype, scale=True)(np.full((300, 600, 3), 100, np.uint8))
    ours, theirs = (module.GaussianNoise(**options)(pixels).double() for module in (T, v2))
    assert same_distribution(ours.ravel().numpy(), theirs.ravel().numpy())
    for a, b in [(ours[0], ours[1]), (ours[:, 1:], ours[:, :-1]), (ours[..., 1:], ours[..., :-1])]:
        assert abs(np.corrcoef(a.ravel(), b.ravel())[0, 1]) < 0.01


def test_noise_does_not_depend_on_the_part_that_is_kept():
    def noisy(*after):
        torch.manual_seed(0)
        return T.Compose([T.GaussianNoise(), *after])(noise(700, 40))

    assert same(noisy(T.CenterCrop((10, 600)), T.RandomInvert(1)), 255 - noisy()[:, 15:25, 50:650])


def test_colour_can_follow_noise_on_floats():
    steps = [T.ToTensor(), T.GaussianNoise(sigma=0), T.RandomInvert(1), T.Normalize(0.5, 0.5)]
    assert difference(T.Compose(steps)(IMAGES[0]), 1 - IMAGES[0] / 127.5).max() < 1e-6


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("ColorJitter", {"brightness": 0.4, "contrast": 0.4, "saturation": 0.4, "hue": 0.1}),
        ("ColorJitter", {"brightness": 1.5, "hue": (0.1, 0.4)}),
        ("RandomPhotometricDistort", {}),
        (
            "RandomPhotometricDistort",
            {"brightness": (1, 3), "contrast": (2, 3), "hue": (0, 0.5), "p": 0.9},
        ),
        ("GaussianBlur", {"kernel_size": 7}),
        ("RandomGrayscale", {}),
        ("RandomInvert", {}),
        ("RandomEqualize", {"p": 0.2}),
        ("RandomAutocontrast", {"p": 0.7}),
        ("RandomSolarize", {"threshold": 50}),
        ("RandomPosterize", {"bits": 1}),
        ("RandomAdjustSharpness", {"sharpness_factor": 4}),
    ],
)
def test_draws_are_distributed_as_torchvisions(name, options):
    ours, theirs = many_draws(name, noise(20, 20) // 2 + 20, **options)
    points = np.s_[:, :, 5::9, 5::9]
    reach = 4 + 8 * OLD_PILLOW_LEVEL  # a level, or one for each of three blends, is no difference
    blur = np.random.default_rng(0).uniform(-reach, reach, ours[points].shape)
    assert same_distribution(ours[points] + blur, theirs[points] + blur)


def shares(transform):
    ((images,),) = fl.Loader(
        fl.Files([np.full((1, 1), 200, np.uint8)] * 4000), 4000, transform=transform, seed=0
    )
    return {
        int(value): count / 4000
        for value, count in zip(*np.unique(images, return_counts=True), strict=True)
    }


def test_containers():
    dim, invert = T.ColorJitter((0.4, 0.4)), T.RandomInvert(1)
    for transform, expected in [
        (T.RandomApply([dim, invert], 0.3), {175: 0.3, 200: 0.7}),
        (T.RandomChoice([dim, invert]), {80: 0.5, 55: 0.5}),
        (T.RandomChoice([dim, invert, T.Identity()], [7, 0, 3]), {80: 0.7, 200: 0.3}),
        (T.RandomOrder([dim, invert]), {175: 0.5, 22: 0.5}),
        (T.Compose([T.RandomInvert()] * 2), {55: 0.5, 200: 0.5}),
        (T.RandomApply([T.RandomApply([invert])]), {55: 0.25, 200: 0.75}),
    ]:
        assert shares(transform) == pytest.approx(expected, abs=0.03)


def test_colour_needs_pixels_that_it_can_read():
    with pytest.raises(ValueError, match="hue needs 1 or 3 channels, not 2"):
        T.ColorJitter(hue=0.1)(noise(4, 4, 2))
    with pytest.raises(ValueError, match="needs 8-bit pixels, and these are uint16"):
        T.ColorJitter(0.1)(np.zeros((4, 4), np.uint16))
    assert T.ColorJitter()(Image.new("RGB", (2, 2))).sum() == 0
