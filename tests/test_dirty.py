"""on_error, and the limits."""

import errno
import gc
import os
import weakref

import numpy as np
import pytest
import torch
from PIL import Image, PngImagePlugin
from support import as_bytes, encode, photo, png_that_claims, run_python
from torch.utils.data import IterableDataset

import fastload as fl
from fastload import transforms as T

CROP = T.RandomResizedCrop(16)
BAD = [1, 4, 5, 6, 7, 23]


@pytest.fixture
def dirty(photos, tmp_path):
    paths = list(photos)
    for index in BAD:
        paths[index] = str(tmp_path / f"{index}.jpg")
    (tmp_path / "1.jpg").write_bytes(encode(photo(80, 80))[:900])
    (tmp_path / "4.jpg").write_text("<html>")
    (tmp_path / "5.jpg").mkdir()
    os.mkfifo(tmp_path / "6.jpg")
    (tmp_path / "7.jpg").symlink_to(tmp_path / "gone")
    return paths


class Failing:
    def __init__(self, paths):
        self.paths, self.asked = paths, []

    def __len__(self):
        return len(self.paths)

    def __getitem__(self, index):
        self.asked.append(index)
        if index == 23:
            raise KeyError("no record")
        return fl.Image(self.paths[index]), index


class InBatches(Failing):
    def __getitems__(self, indices):
        return list(map(self.__getitem__, indices))


class Stream(IterableDataset):
    def __init__(self, paths):
        self.paths = paths

    def __iter__(self):
        return ((fl.Image(path), index) for index, path in enumerate(self.paths))


def files(paths):
    return fl.Files(paths, range(len(paths)))


@pytest.mark.parametrize("kind", [files, Failing, InBatches, Stream])
@pytest.mark.parametrize("mode", ["skip", "replace"])
def test_good_samples_are_as_in_a_clean_run(photos, dirty, kind, mode, caplog):
    clean = torch.cat([images for images, _ in fl.Loader(files(photos), 4, seed=0, transform=CROP)])
    loader = fl.Loader(kind(dirty), 4, seed=0, transform=CROP, on_error=mode, num_threads=3)
    batches = list(loader)
    sizes = [len(labels) for _, labels in batches]
    assert sizes == ([3, 1, 4, 4, 4, 3] if mode == "skip" else [4] * 6)
    assert loader.stats()["samples"] == sum(sizes)
    assert not set(BAD) & set(torch.cat([labels for _, labels in batches]).tolist())
    for number, (images, labels) in enumerate(batches):
        own = [index for index in range(4 * number, 4 * number + 4) if index not in BAD]
        places = range(len(own)) if mode == "skip" else [index % 4 for index in own]
        assert labels[list(places)].tolist() == own
        assert torch.equal(images[list(places)], clean[own])

    options = {"num_threads": 1, "prefetch_factor": 5, "thread_safe": kind is Failing}
    again = fl.Loader(kind(dirty), 4, seed=0, transform=CROP, on_error=mode, **options)
    list(loader)
    assert sorted(error.index for error in loader.errors) == BAD
    assert len(caplog.records) == len(BAD)
    assert all(path in caplog.text for path in dirty[4:8])
    assert as_bytes(again) == as_bytes(batches)


def test_good_samples_are_fetched_once(dirty):
    list(fl.Loader(dataset := Failing(dirty), 8, transform=CROP, on_error="skip"))
    assert dataset.asked == list(range(24))


def test_a_python_step_that_fails_is_skipped():
    def step(image):
        if np.asarray(image).max() == 2:
            raise ZeroDivisionError
        return image

    arrays = [np.full((4, 4, 3), value, np.uint8) for value in range(4)]
    loader = fl.Loader(files(arrays), 4, transform=T.Lambda(step), on_error="skip")
    assert [labels.tolist() for _, labels in loader] == [[0, 1, 3]]
    assert [(type(error), error.index) for error in loader.errors] == [(ZeroDivisionError, 2)]


def test_stand_ins_stay_within_the_sampler_s_split(dirty):
    loader = fl.Loader(files(dirty), sampler=[4, 5, 6, 8, 9], transform=CROP, on_error="replace")
    for _ in range(5):
        assert {int(labels) for _, labels in loader} == {8, 9}


def test_resuming_and_sharding_meet_the_same_stand_ins(dirty):
    def make(**options):
        return fl.Loader(files(dirty), seed=1, transform=CROP, on_error="replace", **options)

    whole = as_bytes(make())
    assert as_bytes(make(shard=(1, 2))) == whole[1::2]
    resumed = make()
    resumed.load_state_dict({**resumed.state_dict(), "done": 5})
    assert as_bytes(resumed) == whole[5:]


@pytest.mark.parametrize("mode", ["skip", "replace"])
@pytest.mark.parametrize(("good", "bad"), [(0, 1), (0, 100_000), (4, 96)])
def test_it_is_an_error_when_nearly_everything_fails(photos, mode, good, bad):
    source = files(photos[:good] + ["gone.jpg"] * bad)
    with pytest.raises(fl.TooManyErrors, match=r"gone\.jpg"):
        list(fl.Loader(source, 10, True, seed=0, transform=CROP, on_error=mode))


@pytest.mark.parametrize("error", [MemoryError(), OSError(errno.EMFILE, "Too many open files")])
def test_the_process_s_own_faults_are_not_skipped(error):
    class Starved(list):
        def __getitem__(self, index):
            raise error

    with pytest.raises(type(error)):
        list(fl.Loader(Starved([1, 2]), on_error="skip"))


def test_errors_keep_no_batch_alive(dirty):
    gc.disable()
    try:
        loader = fl.Loader(Failing(dirty), 8, transform=CROP, on_error="skip", output="numpy")
        references = [weakref.ref(images) for images, _ in loader]
        assert loader.errors and not any(reference() is not None for reference in references)
    finally:
        gc.enable()


def with_text(size):
    info = PngImagePlugin.PngInfo()
    info.add_text("note", "x" * size)
    return encode(photo(9, 9), "PNG", pnginfo=info)


@pytest.mark.parametrize(
    ("name", "most", "content"),
    [
        ("pixels", 600, encode(photo(30, 20))),
        ("pixels", 600, encode(photo(30, 20), "PNG")),
        ("pixels", 600, encode(photo(30, 20), "BMP")),
        ("file_bytes", 54 + 12 * 4, encode(photo(4, 4), "BMP")),
        ("progressive_scans", 10, encode(photo(30, 20), progressive=True)),
        ("png_text_bytes", 105, with_text(100)),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else None,
)
def test_a_limit_admits_its_value_and_refuses_one_more(tmp_path, name, most, content):
    (path := tmp_path / "file").write_bytes(content)
    for source in (path, content):
        assert len(list(fl.Loader(fl.Files([source]), limits=fl.Limits(**{name: most})))) == 1
    for source, named in ((path, str(path)), (content, "sample 0")):
        with pytest.raises(fl.DecodeError, match=f"{named}.*limit {name}={most - 1}"):
            list(fl.Loader(fl.Files([source]), limits=fl.Limits(**{name: most - 1})))


def test_nesting_has_a_limit():
    sample = {"a": [({"b": 1},)]}
    assert len(list(fl.Loader([sample], limits=fl.Limits(nesting=4)))) == 1
    with pytest.raises(ValueError, match=r"sample 0.*nesting=3"):
        list(fl.Loader([sample], limits=fl.Limits(nesting=3)))
    sample["self"] = sample["too"] = sample
    with pytest.raises(ValueError, match="nesting=32"):
        list(fl.Loader([sample]))


def test_bombs_are_refused_and_a_failed_allocation_is_a_memory_error(tmp_path):
    (tmp_path / "huge.png").write_bytes(png_that_claims(60000, 60000))
    jpeg = encode(photo(30, 20), progressive=True)
    last = jpeg[jpeg.rindex(b"\xff\xda") : -2]
    (tmp_path / "scans.jpg").write_bytes(jpeg[:-2] + b"\xff\x02" + last * 5000 + jpeg[-2:])
    with open(tmp_path / "long.jpg", "wb") as file:
        file.truncate(3 << 30)
    (tmp_path / "fine.png").write_bytes(png_that_claims(2, 2))
    script = """
        import resource
        resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))
        wide = T.Compose([T.Resize((16000, 16000)), T.ToTensor()])
        for name, transform in [("huge.png", None), ("scans.jpg", None), ("long.jpg", None),
                                ("fine.png", wide)]:
            source = fl.Files([name], root=sys.argv[1])
            try:
                list(fl.Loader(source, transform=transform, output="numpy", num_threads=2))
            except (fl.DecodeError, MemoryError) as error:
                print(type(error).__name__, str(error).partition("limit ")[2].partition("=")[0])
    """
    assert run_python(script, tmp_path, OPENBLAS_NUM_THREADS="1").split() == [
        *("DecodeError", "pixels", "DecodeError", "progressive_scans", "DecodeError", "file_bytes"),
        "MemoryError",
    ]


def test_every_format_file_loads_or_is_refused_for_a_reason(data):
    paths = sorted(path for path in (data / "formats").rglob("*") if path.is_file())
    assert len(paths) > 400
    for path in paths:
        try:
            T.ToImage()(path)
        except fl.ModeError:
            assert T.ToImage()(fl.Image(path, mode="unchanged")).numel()
        except fl.DecodeError as error:
            assert str(path) in str(error)
            try:
                Image.open(path).load()
            except Exception:
                continue
            assert any(
                cause in str(error) for cause in ("truncated", "CRC", "incorrect data check")
            ), error


@pytest.mark.parametrize(
    "options",
    [
        {"batch_size": 8, "sampler": range(400)},
        {"batch_sampler": [range(at, at + 8) for at in range(0, 400, 8)]},
    ],
)
def test_a_run_of_bad_files_under_a_sampler_is_got_through(photos, options):
    source = files(photos[:1] * 40 + ["gone.jpg"] * 100 + photos[:1] * 260)
    assert len(list(fl.Loader(source, transform=CROP, on_error="skip", **options))) == 50
