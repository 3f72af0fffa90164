"""TIFFs keep every bit, band and page, and only the crop's strips and tiles are read."""

import io
import struct
import sys
import tarfile

import cv2
import numpy as np
import psutil
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from support import crop_to, encode, first, loaded, photo, pillow, same, tiff

import fastload as fl
from fastload import transforms as T

DTYPES = "uint8 int8 uint16 int16 uint32 int32 int64 float16 float32 float64".split()


def values(shape, dtype="uint16", seed=0):
    rng, dtype = np.random.default_rng(seed), np.dtype(dtype)
    if dtype.kind == "f":
        return (rng.normal(size=shape) * 100).astype(dtype)
    return rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)


def saved(planes, layout="contig", **options):
    """From (channels, height, width)."""
    if len(planes) == 1 or layout == "pages":
        return tiff(planes, photometric="minisblack", metadata=None, **options)
    array = planes.transpose(1, 2, 0) if layout == "contig" else planes
    return tiff(array, photometric="minisblack", planarconfig=layout, **options)


def unchanged(file, transform=None):
    return loaded(fl.Image(file, mode="unchanged"), transform)


def assert_crops_are(file, planes, count=4):
    result, rng, size = unchanged(file), np.random.default_rng(0), planes.shape[:0:-1]
    assert result.dtype == planes.dtype
    assert np.array_equal(result, planes)
    for _ in range(count):
        (left, right), (top, bottom) = (
            sorted(rng.choice(side + 1, 2, replace=False).tolist()) for side in size
        )
        result = unchanged(file, crop_to(size, left, top, right, bottom))
        assert np.array_equal(result, planes[:, top:bottom, left:right])


@pytest.mark.parametrize("compression", [None, "lzw", "zlib", "packbits"])
@given(data=st.data())
def test_the_usual_tiffs_are_read_natively(natively, compression, data):
    def pick(*choices):
        return data.draw(st.sampled_from(choices))

    dtype, flatness = pick(*DTYPES), pick(1, 1, 7, 200)
    planes = values((pick(1, 2, 3, 5, 8, 13, 20), pick(1, 17, 50), pick(1, 33, 70)), dtype)
    planes = planes[..., np.arange(planes.shape[2]) // flatness]
    file = saved(
        planes,
        pick("contig", "separate", "pages"),
        compression=compression,
        predictor=compression in ("lzw", "zlib") and dtype != "int64" and pick(False, True),
        byteorder=pick("<", ">"),
        bigtiff=pick(False, True),
        **pick({}, {"rowsperstrip": 1}, {"rowsperstrip": 7}, {"tile": (16, 32)}),
    )
    assert_crops_are(file, planes)


@pytest.mark.parametrize("bands", [2, 3, 7, 8, 9, 13, 17])
def test_every_build_splits_bands_alike(natively, each_build, bands):
    planes = values((bands, 9, 75))
    assert_crops_are(saved(planes), planes, 30)
    flipped = unchanged(saved(planes, byteorder=">"), T.RandomHorizontalFlip(1))
    assert np.array_equal(flipped, planes[..., ::-1])


@pytest.mark.parametrize("levels", [1, 2, 30, 256])
def test_lzw_as_libtiff_writes_it(natively, levels):
    """Few levels make long strings, and many fill the table."""
    planes = (values((3, 300, 400)) % levels).astype(np.uint8)
    image = Image.fromarray(planes.transpose(1, 2, 0))
    assert_crops_are(encode(image, "TIFF", compression="tiff_lzw", strip_size=1 << 20), planes)
    deep = planes.astype(np.uint16) * 257
    assert_crops_are(cv2.imencode(".tif", deep[::-1].transpose(1, 2, 0))[1].tobytes(), deep)


@pytest.mark.parametrize("layout", ["contig", "separate", "pages"])
@pytest.mark.parametrize("segments", [{"rowsperstrip": 7}, {"tile": (16, 32)}])
@pytest.mark.parametrize(
    "options", [{"compression": "zstd"}, {"compression": "lzma", "predictor": True}]
)
def test_other_compressions_go_to_tifffile(layout, segments, options):
    planes = values((5, 50, 70))
    assert_crops_are(saved(planes, layout, **segments, **options), planes)


def test_without_tifffile_the_extra_is_named_where_pillow_would_lose_something(monkeypatch):
    grey, bands = (saved(values((count, 9, 9)), compression="lzma") for count in (1, 5))
    colour = tiff(values((9, 9, 3)), compression="lzma")
    monkeypatch.setitem(sys.modules, "tifffile", None)
    assert np.array_equal(unchanged(grey), values((1, 9, 9)))
    for file in (bands, colour):
        with pytest.raises(fl.DecodeError, match=r"needs tifffile.*\[tiff\]"):
            unchanged(file)


def packed_12_bit(levels):
    bits = np.unpackbits(levels.astype(">u2").view(np.uint8)).reshape(-1, 16)[:, 4:]
    data, (height, width) = np.packbits(bits).tobytes(), levels.shape
    tags = {256: width, 257: height, 258: 12, 259: 1, 262: 1, 273: 8, 278: height, 279: len(data)}
    entries = b"".join(struct.pack("<HHII", tag, 4, 1, value) for tag, value in tags.items())
    directory = struct.pack("<H", len(tags)) + entries + bytes(4)
    return b"II*\0" + struct.pack("<I", 8 + len(data)) + data + directory


@pytest.mark.parametrize("has_extra", [True, False])
def test_12_bit_white_is_255(monkeypatch, has_extra):
    levels = np.arange(4096, dtype=np.uint16).reshape(64, 64)
    if not has_extra:
        monkeypatch.setitem(sys.modules, "tifffile", None)
    assert np.array_equal(unchanged(packed_12_bit(levels))[0], levels)
    assert np.array_equal(loaded(packed_12_bit(levels))[2], np.rint(levels / 4095 * 255))


def test_deep_grey_whose_zero_is_white_is_inverted_only_as_a_photo():
    levels = values((20, 30))
    file = tiff(levels, photometric="miniswhite")
    assert np.array_equal(unchanged(file)[0], levels)
    assert np.array_equal(loaded(file)[0], 255 - np.rint(levels / 257))


@pytest.mark.parametrize("options", [{}, {"compression": "zlib"}, {"compression": "zstd"}])
@pytest.mark.parametrize("bands", [2, 13])
def test_an_array_that_tifffile_saved_with_its_bands_last(options, bands):
    array = values((40, 50, bands))
    assert_crops_are(tiff(array, **options), array.transpose(2, 0, 1))
    with pytest.raises(ValueError, match=f"{bands} bands.*mode="):
        loaded(tiff(array, **options))


@pytest.mark.parametrize("compression", ["zlib", "zstd"])
def test_only_the_crops_tiles_are_decoded(compression):
    planes = values((5, 64, 64))
    file = bytearray(saved(planes, tile=(32, 32), compression=compression))
    file[-100:] = bytes(100)
    file[tifffile.TiffFile(io.BytesIO(file)).pages[0].dataoffsets[-1]] ^= 0xFF
    assert np.array_equal(unchanged(file, crop_to((64, 64), 0, 0, 64, 32)), planes[:, :32])
    with pytest.raises(fl.DecodeError):
        unchanged(file)


@pytest.mark.parametrize("in_a_shard", [False, True])
@pytest.mark.parametrize(
    "options",
    [{}, {"byteorder": ">"}, *({"tile": (64, 64), "compression": one} for one in ("lzw", "zstd"))],
)
def test_of_a_large_file_only_the_crop_is_read(tmp_path, options, in_a_shard):
    planes = values((13, 600, 700))
    (path := tmp_path / "a.tif").write_bytes(saved(planes, **options))
    source = fl.Files([path], mode="unchanged")
    if in_a_shard:
        with tarfile.open(tmp_path / "a.tar", "w") as shard:
            shard.add(path, "a.tif")
        source = fl.Tars(tmp_path / "a.tar", mode="unchanged")
    process, crop = psutil.Process(), crop_to((700, 600), 300, 200, 360, 250)
    assert np.array_equal(first(source, output="numpy")[0][0], planes)
    descriptors, before = process.num_fds(), getattr(process, "io_counters", lambda: None)()
    (images,) = first(source, transform=crop, output="numpy")
    assert np.array_equal(images[0], planes[:, 200:250, 300:360])
    assert process.num_fds() == descriptors
    if before:
        assert process.io_counters().read_chars - before.read_chars < planes.nbytes / 10


def test_a_large_file_that_pillow_has_to_interpret(tmp_path):
    photo(700, 600).convert("CMYK").save(path := tmp_path / "a.tif")
    assert same(T.Compose([])(path), pillow(path))


@pytest.mark.parametrize("options", [{}, {"compression": "lzw"}, {"compression": "zstd"}])
def test_truncation_is_found_whatever_the_crop(options):
    file = saved(values((5, 64, 64)), rowsperstrip=8, **options)
    with pytest.raises(fl.DecodeError, match="truncated"):
        unchanged(file[:-50], crop_to((64, 64), 0, 0, 8, 8))


@pytest.mark.parametrize("mode", ["L", "P", "1"])
def test_pages_are_channels_of_maps_and_masks(mode):
    pages = [Image.fromarray(values((20, 30), "uint8", seed)).convert(mode) for seed in range(3)]
    file = encode(pages[0], "TIFF", save_all=True, append_images=pages[1:])
    wanted = np.stack(pages).astype(np.uint8)
    assert np.array_equal(loaded(fl.Map(file)), wanted)
    assert np.array_equal(loaded(fl.Mask(file), T.RandomHorizontalFlip(1)), wanted[..., ::-1])
    assert np.array_equal(loaded(file), np.asarray(pages[0].convert("RGB")).transpose(2, 0, 1))


def test_overviews_are_not_pages_and_unequal_pages_are_refused():
    def pyramid(subfiletype):
        with tifffile.TiffWriter(buffer := io.BytesIO()) as writer:
            writer.write(values((20, 30)))
            writer.write(values((10, 15)), subfiletype=subfiletype)
        return buffer.getvalue()

    assert np.array_equal(loaded(fl.Map(pyramid(1))), values((20, 30)))
    with pytest.raises(ValueError, match="pages differ"):
        loaded(fl.Map(pyramid(0)))


def test_pages_that_go_round_in_a_circle_are_refused():
    file = packed_12_bit(np.zeros((2, 2)))
    with pytest.raises(fl.DecodeError, match="circle"):
        unchanged(file[:-4] + file[4:8])


def test_many_bands_count_against_the_limit_on_pixels():
    source = fl.Files([saved(values((40, 20, 20)), "separate")], mode="unchanged")
    with pytest.raises(fl.DecodeError, match=r"40 bands of 20x20.*pixels=1000"):
        first(source, limits=fl.Limits(pixels=1000))


def test_real_tiffs_are_tifffiles(data):
    compared = 0
    for path in sorted(data.glob("formats/tiff/*/*.tif*")):
        page = tifffile.TiffFile(path).pages[0]
        if page.photometric in (1, 2) and page.dtype != np.uint64 and page.extrasamples != (1,):
            planes = page.asarray(squeeze=False)[:, 0].transpose(0, 3, 1, 2)
            assert_crops_are(path, planes.reshape(-1, *planes.shape[2:]), 2)
            compared += 1
    assert compared > 15


def test_one_row_of_bands_last_is_not_taken_for_colours():
    file = tiff(values((50, 13)), description='{"shape": [40, 50, 13]}', metadata=None)
    assert loaded(fl.Mask(file)).shape == (13, 1, 50)


@pytest.mark.parametrize("options", [{"imagej": True}, {}])
def test_a_stack_with_one_directory_keeps_its_pages(options):
    planes = values((13, 40, 50))
    file = tiff(planes, truncate=True, **options)
    assert_crops_are(file, planes)
    with pytest.raises(fl.ModeError, match=r"13 bands in as many pages.*mode="):
        loaded(file)
    assert fl.check(fl.Files([file], mode="RGB")).many_pages == {"sample 0": 13}


def test_pages_that_were_one_array_are_bands():
    with pytest.raises(fl.ModeError, match="12 bands"):
        loaded(tiff(values((12, 40, 50))))
    one_hot = values((3, 40, 50), "uint8") % 2
    file = tiff(one_hot, photometric="rgb", planarconfig="separate")
    assert np.array_equal(loaded(fl.Mask(file)), one_hot)


@pytest.mark.parametrize("shape", [(50, 60, 30), (30, 30, 40)])
def test_where_the_bands_may_be_first_or_last_the_file_must_say(shape):
    array = values(shape)
    with pytest.raises(ValueError, match="first or last"):
        unchanged(tiff(array))
    assert_crops_are(tiff(array, metadata={"axes": "CYX"}), array)
    assert_crops_are(tiff(values((64, 64, 32))), values((64, 64, 32)).transpose(2, 0, 1))


@pytest.mark.parametrize("dtype", [bool, "uint8", "uint16"])
def test_labels_are_not_inverted_where_zero_is_white(dtype):
    labels = (values((20, 30)) % 4).astype(dtype)
    assert np.array_equal(loaded(fl.Mask(tiff(labels, photometric="miniswhite"))), labels)
