import os

import numpy as np
import pytest
from support import MEAN, STD, as_bytes, encode, exif, noise, photo, run_python

import fastload as fl
from fastload import transforms as T
from fastload.cli import shapes
from fastload.libraries import _pillow
from fastload.loader.units import parse_bytes

WARP = T.RandomAffine(15, (0.1, 0.1), interpolation="bilinear")


@pytest.fixture(scope="module")
def pairs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pairs")
    files = [(0, "JPEG", 1), (1, "JPEG", 6), (2, "PNG", 8), (3, "BMP", 1)]
    for name, format, orientation in files:
        size = (2100, 1300) if format == "JPEG" else (150, 120)
        photo(*size, seed=name).save(folder / f"{name}.jpg", format, exif=exif(orientation))
        photo(9, 9).convert("L").resize(size, 0).save(folder / f"{name}.png")
    return fl.SegmentationFolder(folder, "{id}.jpg", "{id}.png", -1).subset([0, 1, 2, 3] * 2)


@pytest.mark.parametrize(
    "steps",
    [
        [T.Resize((64, 80)), WARP, T.ColorJitter(0.4, 0.4), T.Normalize(MEAN, STD)],
        [T.Resize(70), T.CenterCrop(60), T.Pad(2), T.RandomEqualize(1), T.ToTensor()],
        [T.RandomResizedCrop(100), T.RandomHorizontalFlip()],
        [T.Pad(-7), T.RandomVerticalFlip(1), T.RandomRotate90(), T.RandomResizedCrop(40)],
        [T.Resize((30, 30)), T.Normalize(MEAN, STD), T.Pad(1), WARP],
        [T.RandomCrop(50)],
    ],
)
def test_the_cache_changes_no_byte(pairs, steps):
    def three_epochs(cache):
        loader = fl.Loader(
            pairs, 3, True, transform=T.Compose(steps), cache=cache, seed=0, num_threads=3
        )
        return [as_bytes(loader) for _ in range(3)]

    assert three_epochs("1GB") == three_epochs(60_000) == three_epochs(1) == three_epochs(None)


@pytest.mark.parametrize("as_files", [False, True])
@pytest.mark.parametrize(("cache", "decoded_again"), [("1MB", 0), ("100kB", 7), (None, 10)])
def test_what_fits_the_budget_is_decoded_once(
    tmp_path, monkeypatch, as_files, cache, decoded_again
):
    images = [encode(photo(200, 200, seed), "BMP") for seed in range(10)]
    for number, file in enumerate(images if as_files else []):
        images[number] = tmp_path / f"{number}.bmp"
        images[number].write_bytes(file)
    loader = fl.Loader(
        fl.Files(images), transform=T.Compose([T.Resize(100), WARP, T.ToTensor()]), cache=cache
    )
    list(loader)
    calls, decode = [], _pillow.decode
    monkeypatch.setattr(_pillow, "decode", lambda *arguments: calls.append(1) or decode(*arguments))
    list(loader)
    assert len(calls) == decoded_again


def test_a_file_or_array_that_changed_is_seen_by_the_next_pass(tmp_path):
    path, array = tmp_path / "a.bmp", noise(8, 8)
    loader = fl.Loader(fl.Files([path, array]), 2, cache="1MB")
    for seed in range(3):
        photo(8, 8, seed).save(tmp_path / "new.bmp")
        os.utime(tmp_path / "new.bmp", (seed, seed))  # a coarse clock might not have moved
        (tmp_path / "new.bmp").replace(path)
        array[:] = photo(8, 8, seed)
        assert all(np.array_equal(image.permute(1, 2, 0), array) for image in next(iter(loader))[0])
    path.unlink()
    with pytest.raises(FileNotFoundError):
        list(loader)


def test_amounts_of_memory():
    for text, count in [
        ("8GB", 8e9),
        (" 1.5 GiB", 1.5 * 2**30),
        ("512m", 512e6),
        ("7", 7),
        (2e9, 2e9),
    ]:
        assert parse_bytes("cache", text) == count
    for bad in ("lots", "8 G B", "1,5GB", "-1GB", -1, True, float("inf")):
        with pytest.raises(ValueError, match="cache must be a number of bytes"):
            parse_bytes("cache", bad)


def test_the_segmentation_report_loops_with_few_descriptors_and_flat_memory(tmp_path):
    shapes.write_pairs(tmp_path, 5000, (40, 30))
    script = """
        import itertools, resource, psutil
        resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))
        source = fl.SegmentationFolder(sys.argv[1], "{id}/image.jpg", "{id}/labels.png", 255)
        loader = fl.Loader(source, 32, True, cache="8GB", num_threads=4, transform=T.Compose([
            T.Resize((64, 64)),
            T.RandomAffine(15, (0.1, 0.1), (0.75, 1.25), interpolation="bilinear"),
            T.RandomChoice([T.ColorJitter(0.4, 0.4), T.GaussianBlur(5)], p=[0.7, 0.3]),
        ]))
        me, batches, memory = psutil.Process(), loader.forever(), []
        for epoch in range(5):
            count = sum(len(masks) for images, masks in itertools.islice(batches, len(loader)))
            memory.append(me.memory_info().rss)
        print(count, len(me.children()), memory[-1] - memory[1] < 4e6)
    """
    assert run_python(script, tmp_path) == "5000 0 True"
