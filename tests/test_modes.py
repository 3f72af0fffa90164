"""What a file becomes under each mode, and which files are refused without one."""

import io
import sys

import imagecodecs
import numpy as np
import pytest
import torch
import torchvision
from PIL import Image
from support import (
    chunk,
    crop_to,
    encode,
    first,
    loaded,
    noise,
    photo,
    planes,
    png,
    run_python,
    tiff,
)

import fastload as fl
from fastload import transforms as T

RAMP = np.linspace(0, 1, 64 * 64).reshape(64, 64)
DEEP = np.random.default_rng(0).integers(0, 65536, (30, 70, 4)).astype(np.uint16)
CORNER = crop_to((64, 64), 0, 0, 4, 4)


def grey_png(values):
    return encode(Image.fromarray(values.astype(np.uint16)), "PNG")


def netpbm(values, white, is_plain=False):
    kind = {(2, False): 5, (3, False): 6, (2, True): 2, (3, True): 3}[values.ndim, is_plain]
    data = values.astype(">u2" if white > 255 else "u1").tobytes()
    text = " ".join(map(str, values.ravel())).encode()
    return b"P%d %d %d %d\n" % (kind, *values.shape[1::-1], white) + (text if is_plain else data)


def drawing(ink=(0, 0, 0)):
    pixels = np.full((64, 64, 4), (*ink, 0), np.uint8)
    pixels[20:40, 20:40, 3] = 255
    return Image.fromarray(pixels)


DEEP_FILES = {
    **{
        f"PNG of {bands}{', interlaced' * interlaced}": (
            png(DEEP[..., :bands], kind, 16, interlaced),
            DEEP[..., :bands],
        )
        for bands, kind in ((1, 0), (2, 4), (3, 2), (4, 6))
        for interlaced in (False, True)
    },
    **{
        f"filtered PNG of {bands}": (
            imagecodecs.png_encode(DEEP[..., :bands].copy()),
            DEEP[..., :bands],
        )
        for bands in (2, 3, 4)
    },
    "TIFF": (tiff(DEEP[..., :3]), DEEP[..., :3]),
    "PGM": (netpbm(DEEP[..., 0] >> 4, 4095), DEEP[..., :1] >> 4),
    "PPM": (netpbm(DEEP[..., :3], 65535), DEEP[..., :3]),
    "plain PPM": (netpbm(DEEP[..., :3] >> 6, 1023, True), DEEP[..., :3] >> 6),
    "PGM of labels": (netpbm(DEEP[..., 0] % 21, 20), (DEEP[..., :1] % 21).astype(np.uint8)),
    **{
        f"JPEG 2000 of {bands}": (
            imagecodecs.jpeg2k_encode(DEEP[..., :bands] >> 4, level=0, bitspersample=12),
            DEEP[..., :bands] >> 4,
        )
        for bands in (1, 3)
    },
}


@pytest.mark.parametrize("name", DEEP_FILES)
def test_unchanged_and_maps_keep_every_bit(each_build, name):
    file, array = DEEP_FILES[name]
    move = T.Compose([crop_to((70, 30), 3, 2, 69, 20), T.RandomHorizontalFlip(1)])
    wanted = planes(array[2:20, 68:2:-1])
    result = loaded(fl.Image(file, mode="unchanged"), move)
    assert result.dtype == wanted.dtype
    assert np.array_equal(result, wanted)
    assert np.array_equal(loaded(fl.Map(file), move), wanted.squeeze())


@pytest.mark.parametrize("name", ["PGM", "plain PPM", "JPEG 2000 of 1", "JPEG 2000 of 3"])
def test_a_file_is_scaled_by_the_white_that_it_declares(name):
    file, array = DEEP_FILES[name]
    wanted = np.rint(planes(array) / (1023 if "PPM" in name else 4095) * 255)
    assert (loaded(file) == wanted).all()


def test_a_format_of_which_pillow_drops_bits_is_refused_as_a_map():
    file = bytes(imagecodecs.avif_encode(DEEP[..., :3] >> 6, bitspersample=10))
    assert loaded(file).dtype == np.uint8
    with pytest.raises(fl.DecodeError, match="8 of this AVIF file's 10 bits"):
        loaded(fl.Map(file))


@pytest.mark.parametrize("cache", [None, "10MB"])
@pytest.mark.parametrize("channels_last", [False, True])
@pytest.mark.parametrize("dtype", ["uint16", "int16", "uint32", "float16", "float32"])
def test_bands_go_through_geometry_normalize_and_the_cache(dtype, channels_last, cache):
    array = np.random.default_rng(0).integers(0, 2000, (13, 40, 50)).astype(dtype)
    mean, std = np.arange(13) + 900.0, np.arange(13) + 500.0
    source = fl.Files([tiff(array, planarconfig="separate", photometric=1)] * 4, mode="unchanged")
    steps = [
        T.CenterCrop(30),
        T.RandomVerticalFlip(1),
        T.ToDtype("float32"),
        T.Normalize(mean, std),
    ]
    loader = fl.Loader(
        source, 2, transform=T.Compose(steps), cache=cache, channels_last=channels_last
    )
    wanted = (array[:, 34:4:-1, 10:40] - mean[:, None, None]) / std[:, None, None]
    for (images,) in [*loader, *loader]:
        assert images.dtype == torch.float32
        assert np.allclose(images, wanted, atol=1e-5)


def test_normalize_scales_integers_and_takes_floats_as_they_are(each_build):
    field = fl.Image(grey_png(RAMP * 65535), mode="unchanged")
    assert np.allclose(loaded(field, T.Normalize(0.5, 0.5))[0], 2 * RAMP - 1, atol=1e-4)
    with pytest.raises(ValueError, match=r"0\.\.65535 scale.*ToDtype"):
        loaded(field, T.Normalize(1000, 500))
    signed = fl.Image(tiff((RAMP * 2000 - 1000).astype(np.int16)), mode="unchanged")
    assert loaded(signed, T.Normalize(0, 0.5)).min() == pytest.approx(-2000 / 32767)
    assert loaded(signed, T.ToDtype("float32")).min() == -1000


@pytest.mark.parametrize("format", ["PNG", "TIFF", "WEBP", "GIF", "BMP", "TGA", "JPEG"])
@pytest.mark.parametrize("stored", ["1", "L", "LA", "P", "RGB", "RGBA", "CMYK"])
def test_a_mode_converts_as_pillow_does(format, stored):
    image = Image.fromarray(noise(37, 21, 4 if "A" in stored else 3)).convert(stored)
    try:
        file = encode(image, format, **{"transparency": 3} if stored == "P" else {})
    except (OSError, ValueError):
        assert format not in ("TIFF", "WEBP")  # which can hold them all
        return
    for mode in ("L", "RGB", "RGBA"):
        wanted = planes(Image.open(io.BytesIO(file)).convert("RGBA").convert(mode))
        assert np.array_equal(loaded(fl.Image(file, mode=mode)), wanted)
        assert np.array_equal(loaded(fl.Image(Image.open(io.BytesIO(file)), mode=mode)), wanted)


@pytest.mark.parametrize(
    ("stored", "format"),
    [
        ("L", "JPEG"),
        ("CMYK", "JPEG"),
        ("LA", "PNG"),
        ("RGBA", "WEBP"),
        ("CMYK", "TIFF"),
        ("L", "BMP"),
    ],
)
def test_unchanged_keeps_the_channels_of_8_bit_files(stored, format):
    file = encode(Image.fromarray(noise(37, 21, 4)).convert(stored), format)
    assert np.array_equal(
        loaded(fl.Image(file, mode="unchanged")), planes(Image.open(io.BytesIO(file)))
    )


def test_unchanged_gives_a_palettes_colours():
    image = photo(30, 20).convert("P")
    for format in ("PNG", "GIF", "TIFF"):
        result = loaded(fl.Image(encode(image, format), mode="unchanged"))
        assert np.array_equal(result, planes(image.convert("RGB")))


DESTROYED = {
    "12 bits in 16": (grey_png(RAMP * 4095), "narrow range 0..4095"),
    "8 bits in 16": (grey_png(RAMP * 255), "narrow range 0..255"),
    "thermal": (grey_png(RAMP * 1000 + 51200), "narrow range"),
    "one hot pixel": (grey_png(np.where(RAMP < 1, RAMP * 4095, 65535)), "narrow range"),
    "interlaced": (png((RAMP[..., None] * 4095).astype(int), 0, 16, True), "narrow range"),
    "narrow colour": (tiff(np.dstack([RAMP * 4000] * 3).astype(np.uint16)), "narrow range"),
    "narrow PGM": (netpbm((RAMP * 1023).astype(int), 65535), "narrow range"),
    "uint32": (tiff((RAMP * 70000).astype(np.uint32)), "narrow range"),
    "signed": (tiff((RAMP * 2000 - 1000).astype(np.int16)), "signed"),
    "float": (tiff(RAMP.astype(np.float32)), "float"),
    "PFM": (encode(Image.fromarray(RAMP.astype(np.float32)), "PPM"), "float"),
    "infrared": (tiff(noise(64, 64, 4), photometric="rgb", extrasamples=[0]), "4 bands"),
    "grey bands": (tiff(noise(64, 64), photometric=1, planarconfig="contig"), "3 bands"),
    **{
        f"drawing in {format}": (
            encode(drawing((9, 80, 200)), format, exact=True),
            "alpha.*background=",
        )
        for format in ("PNG", "TIFF", "WEBP", "TGA")
    },
    "grey drawing": (encode(drawing().convert("LA"), "PNG"), "alpha.*background="),
    "palette drawing": (
        png(
            RAMP[..., None].round().astype(int),
            3,
            8,
            before=chunk(b"PLTE", bytes(6)) + chunk(b"tRNS", b"\0"),
        ),
        "alpha.*background=",
    ),
}


@pytest.mark.parametrize("name", DESTROYED)
def test_a_picture_that_rgb_would_destroy_is_refused_whatever_the_crop(tmp_path, name):
    file, cause = DESTROYED[name]
    (path := tmp_path / "scan.img").write_bytes(file)
    for options in ({}, {"transform": CORNER}, {"transform": CORNER, "cache": "1MB"}):
        with pytest.raises(ValueError, match=rf"scan\.img.*{cause}.*mode="):
            first(fl.Files([path]), **options)
    assert not fl.check(fl.Files([path])).ok
    assert first(fl.Files([path], mode="RGB"))[0].shape == (1, 3, 64, 64)
    assert fl.check(fl.Files([path], mode="unchanged")).ok


@pytest.mark.parametrize("interlaced", [False, True])
def test_a_flat_crop_of_an_ordinary_photo_loads(interlaced):
    deep = (RAMP[..., None] * 65535).astype(int)
    deep[:8] = np.arange(512).reshape(8, 64, 1)
    result = loaded(png(deep, 0, 16, interlaced), crop_to((64, 64), 1, 1, 64, 8))
    assert (result == np.rint(deep[1:8, 1:, 0] / 257)).all()
    cutout = np.array(drawing())
    cutout[20:40, 20:40, :3] = noise(20, 20)
    assert not loaded(png(cutout, 6, 8, interlaced), CORNER).any()


@pytest.mark.parametrize(
    "values", [RAMP * 0, RAMP.round() * 65535, RAMP * 20, RAMP * 255 + 900, RAMP * 8191]
)
def test_deep_files_with_little_to_lose_load(values):
    assert (loaded(grey_png(values)) == np.rint(values.astype(int) / 257)).all()


@pytest.mark.parametrize("background", ["white", 100, (10, 200, 30)])
@pytest.mark.parametrize("stored", ["RGBA", "LA"])
def test_a_background_shows_through(background, stored):
    image = Image.fromarray(noise(37, 21, 4)).convert(stored)
    ground = Image.new("RGBA", image.size, (100,) * 3 if background == 100 else background)
    wanted = Image.alpha_composite(ground, image.convert("RGBA"))
    for source in (encode(image, "PNG"), image, np.asarray(image)):
        for mode in (None, "L"):
            result = loaded(fl.Image(source, mode, background))
            assert np.array_equal(result, planes(wanted.convert(mode or "RGB")))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"mode": "rgb"}, "mode must be"),
        ({"mode": "RGBA", "background": 0}, "alpha"),
        ({"background": (1, 2)}, "background must be"),
        ({"background": 256}, "uint8"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        fl.Image("a.png", **options)


def test_torchvisions_folder_gives_what_its_own_loader_does(tmp_path):
    (tmp_path / "a").mkdir()
    for name, suffix in (("12 bits in 16", "png"), ("float", "tif"), ("grey drawing", "png")):
        (tmp_path / f"a/{name}.{suffix}").write_bytes(DESTROYED[name][0])
    folder = torchvision.datasets.ImageFolder(tmp_path, torchvision.transforms.PILToTensor())
    assert torch.equal(first(folder, 3)[0], torch.stack([image for image, _ in folder]))
    assert sorted(fl.check(folder).deep.values()) == ["16-bit", "32-bit"]


@pytest.mark.parametrize(
    "steps", [[], [T.Normalize(0.01, 0.1)], [T.ToDtype("float32"), T.Normalize(900, 50)]]
)
def test_a_preview_shows_a_narrow_range(steps):
    source = fl.Files([DESTROYED["thermal"][0]], mode="unchanged")
    tile = np.asarray(fl.Loader(source, transform=T.Compose(steps)).preview(1))[4:-4, 4:-4, 0]
    assert np.abs(tile - RAMP * 255).max() <= 1


def test_a_format_that_cannot_be_read_is_named_until_its_plugin_is_registered(tmp_path):
    script = """
        import numpy, pillow_heif
        pillow_heif.from_bytes("RGB", (64, 64), bytes(64 * 64 * 3)).save(sys.argv[1])
        try:
            T.Compose([])(sys.argv[1], output="numpy")
        except fl.DecodeError as error:
            print(error)
        pillow_heif.register_heif_opener()
        print(T.Compose([])(sys.argv[1], output="numpy").shape)
    """
    error, shape = run_python(script, tmp_path / "a.heic").splitlines()
    assert "HEIC" in error
    assert "pillow-heif" in error
    assert shape == "(3, 64, 64)"
    with pytest.raises(fl.DecodeError, match=r"EXR.*OpenEXR"):
        loaded(b"v/1\x01\x02\0\0\0channels\0")


def test_deep_jpeg_2000_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "imagecodecs", None)
    with pytest.raises(fl.DecodeError, match=r"needs imagecodecs.*\[tiff\]"):
        loaded(DEEP_FILES["JPEG 2000 of 3"][0])
