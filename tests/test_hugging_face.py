"""Columns of each kind, beside what `datasets` itself gives."""

import gzip
import pickle
import zipfile

import datasets
import numpy as np
import psutil
import pytest
from datasets import Array2D, Array3D, Dataset, Features, List, Value
from support import encode, exif, noise, photo, planes, same
from torch.utils.data import Subset

import fastload as fl

FILES = [encode(photo(24, 16, seed), kind) for seed, kind in enumerate(["JPEG", "PNG"] * 2)]


def column(values, feature=None):
    return Dataset.from_dict({"x": values}, Features(x=feature or datasets.Image()))


def rows(source, field=0, **options):
    return [batch[field][0] for batch in fl.Loader(source, 1, **options)]


def assert_as_datasets_gives(source, dataset):
    theirs = [np.array(row["x"]) for row in dataset.with_format(None)]
    for ours, expected in zip(rows(source), theirs, strict=True):
        assert same(ours, expected)


def zipped(path, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(path, "w", compression) as archive:
        for at, file in enumerate(FILES):
            with archive.open(f"v1.0/été {at}.jpg", "w", force_zip64=at == 1) as member:
                member.write(file)
    return [f"zip://v1.0/été {at}.jpg::{path}" for at in range(len(FILES))]


@pytest.mark.parametrize(
    "compression", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA]
)
def test_a_column_made_from_a_zip(tmp_path, compression):
    zipped(path := tmp_path / "all.zip", compression)
    dataset = datasets.load_dataset(
        "imagefolder", data_files=str(path), split="train", cache_dir=str(tmp_path / "cache")
    ).shuffle(0)
    source = fl.HuggingFace(dataset.with_transform(lambda batch: None))
    dataset = dataset.rename_column("image", "x")
    assert_as_datasets_gives(source, dataset)
    part = pickle.loads(pickle.dumps(source.subset([3, 0])))
    assert_as_datasets_gives(part, dataset.select([3, 0]))
    assert_as_datasets_gives(Subset(source, [2]), dataset.select([2]))


def test_zips_keep_no_descriptors(tmp_path):
    urls = [zipped(tmp_path / f"{at}.zip", at % 2 * zipfile.ZIP_DEFLATED)[0] for at in range(20)]
    source = fl.HuggingFace(column(urls))
    assert len(rows(source)) == 20
    assert not [file for file in psutil.Process().open_files() if str(tmp_path) in file.path]


def test_other_urls_are_read_by_datasets(tmp_path):
    inner = zipped(tmp_path / "inner.zip")[0].partition("::")[0]
    with zipfile.ZipFile(tmp_path / "outer.zip", "w") as archive:
        archive.write(tmp_path / "inner.zip", "inner.zip")
    (tmp_path / "a.jpg.gz").write_bytes(gzip.compress(FILES[2]))
    urls = [f"{inner}::zip://inner.zip::{tmp_path}/outer.zip", f"gzip://a.jpg::{tmp_path}/a.jpg.gz"]
    assert_as_datasets_gives(fl.HuggingFace(column(urls)), column(urls))


def test_a_bad_row_is_named_and_can_be_skipped(tmp_path):
    good, damaged, *_ = zipped(path := tmp_path / "all.zip", zipfile.ZIP_DEFLATED)
    data = bytearray(path.read_bytes())
    data[zipfile.ZipFile(path).infolist()[1].header_offset + 300] ^= 1
    path.write_bytes(data)
    for bad, cause in [
        (None, "'x' is null"),
        (damaged, r"été 1\.jpg"),
        (f"zip://none.jpg::{path}", r"none\.jpg.*no such file"),
        (f"zip://a.jpg::{tmp_path}/none.zip", r"none\.zip"),
    ]:
        source = fl.HuggingFace(column([good, bad, good]))
        for dataset, index in ((source, 1), (Subset(source, [0, 2, 1]), 2)):
            with pytest.raises(OSError, match=cause) as caught:
                rows(dataset)
            assert caught.value.index == index
            assert [len(batch[0]) for batch in fl.Loader(dataset, 3, on_error="skip")] == [2]


def test_a_column_that_is_not_decoded():
    source = fl.HuggingFace(column(FILES, datasets.Image(decode=False)))
    assert_as_datasets_gives(source, column(FILES))
    assert_as_datasets_gives(fl.HuggingFace(column(FILES, Value("binary")), "x"), column(FILES))


def test_a_columns_mode_reaches_its_field():
    features = Features(x=datasets.Image(mode="L"), y=datasets.Image(mode="1"))
    dataset = Dataset.from_dict({"x": FILES, "y": FILES}, features)
    for options, expected in (({}, ["L", "1"]), ({"mode": "unchanged"}, [None, "1"])):
        source = fl.HuggingFace(dataset, mask="y", mask_threshold=0, **options)
        assert [spec.pillow_converts_to for spec in source.fields] == expected
        assert (source.fields[0].mode, source.fields[1].threshold) == (options.get("mode"), 0)


def varied_files():
    image = photo(24, 16)
    pngs = [encode(image.convert(mode), "PNG") for mode in ("RGB", "L", "P", "RGBA", "I;16")]
    return [*pngs, encode(image), encode(image, exif=exif(6))]


@pytest.mark.parametrize("mode", ["L", "RGB", "RGBA", "CMYK", "YCbCr", "1", "F"])
def test_photos_in_a_columns_mode(mode):
    dataset = column(varied_files(), datasets.Image(mode=mode))
    for ours, row in zip(rows(fl.HuggingFace(dataset)), dataset, strict=True):
        assert same(ours, row["x"].convert("L") if mode == "1" else row["x"])


@pytest.mark.parametrize("mode", ["L", "P", "1", "I"])
def test_masks_in_a_columns_mode(mode):
    features = Features(x=datasets.Image(mode="RGB"), y=datasets.Image(mode=mode))
    dataset = Dataset.from_dict(dict.fromkeys("xy", varied_files()[:5]), features)
    for ours, row in zip(rows(fl.HuggingFace(dataset, mask="y"), 1), dataset, strict=True):
        assert np.array_equal(ours, row["y"])


@pytest.mark.parametrize(
    ("feature", "shape", "dtype"),
    [
        (Array3D((6, 8, 3), "uint8"), (6, 8, 3), "uint8"),
        (Array3D((None, 24, 13), "uint16"), (20, 24, 13), "uint16"),
        (Array2D((6, 8), "float32"), (6, 8), "float32"),
        (List(List(List(Value("uint8"), length=3))), (6, 8, 3), "uint8"),
        (datasets.LargeList(List(Value("int64"))), (6, 8), "int64"),
    ],
)
def test_a_column_of_arrays(feature, shape, dtype):
    arrays = np.random.default_rng(0).uniform(0, 255, (5, *shape)).astype(dtype)
    parts = [column(list(arrays[:2]), feature), column(list(arrays[2:]), feature)]
    dataset = datasets.concatenate_datasets(parts).select(range(1, 5)).shuffle(0)
    source = fl.HuggingFace(dataset.with_format("torch"), "x")
    assert_as_datasets_gives(source, dataset)
    assert rows(source)[0].numpy().dtype == dtype
    assert_as_datasets_gives(pickle.loads(pickle.dumps(source.subset([2]))), dataset.select([2]))


def test_arrays_with_their_channels_first_and_arrays_as_masks():
    pixels, mask = planes(noise(8, 6)), noise(8, 6)[..., 0] > 99
    features = Features(pixel_values=Array3D((3, 6, 8), "uint8"), label=Array2D((6, 8), "bool"))
    dataset = Dataset.from_dict({"pixel_values": [pixels], "label": [mask]}, features)
    ((images, masks),) = fl.Loader(fl.HuggingFace(dataset, mask="label"))
    assert np.array_equal(images[0], pixels)
    assert np.array_equal(masks[0], mask)


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        (None, "is null"),
        ([[1, 2, 3], [4]], "has lists of unequal length"),
        ([[1, None]], "lacks pixels"),
        ([[1], None], "lacks pixels"),
        ([], "lacks pixels"),
    ],
)
def test_a_row_that_is_no_array(value, cause):
    source = fl.HuggingFace(column([[[1]], value], List(List(Value("uint8")))), "x")
    with pytest.raises(fl.DecodeError, match=f"sample 1: the column 'x' {cause}"):
        rows(source)


def test_a_column_that_holds_no_image_is_refused():
    for dataset in (column([FILES], List(datasets.Image())), column([[1]], List(Value("uint8")))):
        with pytest.raises(TypeError, match="'x' holds"):
            fl.HuggingFace(dataset, "x")
    with pytest.raises(ValueError, match="mask="):
        fl.HuggingFace(column(FILES), label="x")


@pytest.mark.parametrize(
    "shape", [(13, 16, 16), (4, 32, 32), (2, 6, 8), (13, 20, 24), (40, 8, 8), (20, 60, 70)]
)
def test_the_band_axis_is_found_at_either_end(shape):
    pixels = np.random.default_rng(0).integers(0, 255, shape, np.uint8)
    for stored in (pixels, pixels.transpose(1, 2, 0)):
        source = fl.HuggingFace(column([stored], Array3D(stored.shape, "uint8")))
        assert np.array_equal(rows(source)[0], pixels)


@pytest.mark.parametrize("shape", [(6, 8, 13), (8, 8, 8), (20, 30, 40)])
def test_an_unclear_band_axis_is_an_error(shape):
    source = fl.HuggingFace(column([np.zeros(shape, np.uint8)], Array3D(shape, "uint8")))
    with pytest.raises(ValueError, match=r"column 'x' has the shape.*fl\.Files"):
        rows(source)
