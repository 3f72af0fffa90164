import io

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from support import (
    MEAN,
    SIMD_LEVEL,
    STD,
    difference,
    encode,
    exif,
    first,
    loaded,
    noise,
    photo,
    pillow,
    tiff,
)
from torchvision import tv_tensors
from torchvision.transforms import v2

import fastload as fl
from fastload import transforms as T

IDS = np.array([[0, 1, 2, 255] * 5] * 6, np.uint8)
COLOURS = np.array([(0, 0, 0), (128, 0, 0), (9, 9, 9), (224, 224, 192)] * 64, np.uint8)
BY_COLOUR = {(0, 0, 0): 0, (128, 0, 0): 1, (9, 9, 9): 2, (224, 224, 192): 255}


def load(image, mask, transform=None, **options):
    ((images, masks),) = fl.Loader(fl.Files([image], masks=[mask], **options), transform=transform)
    return images[0], masks[0].numpy()


def labels_of(mask, transform=None, **options):
    return load(noise(20, 6), mask, transform, **options)[1]


def palette_image():
    image = Image.fromarray(IDS)
    image.putpalette(COLOURS.tobytes())
    return image


@pytest.mark.parametrize("format", ["PNG", "GIF", "BMP", "TIFF", "image"])
def test_a_palette_gives_its_indices_or_on_request_its_colours(format):
    options = {"PNG": {"transparency": 1}, "GIF": {"optimize": False}}.get(format, {})
    mask = palette_image() if format == "image" else encode(palette_image(), format, **options)
    assert labels_of(mask).dtype == np.int64
    assert np.array_equal(labels_of(mask), IDS)
    assert np.array_equal(labels_of(mask, remap=BY_COLOUR), IDS)


@pytest.mark.parametrize("mode", ["L", "LA", "RGB", "RGBA"])
@pytest.mark.parametrize("format", ["PNG", "TIFF"])
def test_grey_in_any_mode_is_ids(mode, format):
    assert np.array_equal(labels_of(encode(Image.fromarray(IDS).convert(mode), format)), IDS)


def test_one_bit_masks_are_zeros_and_ones():
    for mask in (encode(Image.fromarray(IDS > 1), "PNG"), Image.fromarray(IDS > 1), IDS > 1):
        assert np.array_equal(labels_of(mask), IDS > 1)


@pytest.mark.parametrize("labels", [5, 256, 3000])
@pytest.mark.parametrize("form", ["PNG", "TIFF", np.uint16, np.int64, np.float32])
def test_16_bit_labels_stay_exact(labels, form):
    ids = (65535 - np.arange(70 * 60) % labels * 7).astype(np.uint16).reshape(60, 70)
    mask = encode(Image.fromarray(ids), form) if isinstance(form, str) else ids.astype(form)
    transform = T.Compose([T.Resize((45, 99)), T.RandomRotation((20, 20), "bicubic")])
    theirs = (
        Image.fromarray(ids.astype(np.int32))
        .resize((99, 45), Image.NEAREST)
        .rotate(20, fillcolor=-1)
    )
    assert np.array_equal(load(noise(70, 60), mask, transform, mask_fill=-1)[1], theirs)


def test_colours_need_a_remap_that_lists_them_all():
    mask = encode(palette_image().convert("RGB"), "PNG")
    assert np.array_equal(labels_of(mask, remap=BY_COLOUR), IDS)
    with pytest.raises(ValueError, match=r"colour \(128, 0, 0\).*need remap"):
        labels_of(mask, T.CenterCrop(1))
    with pytest.raises(ValueError, match=r"colour \(9, 9, 9\), which remap does not list"):
        labels_of(mask, remap={(0, 0, 0): 0, (128, 0, 0): 1})


def test_remapping_ids():
    assert labels_of(IDS, remap={1: 2, 2: 1, 255: -100})[0, :4].tolist() == [0, 2, 1, -100]
    padded = labels_of(IDS, T.Pad((1, 0)), remap={255: 1000}, mask_fill=255)
    assert padded[0, :5].tolist() == [255, 0, 1, 2, 1000]  # the fill is a label already
    with pytest.raises(ValueError, match="value 1, which remap does not list"):
        labels_of(IDS, remap={255: 1})


@pytest.mark.parametrize("dtype", ["uint8", torch.int16, np.int32, "float32"])
def test_a_mask_may_have_another_dtype(dtype):
    labels = labels_of(IDS, mask_dtype=dtype, remap={1: 7})
    assert labels.dtype.name in str(dtype)
    assert np.array_equal(labels, np.where(IDS == 1, 7, IDS))


@pytest.mark.parametrize(
    ("mask", "options", "cause"),
    [
        (IDS.astype(np.uint16) + 1, {"mask_dtype": "uint8"}, "256, which uint8 cannot hold"),
        (IDS, {"mask_dtype": "uint8", "mask_fill": -1}, "fill must be a whole number that uint8"),
        (IDS, {"mask_fill": 0.5}, "whole number"),
        (IDS, {"mask_dtype": "float16"}, "dtype must be one of"),
        (IDS / 2, {}, "0.5, which is no label"),
        (IDS, {"remap": {1: 1, (0, 0, 0): 0}}, "all ids or all"),
        (np.dstack([IDS * 0] * 3 + [IDS]), {}, "alpha channel"),
        (np.dstack([IDS % 2] * 3 + [IDS // 2]), {}, "alpha channel divides the label"),
        (np.dstack([IDS] * 6), {}, "not 6"),
    ],
)
def test_labels_are_never_wrapped_or_guessed(mask, options, cause):
    with pytest.raises(ValueError, match=cause):
        labels_of(mask, **options)


WARPS = [
    T.RandomRotation((30, 30)),
    T.RandomRotation((30, 30), "bilinear", expand=True),
    T.RandomAffine(180, (0.2, 0.2), (0.5, 1), 20, "bicubic"),
    T.RandomAffine(0, scale=(0.5, 0.9), interpolation="bilinear"),
    T.RandomPerspective(p=1),
    T.ElasticTransform(200),
    T.Pad(3),
    T.PadIfSmaller(300),
    T.RandomCrop(300, pad_if_needed=True),
]


@pytest.mark.parametrize("fill", [255, -100])
@pytest.mark.parametrize("transform", [*WARPS, T.CenterCrop(300)], ids=repr)
def test_the_mask_has_its_fill_just_where_the_photo_has(transform, fill):
    image, mask = load(
        np.full((251, 290, 3), 200, np.uint8),
        np.full((251, 290), 3, np.uint8),
        transform,
        mask_fill=fill,
    )
    assert np.unique(mask).tolist() == sorted([3, fill])
    assert np.array_equal(mask == fill, image[0] == 0)


@pytest.mark.parametrize("transform", WARPS, ids=repr)
def test_a_missing_fill_is_refused_at_once(transform):
    with pytest.raises(ValueError, match="mask_fill"):
        fl.Loader(fl.Files(["a"], masks=["b"]), transform=T.RandomApply([transform], 0.01))


def test_a_fill_is_needed_only_where_it_shows():
    for transform in (
        T.CenterCrop(5),
        T.RandomCrop(5),
        T.Pad(3, padding_mode="reflect"),
        T.RandomRotate90(),
    ):
        labels_of(IDS, transform)
    with pytest.raises(ValueError, match="mask_fill"):
        labels_of(IDS, T.CenterCrop(30))


def test_a_transforms_fill_reaches_the_mask_only_by_name():
    assert labels_of(IDS, T.Pad(1, 50), mask_fill=9)[0, 0] == 9
    image, mask = load(noise(20, 6), IDS, T.Pad(1, {tv_tensors.Mask: 77, "others": 50}))
    assert (image[0, 0, 0], mask[0, 0]) == (50, 77)


@pytest.mark.parametrize("size", [16, 23])
def test_a_square_stays_centred_in_both(size):
    square = np.pad(np.full((32, 32), 255, np.uint8), 16)
    image, mask = load(square, square, T.Resize(size))
    centres = [
        np.average(np.arange(size), weights=weights.sum(0)) for weights in (image[0].numpy(), mask)
    ]
    assert abs(centres[0] - centres[1]) <= 0.5


@given(st.tuples(*[st.integers(1, 150)] * 4))
def test_a_mask_resizes_as_pillows_nearest(sides):
    ids = noise(*sides[:2], 1)[..., 0]
    _, mask = load(ids, ids, T.Resize(sides[2:], "bicubic"))
    assert np.array_equal(mask, Image.fromarray(ids).resize(sides[:1:-1], Image.NEAREST))


@pytest.mark.parametrize(
    "transform",
    [
        T.RandomResizedCrop(40, interpolation="nearest"),
        T.RandomCrop(30, 8, padding_mode="symmetric"),
        T.RandomHorizontalFlip(),
        T.RandomVerticalFlip(),
        T.RandomRotate90(),
        T.RandomResize(20, 90, "nearest"),
        T.ScaleJitter((50, 50), interpolation="nearest"),
        T.RandomShortestSize([20, 70], interpolation="nearest"),
        T.RandomAffine(30, (0.2, 0.2), (0.5, 2), 10),
        T.RandomRotation(90, expand=True),
        T.RandomPerspective(interpolation="nearest"),
        T.ElasticTransform(interpolation="nearest"),
    ],
    ids=repr,
)
def test_photo_and_mask_take_the_same_draw(transform):
    ids = noise(60, 45, 1)[..., 0]
    for _ in range(8):
        image, mask = transform(ids, fl.Mask(ids, fill=0))
        assert torch.equal(image[0].long(), mask)


def test_colour_and_values_leave_the_mask_alone():
    steps = [
        T.ColorJitter(0.9, 0.9, 0.9, 0.5),
        T.GaussianBlur(5),
        T.GaussianNoise(),
        T.RandomInvert(1),
        T.RandomAdjustSharpness(0, 1),
        T.Normalize(MEAN, STD),
        T.ToDtype("float16"),
    ]
    assert np.array_equal(labels_of(IDS, T.Compose(steps)), IDS)
    assert np.array_equal(T.Compose(steps)(noise(20, 6), tv_tensors.Mask(IDS))[1], IDS)


def test_dct_scaling_keeps_the_mask_exact():
    ids = noise(1301, 1203, 1)[..., 0]
    _, mask = load(encode(photo(1301, 1203)), ids, T.Resize((100, 100)))
    assert np.array_equal(mask, Image.fromarray(ids).resize((100, 100), Image.NEAREST))


def test_a_batch_is_images_masks_labels_and_paths(photos):
    source = fl.Files(
        photos, range(24), [noise(*pillow(path).size, 1) for path in photos], with_paths=True
    )
    images, masks, labels, paths = next(
        iter(fl.Loader(source.subset([3, 4]), 2, transform=T.Resize((8, 9)), channels_last=True))
    )
    assert (images.shape, masks.shape, masks.is_contiguous()) == ((2, 3, 8, 9), (2, 8, 9), True)
    assert (labels.tolist(), paths) == ([3, 4], photos[3:5])


def test_a_size_mismatch_or_a_missing_mask_names_both_files(photos, tmp_path):
    Image.new("L", (83, 118)).save(tmp_path / "other.png")
    with pytest.raises(ValueError, match=r"00\.jpg and .*other\.png.*80x120 and 83x118"):
        load(photos[0], tmp_path / "other.png")
    with pytest.raises(FileNotFoundError, match=r"00\.jpg.*gone\.png"):
        load(photos[0], tmp_path / "gone.png")


def stored_and_upright(orientation, size):
    stored = Image.fromarray(noise(*size, 1)[..., 0])
    file = encode(stored, "PNG", exif=exif(orientation))
    return file, stored, pillow(file).getchannel(0)


@pytest.mark.parametrize("orientation", [5, 6, 7, 8])
def test_sizes_settle_which_frame_a_mask_is_in(orientation):
    file, stored, upright = stored_and_upright(orientation, (30, 20))
    for given_mask in (stored, upright):
        image, mask = load(file, given_mask)
        assert np.array_equal(image[0], mask)
        assert np.array_equal(mask, upright)


@pytest.mark.parametrize(("orientation", "size"), [(3, (30, 20)), (2, (30, 20)), (6, (20, 20))])
def test_where_they_do_not_the_user_must_say(orientation, size):
    file, stored, upright = stored_and_upright(orientation, size)
    with pytest.raises(ValueError, match=f"tag {orientation}.*orientation="):
        load(file, stored)
    for given_mask, setting in [(stored, "stored"), (upright, "upright"), (file, "auto")]:
        image, mask = load(file, given_mask, orientation=setting)
        assert np.array_equal(image[0], mask)


@pytest.mark.parametrize("name", ["pairs", "pairs-odd", "camvid", "davis", "voc"])
def test_real_data_sets_load_as_they_are(data, name):
    patterns = ("{id}.jpg", "{id}.png") if name.startswith("pairs") else ()
    source = fl.SegmentationFolder(data / name, *patterns)
    loader = fl.Loader(source, transform=T.Resize((99, 130)), exact_decode=True)
    assert 2 * len(source) == sum(path.is_file() for path in (data / name).rglob("*"))
    for (images, masks), image, mask in zip(loader, source.images, source.masks, strict=True):
        resized = v2.Resize((99, 130))(pillow(data / name / image))
        assert difference(images[0], resized).max() <= SIMD_LEVEL
        theirs = np.atleast_3d(Image.open(data / name / mask).resize((130, 99), Image.NEAREST))
        assert np.array_equal(masks[0], theirs[..., 0])


def square():
    mask = np.zeros((40, 60), np.uint8)
    mask[11:30, 13:41] = 1
    return mask


@pytest.mark.parametrize("mode", ["L", "RGB"])
@pytest.mark.parametrize(
    ("options", "name"),
    [
        ({"format": "AVIF"}, "AVIF"),
        ({}, "JPEG"),
        ({"format": "WEBP"}, "WebP"),
        ({"format": "TIFF", "compression": "jpeg"}, "JPEG"),
    ],
)
def test_a_lossy_mask_needs_a_threshold(mode, options, name):
    file = encode(Image.fromarray(square() * 255).convert(mode), **options)
    for remap in (None, {255: 1}):
        with pytest.raises(ValueError, match=f"{name}.*threshold="):
            loaded(fl.Mask(file, remap=remap))
    assert not fl.check(fl.Files([noise(60, 40)], masks=[file])).ok
    assert np.array_equal(loaded(fl.Mask(file, threshold=127)), square())
    source = fl.Files([noise(60, 40)], masks=[file], mask_threshold=127, remap={1: 7})
    assert np.array_equal(first(source)[1][0], square() * 7)


def test_so_does_one_that_pillow_has_opened():
    image = Image.open(io.BytesIO(encode(Image.fromarray(square() * 255))))
    with pytest.raises(ValueError, match=r"JPEG.*threshold="):
        loaded(fl.Mask(image))
    assert np.array_equal(loaded(fl.Mask(image, threshold=127)), square())


def test_a_threshold_goes_by_the_brightest_colour():
    for source in (
        encode(Image.fromarray(square() > 0), "PNG"),
        square()[..., None] * np.uint8([0, 0, 200]),
        square() * np.float32(0.5) + 127,
    ):
        assert np.array_equal(loaded(fl.Mask(source, threshold=127)), square())


@pytest.mark.parametrize("labels", [5, 1000])
@pytest.mark.parametrize("bands", [2, 3, 6])
def test_a_mask_keeps_its_bands(bands, labels):
    array = np.random.default_rng(0).integers(0, labels, (bands, 40, 60)).astype(np.uint16) * 7
    file = tiff(array, photometric="minisblack", planarconfig="separate")
    wanted = np.pad(np.where(array == 7, 1, array), [(0, 0), (2, 2), (2, 2)], constant_values=9)
    for steps in ([T.Pad(2)], [T.Lambda(lambda image: image), T.Pad(2)]):
        sample = fl.Image(noise(60, 40)), fl.Mask(file, fill=9, remap={7: 1})
        assert np.array_equal(first([sample] * 2, 2, transform=T.Compose(steps))[1][1], wanted)


def test_a_16_bit_colour_tiff_of_equal_channels_keeps_its_labels():
    file = tiff(np.dstack([square().astype(np.uint16) * 7] * 3), photometric="rgb")
    assert np.array_equal(loaded(fl.Mask(file)), square() * 7)
