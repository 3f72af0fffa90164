import io
import itertools
import struct
import zlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageFile, ImageOps, features
from support import (
    chunk,
    crop_to,
    difference,
    encode,
    exif,
    noise,
    photo,
    pillow,
    planes,
    png,
    png_that_claims,
    psnr,
    reference,
    same,
)
from torchvision.transforms import v2

import fastload as fl
from fastload import _core
from fastload import transforms as T
from fastload.libraries import _pillow

decode = T.Compose([])


def as_rgb(file):
    return decode(fl.Image(file, mode="RGB"))


@pytest.fixture(scope="module")
def large_photo():
    return photo(2203, 2101)


def assert_crops_equal_pillows(source, count=12):
    whole, rng = pillow(source), np.random.default_rng(0)
    assert same(decode(source), whole)
    for _ in range(count):
        (left, right), (top, bottom) = (
            sorted(rng.choice(side + 1, 2, replace=False).tolist()) for side in whole.size
        )
        box = left, top, right, bottom
        assert same(crop_to(whole.size, *box)(source), whole.crop(box)), box


@pytest.mark.parametrize("progressive", [False, True])
@pytest.mark.parametrize(
    ("mode", "subsampling"),
    [("RGB", 0), ("RGB", 1), ("RGB", 2), ("L", 0), ("CMYK", 0), ("CMYK", 2)],
)
def test_a_jpeg_crop_is_pillows(natively, mode, subsampling, progressive):
    image = Image.frombytes(mode, (83, 61), noise(83, 61, len(mode)).tobytes())
    assert_crops_equal_pillows(encode(image, subsampling=subsampling, progressive=progressive), 150)


def test_a_ycck_jpeg_is_pillows(natively):
    file = bytearray(encode(photo(64, 48).convert("CMYK")))
    as_cmyk = pillow(bytes(file))
    file[file.index(b"Adobe") + 11] = 2  # the marker's colour transform
    assert not same(decode(bytes(file)), as_cmyk)
    assert_crops_equal_pillows(bytes(file))


@pytest.mark.parametrize("mode", ["RGB", "RGBA"])
@pytest.mark.parametrize("options", [{"quality": 20}, {"quality": 95}, {"lossless": True}])
def test_a_webp_crop_is_pillows(natively, mode, options):
    image = Image.fromarray(noise(83, 61, len(mode)) // 2 + np.uint8(np.arange(83)[:, None]))
    assert_crops_equal_pillows(encode(image, "WEBP", exif=exif(6), **options), 150)


def test_an_animated_webp_gives_its_first_frame():
    file = encode(photo(50, 40), "WEBP", save_all=True, append_images=[photo(50, 40, 1)])
    assert_crops_equal_pillows(file)


def outcome(read, file):
    try:
        return planes(read(file)).tobytes()
    except (OSError, ValueError):
        return None


@pytest.mark.parametrize("options", [{"quality": 50}, {"lossless": True}])
def test_with_any_byte_damaged_a_webp_is_pillows_or_both_refuse_it(options):
    image = Image.fromarray(noise(5, 4, 4) & 0xE0).resize((24, 20))
    whole = encode(image, "WEBP", xmp=b"words " * 50, **options)
    for at, bit in itertools.product(range(len(whole) - 280), (1, 2, 16, 64)):
        file = whole[:at] + bytes([whole[at] ^ bit]) + whole[at + 1 :]
        assert outcome(as_rgb, file) == outcome(pillow, file), (at, bit)


def test_a_webp_whose_rows_run_out_is_refused_whatever_the_crop():
    file = bytearray(encode(photo(200, 200), "WEBP", quality=95))
    del file[len(file) // 10 * 8 :]
    struct.pack_into("<I8sI", file, 4, len(file) - 8, b"WEBPVP8 ", len(file) - 20)
    with pytest.raises(fl.DecodeError):
        crop_to((200, 200), 0, 0, 8, 8)(bytes(file))


@pytest.mark.parametrize("interlaced", [False, True])
@pytest.mark.parametrize(
    ("colour_type", "depth"),
    [*itertools.product([0, 3], [1, 2, 4, 8]), *itertools.product([2, 4, 6], [8, 16])],
)
def test_every_kind_of_png_is_pillows(natively, colour_type, depth, interlaced):
    channels = {0: 1, 2: 3, 3: 1, 4: 2, 6: 4}[colour_type]
    values = np.random.default_rng(0).integers(0, 2**depth, (19, 70, channels))
    palette = chunk(b"PLTE", noise(2**depth, 1).tobytes()) if colour_type == 3 else b""
    gamma = chunk(b"gAMA", struct.pack(">I", 100000))
    assert_crops_equal_pillows(png(values, colour_type, depth, interlaced, gamma + palette))


@pytest.mark.parametrize("colour_type", [0, 2, 4, 6])
@pytest.mark.parametrize("density", [0.02, 1])
def test_every_png_filter_is_undone(natively, each_build, colour_type, density):
    rng, channels = np.random.default_rng(0), {0: 1, 2: 3, 4: 2, 6: 4}[colour_type]
    shape = 200, 83 * channels
    residuals = rng.integers(0, 256, shape) * (rng.random(shape) < density)
    rows = np.c_[rng.integers(0, 5, 200), residuals].astype(np.uint8)
    stream = zlib.compress(rows.tobytes())
    start = png(np.zeros((200, 83, channels), int), colour_type, 8)[:33]
    assert_crops_equal_pillows(
        start + chunk(b"IDAT", stream[:99]) + chunk(b"IDAT", stream[99:]) + chunk(b"IEND", b"")
    )


@pytest.mark.parametrize("format", ["PNG", "TIFF", "PPM"])
def test_16_bit_grey_is_scaled_not_clipped(format):
    values = np.linspace(0, 65535, 40 * 30).astype(np.uint16).reshape(30, 40)
    image = Image.fromarray(values)
    ours = decode(encode(image, format)).numpy()
    assert ours.shape == (3, 30, 40)
    assert np.abs(ours - values / 257).max() <= 0.51


@pytest.mark.parametrize("format", ["GIF", "PNG", "BMP", "WEBP", "TIFF"])
def test_the_first_bytes_pick_the_decoder(tmp_path, format):
    path = tmp_path / "misnamed.jpg"
    path.write_bytes(encode(photo(50, 40), format))
    ((images,),) = fl.Loader(fl.Files([path]))
    assert same(images[0], pillow(path))


@pytest.mark.parametrize("mode", ["RGB", "RGBA", "L", "P", "1"])
@pytest.mark.parametrize("format", ["BMP", "TIFF", "TGA"])
def test_uncompressed_files_are_pillows(each_build, mode, format):
    image = Image.fromarray(noise(131, 9, 4 if mode == "RGBA" else 3)).convert(mode)
    assert_crops_equal_pillows(encode(image, format))
    if mode in ("RGB", "L"):
        assert_crops_equal_pillows(encode(image, "PPM"))


@pytest.mark.parametrize("mode", ["RGB", "L"])
@pytest.mark.parametrize("format", ["BMP", "PPM", "TIFF"])
def test_uncompressed_pixels_are_read_where_they_lie(mode, format):
    file = encode(photo(131, 9).convert(mode), format)
    wanted = _pillow.Wanted("colours", False, False, None, 131 * 9)
    pixels = _pillow.decode(memoryview(file), wanted, bytearray).planes
    assert np.shares_memory(pixels, np.frombuffer(file, np.uint8))


@pytest.mark.skipif(not features.check("webp"), reason="this Pillow has no WebP")
def test_the_core_finds_pillows_libwebp():
    assert _core.library_versions()["libwebp"] == features.version("webp")


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "TIFF"])
@pytest.mark.parametrize("orientation", range(10))
def test_photos_come_upright(format, orientation):
    assert_crops_equal_pillows(encode(photo(90, 37), format, exif=exif(orientation)))


def test_a_png_tag_after_the_pixels_counts():
    file = png(noise(9, 5), 2, 8, after=chunk(b"eXIf", exif(6).tobytes()[6:]))
    assert decode(file).shape == (3, 9, 5)


def test_stored_orientation_ignores_the_tag():
    file = encode(photo(90, 37), exif=exif(6))
    ((images,),) = fl.Loader(fl.Files([file], orientation="stored"))
    assert same(images[0], Image.open(io.BytesIO(file)))


@given(st.binary(max_size=60), st.sampled_from([b"", b"II*\0\x08\0\0\0", b"MM\0*\0\0\0\x08"]))
def test_damaged_exif_does_not_cost_the_photo(junk, start):
    assert decode(encode(photo(8, 8), exif=b"Exif\0\0" + start + junk)).shape == (3, 8, 8)


@pytest.mark.parametrize(
    "options",
    [
        {"format": "JPEG"},
        {"format": "JPEG", "progressive": True},
        {"format": "JPEG", "comment": b"a thumbnail's end marker: \xff\xd9"},
        {"format": "PNG"},
        {"format": "GIF"},
        {"format": "WEBP"},
        {"format": "BMP"},
        {"format": "PPM"},
    ],
)
def test_truncation_is_found_whatever_the_crop(tmp_path, options):
    whole, top = encode(photo(200, 200), **options), crop_to((200, 200), 0, 0, 200, 8)
    (tmp_path / "cut.jpg").write_bytes(whole[: len(whole) * 7 // 10])
    cause = "" if options["format"] == "WEBP" else "truncated"
    with pytest.raises(fl.DecodeError, match=rf"cut\.jpg.*{cause}"):
        top(tmp_path / "cut.jpg")
    assert same(top(whole + b"junk\xff" * 50), top(whole))


@pytest.mark.parametrize("progressive", [False, True])
def test_a_jpeg_that_goes_on_with_something_else_is_refused(each_build, progressive):
    whole = encode(photo(200, 200), progressive=progressive)
    for tail in (bytes(5000), whole, b"\xff\x33" + whole[2002:]):
        with pytest.raises(fl.DecodeError, match=r"truncated|stray marker"):
            crop_to((200, 200), 0, 0, 8, 8)(whole[:2000] + tail)


@pytest.mark.parametrize("format", ["BMP", "TIFF", "GIF"])
def test_pillows_switch_for_truncated_files_lets_none_through(monkeypatch, format):
    monkeypatch.setattr(ImageFile, "LOAD_TRUNCATED_IMAGES", True)
    whole = encode(photo(200, 200), format)
    assert same(decode(whole), pillow(whole))
    with pytest.raises(fl.DecodeError, match="truncated"):
        decode(whole[: len(whole) // 3])


def test_a_progressive_jpeg_without_its_last_scans_crops_as_it_decodes():
    whole = encode(photo(200, 120), progressive=True)
    file = b"\xff\xda".join(whole.split(b"\xff\xda")[:3]) + b"\xff\xd9"
    for left in range(30, 130, 7):
        assert same(
            crop_to((200, 120), left, 33, left + 35, 70)(file),
            decode(file)[:, 33:70, left : left + 35],
        )


@pytest.mark.parametrize("subsampling", [0, 1, 2])
@pytest.mark.parametrize("options", [{"quality": 10}, {"quality": 100, "restart_marker_blocks": 5}])
def test_a_large_progressive_jpeg_is_pillows(natively, each_build, subsampling, options):
    """Flat areas make long runs of empty blocks, and grain long runs of low bits."""
    image = ImageOps.expand(photo(301, 203), (0, 300, 200, 0))
    file = encode(image, progressive=True, subsampling=subsampling, **options)
    assert len(file) > 3500
    assert_crops_equal_pillows(file)


def test_a_png_that_understates_its_window_loads():
    file = png(np.tile(noise(200, 1), (9, 1, 1)), 2, 8)
    start = file.index(b"IDAT") + 4
    file = file[: start - 8] + chunk(b"IDAT", b"\x08\x1d" + file[start + 2 : -16]) + file[-12:]
    assert same(decode(file), pillow(file))


def test_a_warning_alone_is_tolerated(capfd):
    whole = encode(photo(60, 60))
    assert same(decode(whole.replace(b"\xff\xc0", b"stray\xff\xc0", 1)), pillow(whole))
    assert capfd.readouterr().err == ""


def test_a_png_with_damaged_pixels_is_refused():
    file = bytearray(encode(Image.fromarray(noise(40, 40)), "PNG", compress_level=0))
    file[-100] ^= 0xFF
    with pytest.raises(fl.DecodeError, match="IDAT"):
        crop_to((40, 40), 0, 0, 4, 4)(bytes(file))


def test_a_huge_size_is_refused_before_any_memory_is_taken():
    jpeg = bytearray(encode(photo(8, 8)))
    struct.pack_into(">HH", jpeg, jpeg.index(b"\xff\xc0") + 5, 60000, 60000)
    for file in (bytes(jpeg), png_that_claims(60000, 60000)):
        with pytest.raises(fl.DecodeError, match="60000x60000 is past the limit"):
            decode(file)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("size", [500, 200, 25])
def test_dct_scaling_holds_40_db(large_photo, orientation, size):
    file = encode(large_photo, quality=92, exif=exif(orientation))
    upright = pillow(file)
    box = 13, 21, upright.width - 35, upright.height - 3
    ours = T.Compose([crop_to(upright.size, *box), T.RandomHorizontalFlip(1), T.Resize(size)])
    theirs = v2.Compose([v2.RandomHorizontalFlip(1), v2.Resize(size)])(upright.crop(box))
    ((exact,),) = fl.Loader(fl.Files([file]), transform=ours, exact_decode=True)
    assert difference(exact[0], theirs).max() <= 1
    assert same(ours(upright), exact[0])
    assert not same(ours(file), exact[0])
    assert psnr(ours(file), theirs) >= 42


def test_dct_scaling_reads_nothing_outside_the_crop():
    pixels = np.full((2200, 2200), 255, np.uint8)
    pixels[29:2171, 29:2171] = 0
    file = encode(Image.fromarray(pixels), quality=100)
    assert T.Compose([crop_to((2200, 2200), 29, 29, 2171, 2171), T.Resize(128)])(file).max() <= 2


@pytest.mark.parametrize("orientation", [1, 3, 6])
def test_dct_scaling_keeps_a_thin_frame(large_photo, orientation):
    file = encode(ImageOps.expand(large_photo, 2, "white"), quality=95, exif=exif(orientation))
    assert psnr(T.Resize(128)(file), v2.Resize(128)(pillow(file))) >= 45


@pytest.mark.parametrize("interpolation", ["bilinear", "bicubic"])
def test_real_photos_hold_40_db(data, interpolation):
    paths = [
        *sorted(data.glob("photos/*/*"))[:: 1 + (interpolation == "bicubic") * 4],
        *data.glob("large/*"),
    ]
    assert len(paths) > 40
    for path in paths:
        upright = pillow(path)
        for size in (224, 64, 32):
            ours = T.Resize(size, interpolation)(path)
            assert psnr(ours, reference("Resize", size, interpolation)(upright)) >= 40, (path, size)


@pytest.mark.filterwarnings("ignore")
def test_real_files_of_every_format_are_pillows(data):
    compared = 0
    for path in sorted((data / "formats").rglob("*.*")):
        try:
            mode, _ = Image.open(path).mode, pillow(path)
        except Exception:
            continue
        # These are broken on purpose, drawn in alpha alone, or not cut to 8 bits as by Pillow.
        if path.name.startswith(("x", "tm3n3p02")) or mode.startswith(("I", "F")):
            continue
        try:
            assert_crops_equal_pillows(path, 4)
        except AssertionError as error:
            raise AssertionError(path) from error
        compared += 1
    assert compared > 400


ENDLESS = [{}, {"progressive": True}, {"restart_marker_blocks": 5}, {"optimize": True}]


@pytest.mark.parametrize("options", ENDLESS)
def test_a_jpeg_with_all_its_blocks_needs_no_end_marker(natively, options):
    whole, rng = encode(photo(200, 120), **options), np.random.default_rng(0)
    crop = crop_to((200, 120), 30, 50, 200, 120)
    for trailer in (
        b"",
        b"\xff",
        bytes(900),
        b"Image_UTC_Data",
        *(rng.bytes(9000) for _ in range(20)),
    ):
        file = whole[:-2] + trailer
        assert same(decode(file), pillow(whole))
        assert same(crop(file), crop(whole))


@pytest.mark.parametrize("options", ENDLESS)
def test_a_jpeg_that_lacks_a_block_is_refused_wherever_it_is_cut(options):
    whole = encode(photo(64, 48), **options)
    for end in range(whole.index(b"\xff\xda"), len(whole) - 3):
        with pytest.raises(fl.DecodeError):
            decode(whole[:end])


def test_zeros_at_the_end_are_data_only_if_the_blocks_need_just_those():
    flat = encode(Image.new("RGB", (128, 128), "white"), optimize=True)
    assert flat.endswith(b"\0\0\0\xff\xd9")
    assert same(decode(flat[:-2]), pillow(flat))
    whole = encode(photo(64, 48))
    for lost in range(3, 40):
        with pytest.raises(fl.DecodeError, match="truncated"):
            decode(whole[:-lost] + bytes(500))
