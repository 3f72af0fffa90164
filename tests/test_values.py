import numpy as np
import pytest
import torch
from PIL import Image
from support import MEAN, SIMD_LEVEL, STD, both, difference, noise, photo, same
from torchvision.transforms import v2

import fastload as fl
from fastload import transforms as T

EVERY_LEVEL = np.dstack([np.arange(256 * 3).reshape(8, 96) % 256] * 3).astype(np.uint8)
to_floats = v2.Compose([v2.ToImage(), v2.ToDtype(torch.float32, scale=True)])


@pytest.mark.parametrize(
    "steps",
    [
        [],
        [T.ToTensor()],
        [T.ToImage(), T.ToDtype(torch.uint8, scale=True), T.ToDtype(torch.float32, scale=True)],
    ],
)
def test_normalize_is_torchvisions(each_build, steps):
    ours = T.Compose([*steps, T.Normalize(MEAN, STD)])(EVERY_LEVEL)
    assert ours.dtype == torch.float32
    assert difference(ours, v2.Normalize(MEAN, STD)(to_floats(EVERY_LEVEL))).max() < 1e-6


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize("std", [STD, (1e-6,) * 3])
@pytest.mark.parametrize(
    "pixels", [EVERY_LEVEL, noise(3, 1), EVERY_LEVEL.astype(np.float32) * 1e-7]
)
def test_half_precision_is_rounded_as_torch_rounds(each_build, dtype, std, pixels):
    normalize = T.Normalize((0, 0.5, 0), std)
    ours = T.Compose([normalize, T.ToDtype(dtype)])(pixels)
    assert ours.dtype == dtype
    assert torch.equal(ours, normalize(pixels).to(dtype))


@pytest.mark.parametrize("dtype", [torch.float16, np.float16, np.dtype("float16"), "float16"])
def test_a_dtype_may_be_torchs_numpys_or_a_name(dtype):
    assert torch.equal(T.ToDtype(dtype)(EVERY_LEVEL), T.ToImage()(EVERY_LEVEL).half())


def test_scaling_there_and_back_changes_nothing():
    assert same(
        T.Compose([T.ToTensor(), T.ToDtype("uint8", True)])(EVERY_LEVEL),
        Image.fromarray(EVERY_LEVEL),
    )


@pytest.mark.parametrize(
    "pixels",
    [EVERY_LEVEL, EVERY_LEVEL.astype(np.uint16) * 201, EVERY_LEVEL.astype(np.float32) / 128 - 0.5],
)
@pytest.mark.parametrize("before", [T.Identity(), T.Normalize(0.3, 0.5)])
@pytest.mark.parametrize("scale", [False, True])
@pytest.mark.parametrize(
    "after", [T.ToDtype("float32"), T.ColorJitter((1.3, 1.3)), T.Resize(5), T.ToTensor()]
)
def test_a_cast_to_bytes_counts_at_once(pixels, before, scale, after):
    to_bytes = T.Compose([before, T.ToDtype("uint8", scale)])
    assert torch.equal(T.Compose([to_bytes, after])(pixels), after(to_bytes(pixels)))


def test_a_mean_on_the_255_scale_is_refused_unless_the_pixels_are_too():
    normalize = T.Normalize((124, 116, 104), (58, 57, 57))
    for steps in ([], [T.ToTensor()]):
        with pytest.raises(ValueError, match=r"0\.\.255 scale"):
            T.Compose([*steps, normalize])(EVERY_LEVEL)
    ours = T.Compose([T.ToDtype("float32"), normalize])(EVERY_LEVEL)
    assert np.allclose(
        ours.permute(1, 2, 0), (EVERY_LEVEL - np.array(normalize.mean)) / normalize.std, atol=1e-5
    )


@pytest.mark.parametrize(
    ("name", "args"),
    [
        ("Pad", (3, 0.25)),
        ("Pad", (3, -1)),
        ("CenterCrop", (50,)),
        ("Resize", (23,)),
        ("RandomHorizontalFlip", (1,)),
    ],
)
def test_geometry_after_a_float_step_means_what_it_does_in_torchvision(name, args):
    image, ours, theirs = photo(40, 30), getattr(T, name)(*args), getattr(v2, name)(*args)
    assert (
        difference(T.Compose([T.ToTensor(), ours])(image), theirs(to_floats(image))).max()
        < 1.01 / 255
    )
    normalised = v2.Normalize(MEAN, STD)(to_floats(image))
    assert (
        difference(T.Compose([T.Normalize(MEAN, STD), ours])(image), theirs(normalised)).max()
        < 1e-4
    )


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("width", [5, 333])
def test_grayscale_is_pillows(each_build, channels, width):
    pixels = noise(width, 40)
    assert difference(*both("Grayscale", pixels, channels)).max() <= SIMD_LEVEL


@pytest.mark.parametrize(
    ("steps", "cause"),
    [
        ([T.Grayscale(), T.Normalize(MEAN, STD)], "3 values for an image of 1 channel"),
        ([T.Normalize(MEAN, STD), T.Grayscale()], "must come before Normalize"),
        ([T.Pad(1, (1, 2))], "fill has 2 values"),
        ([T.ToDtype("int64"), T.ToTensor()], "what white is in int64"),
        ([T.Pad(-30)], "has no pixels"),
        ([T.Resize(100000)], "past the limit"),
    ],
)
def test_steps_that_do_not_fit_say_why(steps, cause):
    with pytest.raises(ValueError, match=cause):
        T.Compose(steps)(noise(20, 20))


@pytest.mark.parametrize("dtype", ["uint8", "float16", "bfloat16", "float32", "float64"])
@pytest.mark.parametrize("size", [[T.Resize((30, 70))], []])
def test_channels_last_changes_only_the_memory(each_build, dtype, size):
    source = fl.Files([noise(90, 50, seed=seed) for seed in range(3)])
    transform = T.Compose([*size, T.ToDtype(dtype, scale=True)])
    ((first,),), ((last,),) = (
        fl.Loader(source, 3, transform=transform, channels_last=on) for on in (False, True)
    )
    assert first.is_contiguous()
    assert last.is_contiguous(memory_format=torch.channels_last)
    assert torch.equal(first, last)
