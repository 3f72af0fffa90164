"""A decoded image is taken as it is: its mode, depth and orientation are the user's."""

import io

import numpy as np
import pytest
import torch
from PIL import Image
from support import difference, encode, exif, first, loaded, noise, photo, planes, reference
from torchvision import transforms as v1
from torchvision.transforms import v2

import fastload as fl
from fastload import transforms as T

MODES = ["1", "L", "LA", "P", "RGB", "RGBA", "CMYK", "YCbCr", "HSV", "I;16", "I", "F"]


def image_in(mode):
    if mode in ("I;16", "I", "F"):
        dtype = {"I;16": np.uint16, "I": np.int32, "F": np.float32}[mode]
        return Image.fromarray(noise(40, 30)[..., 0].astype(dtype) * dtype(16))
    return Image.fromarray(noise(40, 30, 4 if "A" in mode else 3)).convert(mode)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("wrap", [lambda steps: v1.Compose(steps), T.Compose])
@pytest.mark.parametrize(
    "steps",
    [
        [v1.ToTensor()],
        [v2.ToImage()],
        [v1.Resize((20, 25)), v1.RandomHorizontalFlip(1), v1.PILToTensor()],
        [v2.RandomApply([v2.RandomRotation((30, 30))], 1), v2.ToImage(), v2.ToDtype(torch.float32)],
    ],
)
def test_torchvisions_transforms_give_torchvisions_result(mode, wrap, steps):
    image = image_in(mode)
    wanted = v1.Compose(steps)(image)
    for result in (first([image] * 2, 2, transform=wrap(steps))[1], T.Compose(steps)(image)):
        assert (result.dtype, result.shape) == (wanted.dtype, wanted.shape)
        assert torch.allclose(result.double(), wanted.double(), atol=1e-6)


@pytest.mark.parametrize("mode", MODES)
def test_our_own_transforms_keep_the_mode(mode):
    image = image_in(mode)
    wanted = planes(image.convert("L") if mode == "1" else image)[..., ::-1]
    flip = T.RandomHorizontalFlip(1)
    for result in (loaded(image, flip), first([image], transform=flip, output="numpy")[0]):
        assert result.dtype == wanted.dtype
        assert np.array_equal(result, wanted)
    marked = planes(image.convert("RGB"))[..., ::-1] if mode == "P" else wanted
    assert np.array_equal(loaded(fl.Image(image), flip), marked)


def test_our_steps_and_torchvisions_may_take_turns():
    steps = [T.CenterCrop(20), v2.Resize(10), T.RandomVerticalFlip(1), v1.ToTensor()]
    theirs = v1.Compose([v2.CenterCrop(20), v2.Resize(10), v2.RandomVerticalFlip(1), v1.ToTensor()])
    for mode in ("RGBA", "P", "I", "F", "CMYK"):
        assert torch.equal(T.Compose(steps)(image_in(mode)), theirs(image_in(mode))), mode


@pytest.mark.parametrize(
    ("name", "arguments", "most"),
    [
        ("Resize", [(20, 25)], 1),
        ("RandomRotation", [(30, 30), "bilinear"], 4),
        ("ColorJitter", [(1.3, 1.3)], 1),
        ("ColorJitter", [0, (0.6, 0.6)], 1),
        ("ColorJitter", [0, 0, (1.5, 1.5)], 1),
        ("RandomAdjustSharpness", [2, 1], 1),
        ("Grayscale", [1], 0),
    ],
)
def test_alpha_is_treated_as_pillow_treats_it(name, arguments, most):
    image = photo(40, 30)
    image.putalpha(Image.fromarray(noise(40, 30)[..., 0] // 2 + 128))
    steps = T.Compose([getattr(T, name)(*arguments), T.CenterCrop(16)])
    wanted = v2.CenterCrop(16)(reference(name, *arguments)(image))
    for source in (image, fl.Image(encode(image, "PNG"), mode="RGBA")):
        assert difference(steps(source), wanted).max() <= most


def test_a_palettes_indices_are_never_mixed():
    image = image_in("P")
    assert np.array_equal(loaded(image, T.Resize((20, 25))), planes(image.resize((25, 20))))
    with pytest.raises(ValueError, match=r"'P'.*fl\.Image"):
        loaded(image, T.ColorJitter(0.5))


def test_beside_boxes_a_mode_that_needs_torchvision_is_refused():
    sample = image_in("RGBA"), fl.Boxes([[1, 1, 5, 5]], "xyxy")
    with pytest.raises(ValueError, match=r"'RGBA'.*mode='RGB'"):
        first([sample], transform=v2.Resize(8))


@pytest.mark.parametrize("tag", [3, 6])
def test_a_leftover_tag_turns_nothing(tag):
    image = Image.open(io.BytesIO(encode(photo(40, 30), exif=exif(tag)))).convert("RGB")
    mask = noise(40, 30)[..., 0]
    for source in ([(image, fl.Mask(mask))], fl.Files([image], masks=[mask])):
        images, masks = first(source, output="numpy")
        assert np.array_equal(images[0], planes(image))
        assert np.array_equal(masks[0], mask)
