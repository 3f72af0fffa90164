"""Common calls are recorded, and give the library's result.

A handler that fails leaves its call to the library, so equal results alone would prove little.
"""

import random

import numpy as np
import pytest
import torch
from PIL import Image, ImageFilter
from programs import NAMES, deferred, described, kind_of
from support import OLD_PILLOW_LEVEL, SIMD_LEVEL, noise, photo
from torchvision.transforms.v2 import functional as F2

needs_own_pillow = pytest.mark.skipif(
    bool(SIMD_LEVEL or OLD_PILLOW_LEVEL), reason="this Pillow rounds differently"
)

STARTS = {
    "rgb": "Image.open(jpeg).convert('RGB')",
    "grey": "Image.open(jpeg).convert('L')",
    "mask": "Image.open(png)",
    "array": "np.array(Image.open(jpeg))",
    "byte": "io.read_image(jpeg)",
    "unit": "F1.to_tensor(Image.open(jpeg))",
}
ON_IMAGES = """
rgb.crop((3, 4, 40, 30)).resize((17, 23), Image.BILINEAR)
rgb.resize((90, 70)).crop((-3, 4, 40, 80))
rgb.resize((20, 20), Image.LANCZOS).transpose(Image.ROTATE_90)
rgb.resize((20, 20), Image.BOX, box=(1, 2, 30, 40))
rgb.crop((0.5, 1.5, 20.5, 30.2))
rgb.rotate(33, expand=True, fillcolor='red')
rgb.point(lambda v: v * 1.3)
rgb.filter(Filter.GaussianBlur(1.3))
rgb.filter(Filter.SHARPEN)
rgb.convert('HSV').convert('RGB')
rgb.paste((1, 2, 3), (5, 5, 20, 20)); rgb
rgb.thumbnail((20, 20)); rgb
Draw(rgb).rectangle((5, 5, 20, 20), 'grey'); rgb
ground = Image.new('RGB', (80, 80), 'grey'); ground.paste(rgb, (4, 9)); ground
Image.merge('RGB', rgb.split()[::-1])
Image.blend(rgb, Ops.mirror(rgb), 0.3)
Image.fromarray(noise(30, 20)).resize((9, 9))
grey.resize((31, 9)).convert('RGB')
mask.resize((80, 31)).rotate(10, fillcolor=255)
Image.fromarray(np.array(mask)).resize((80, 31), Image.BILINEAR)
Image.fromarray(np.array(mask)).filter(Filter.BoxBlur(2))
Ops.expand(mask, 3, 255)
Ops.solarize(Ops.posterize(Ops.invert(rgb), 3))
Ops.equalize(Ops.autocontrast(rgb))
Ops.fit(Ops.exif_transpose(rgb), (20, 20))
Ops.pad(rgb, (40, 40), color='red')
v1.Compose([v1.RandomResizedCrop(24), v1.RandomHorizontalFlip(1), v1.ToTensor()])(rgb)
v1.Compose([v1.Resize(32), v1.CenterCrop(24), v1.ToTensor(), v1.Normalize(MEAN, STD)])(rgb)
v1.RandomCrop(32, 4, padding_mode='reflect')(rgb)
v1.Grayscale(3)(rgb)
v2.Compose([v2.RandomCrop(70, pad_if_needed=True, fill=FILLS)])(rgb, tv.Mask(mask))[1]
"""
ON_NUMBERS = """
array[5:30, ::-1].copy()
array[..., ::-1].transpose(2, 0, 1)
array[..., [2, 1, 0]]
(array.astype(np.float32) / 255 - np.array(MEAN)) / STD
np.clip(array * 1.5, 0, 255).astype(np.uint8)
np.rot90(np.fliplr(array))
np.pad(array, ((1, 2), (3, 4), (0, 0)), 'reflect')
np.stack([array, array[::-1]])
np.dstack([np.asarray(grey)] * 3)
np.concatenate([array, array], 1)
np.where(array > 99, array, 0)
array[3:9, 4:20] = 7; array
array[..., 0] += 9; array
labels = np.array(mask); labels[labels == 3] = 255; torch.from_numpy(labels).long()
Image.fromarray(255 - array).resize((9, 9))
torch.from_numpy(array).permute(2, 0, 1).contiguous().float().div_(255)
torch.as_tensor(np.array(mask), dtype=torch.int64)
unit * 2 - 1
unit.sub_(torch.tensor(MEAN)[:, None, None]).half()
unit[:, 3:20, 4:30].flip(-1).unsqueeze(0)
unit[0] -= 0.5; unit
unit[:1].repeat(3, 1, 1)
unit.view(3, -1).t()
unit.numpy()
unit + unit.flip(-1)
torch.stack([unit, unit.flip(-2)], 1)
torch.cat([unit, unit[:1]])
nn.pad(unit, (1, 2, 3, 4), value=0.5)
nn.interpolate(unit[None], (9, 9), mode='bilinear')[0]
v1.RandomErasing(1)(unit)
v2.RandomErasing(1, value='random')(unit)
v1.Resize(20)(byte)
v2.Resize(20)(byte[:2, None])
v2.Resize(20)(io.read_image(png))
v2.RandomResizedCrop(24)(byte)
v2.Resize(20)(tv.Mask(mask))
v2.Normalize(MEAN, STD)(v2.ToDtype(torch.float32, scale=True)(v2.ToImage()(rgb)))
v2.ToDtype(DTYPES, scale=True)(tv.Image(byte), tv.Mask(mask))[1]
F2.adjust_contrast(F2.gaussian_blur(byte, 3), 1.3)
F2.rotate(byte, 20)
io.decode_image(io.read_file(jpeg), io.ImageReadMode.GRAY)
"""
WITHIN_A_LEVEL = """
Enhance.Brightness(rgb).enhance(1.3)
Enhance.Contrast(rgb).enhance(0.6)
Enhance.Color(rgb).enhance(1.7)
Enhance.Sharpness(rgb).enhance(1.9)
F1.adjust_hue(rgb, -0.2)
F2.adjust_hue(rgb, 0.1)
rgb.rotate(20, Image.BILINEAR)
rgb.transform((50, 40), Image.AFFINE, (1, 0.3, 0, 0, 1, 0), Image.BICUBIC, fillcolor='grey')
v1.RandomPerspective(p=1)(rgb)
v1.GaussianBlur(5)(rgb)
v2.GaussianBlur(5)(rgb)
"""


@pytest.fixture(scope="module")
def paths(tmp_path_factory):
    folder = tmp_path_factory.mktemp("steps")
    photo(61, 47).save(folder / "a.jpg")
    photo(61, 47).quantize(20).save(folder / "a.png")
    return {"jpeg": str(folder / "a.jpg"), "png": str(folder / "a.png")}


def recorded(function, native=None):
    result, notes = deferred(function)
    assert not (notes.forced or notes.run_again or notes.why_no_arrays), vars(notes)
    assert native in notes.native if native else notes.native or notes.on_threads
    return result


def both_ways(step, paths):
    *statements, expression = step.split("; ")

    def run():
        torch.default_generator.manual_seed(0)
        names = {**NAMES, **paths}
        names |= {name: eval(start, names) for name, start in STARTS.items() if name in step}
        exec("\n".join(statements), names)
        return eval(expression, names)

    return recorded(run), run()


def assert_all_equal(cases, make, native):
    found = recorded(lambda: [make(*case) for case in cases], native)
    for case, ours in zip(cases, found, strict=True):
        assert kind_of(ours) and described(ours) == described(make(*case)), case


@needs_own_pillow
@pytest.mark.parametrize("step", ON_IMAGES.strip().split("\n"))
def test_a_step_on_images_is_exact(step, paths):
    ours, theirs = both_ways(step, paths)
    assert described(ours) == described(theirs)


@pytest.mark.parametrize("step", ON_NUMBERS.strip().split("\n"))
def test_a_step_on_numbers_is_exact(step, paths):
    ours, theirs = both_ways(step, paths)
    assert described(ours) == described(theirs)


@pytest.mark.parametrize("step", WITHIN_A_LEVEL.strip().split("\n"))
def test_a_step_on_photos_is_within_a_level(step, paths):
    ours, theirs = both_ways(step, paths)
    assert described(ours)[:-1] == described(theirs)[:-1]
    assert np.abs(np.asarray(ours, float) - np.asarray(theirs)).mean() <= 1


def random_sizes(rng, count):
    return [
        rng.choice([rng.randint(1, 4), rng.randint(5, 40), rng.randint(41, 200)])
        for _ in range(count)
    ]


def grain(width, height):
    """Half of it is black or white, where a filter overshoots and a sum is largest."""
    pixels = noise(width, height).astype(int) * 2 - 128
    return Image.fromarray(pixels.clip(0, 255).astype(np.uint8))


@pytest.mark.parametrize(
    ("blur", "op"),
    [(ImageFilter.BoxBlur, "box_blur"), (ImageFilter.GaussianBlur, "gaussian_boxes")],
)
def test_blurs_are_pillows(each_build, blur, op):
    rng = random.Random(0)
    radii = [
        *range(61),
        1e-4,
        0.5,
        (0, 2),
        (3.3, 0),
        *(rng.uniform(0, 8) ** 1.9 for _ in range(150)),
    ]

    def make(radius, width, height, is_cropped):
        image = grain(width, height).filter(blur(radius))
        return (
            image.crop((width // 3, height // 2, width // 2 + 1, height)) if is_cropped else image
        )

    cases = [(radius, *random_sizes(rng, 2), rng.random() < 0.3) for radius in radii]
    assert_all_equal(cases, make, op)


@pytest.mark.parametrize("mode", ["BILINEAR", "BICUBIC"])
def test_a_resize_of_bytes_is_torchs(each_build, mode):
    def make(width, height, new_width, new_height, channels, is_cropped):
        tensor = F2.pil_to_tensor(grain(width + 1, height + 1))[:channels]
        tensor = F2.resize(tensor, (new_height, new_width), NAMES[mode])
        return tensor[:, new_height // 3 :, new_width // 2 :] if is_cropped else tensor

    rng = random.Random(0)
    cases = [(*random_sizes(rng, 4), rng.choice([1, 3]), rng.random() < 0.3) for _ in range(200)]
    assert_all_equal(cases, make, "resize_as_torch")


@needs_own_pillow
@pytest.mark.parametrize("resample", [Image.NEAREST, Image.BILINEAR, Image.BICUBIC, Image.LANCZOS])
def test_a_resize_is_pillows(resample):
    rng = random.Random(0)
    cases = [random_sizes(rng, 4) for _ in range(200)]
    assert_all_equal(cases, lambda *sides: grain(*sides[:2]).resize(sides[2:], resample), "resize")


@pytest.mark.parametrize("dtype", ["uint8", "int16", "float16", "float32", "int64", "float64"])
def test_tables_of_every_width(each_build, dtype):
    def make(width, height, order):
        array = (np.array(grain(width, height)) * np.array([0.3, 0.7, 0.9])).astype(dtype)
        return array.transpose(order)

    sizes = [*((width, 3) for width in range(1, 135)), (300, 300)]
    cases = [(*size, order) for size in sizes for order in ((0, 1, 2), (2, 0, 1))]
    assert_all_equal(cases, make, "lookup")


@pytest.mark.parametrize("dtype", ["uint16", "int32", "float32"])
def test_an_array_that_pillow_needs_is_computed_without_a_second_run(dtype, paths):
    def run():
        return Image.fromarray(np.array(Image.open(paths["png"]), dtype))

    ours, notes = deferred(run)
    assert described(ours) == described(run())
    assert not (notes.run_again or notes.why_no_arrays)
