"""The files that a dataset opens for itself are read as Pillow and torchvision read them."""

import builtins
import contextlib
import gc
import io
import os
import shutil
import struct
import tempfile
import zlib
from pathlib import Path

import numpy as np
import pytest
import torch
from both_loaders import (
    Calls,
    Stream,
    assert_all_deferred,
    assert_same,
    compare,
    corner,
    learned,
    load,
    settled,  # noqa: F401
)
from PIL import Image, ImageFile, ImageOps, ImageSequence, PngImagePlugin
from support import chunk, encode, exif, noise, photo, png
from torch.utils.data import DataLoader
from torchvision import io as tv_io
from torchvision.transforms import functional as F

import fastload as fl
from fastload.deferral import files

pytestmark = [
    pytest.mark.usefixtures("settled"),
    pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::ResourceWarning"),
]
PHOTO = photo(96, 80)
JPEG, PNG = encode(PHOTO), encode(PHOTO, "PNG")
PROGRESSIVE = encode(PHOTO, progressive=True)


def write(folder, contents):
    paths = [str(folder / f"{at}.img") for at in range(len(contents))]
    for path, one in zip(paths, contents, strict=True):
        Path(path).write_bytes(one)
    return paths


def with_pixels(stream):
    return PNG[:33] + chunk(b"IDAT", stream) + chunk(b"IEND", b"")


def spoilt(contents, at, patch):
    return contents[:at] + patch + contents[at + len(patch) :]


ROWS = b"".join(b"\0" + row.tobytes() for row in np.asarray(PHOTO))
DAMAGED = {
    "empty": b"",
    "text": b"<html>not found</html>",
    "jpeg header only": JPEG[:200],
    "jpeg truncated": JPEG[: len(JPEG) * 3 // 4],
    "jpeg with no end marker": JPEG[:-2],
    "jpeg truncated, with an end marker": JPEG[: len(JPEG) * 3 // 4] + JPEG[-2:],
    "jpeg with zeros": spoilt(JPEG, 900, bytes(200)),
    "jpeg with an unknown marker": spoilt(JPEG, len(JPEG) - 100, b"\xff\x55"),
    "jpeg with a second start": spoilt(JPEG, len(JPEG) - 100, b"\xff\xd8"),
    "jpeg with a bad table": spoilt(JPEG, JPEG.index(b"\xff\xc4") + 5, b"\xf0" * 8),
    "jpeg with a tail": JPEG + bytes(99),
    "progressive truncated": PROGRESSIVE[:-300],
    "progressive with a bad scan": spoilt(
        PROGRESSIVE, PROGRESSIVE.rindex(b"\xff\xda") + 7, b"\x7f"
    ),
    "png truncated": PNG[: len(PNG) * 3 // 4],
    "png with no end": PNG[:-12],
    "png with zeros": spoilt(PNG, len(PNG) - 900, bytes(200)),
    "png with a bad checksum": spoilt(PNG, len(PNG) - 16, bytes(4)),
    "png with few rows": with_pixels(zlib.compress(ROWS[: len(ROWS) // 2])),
    "png with a cut stream": with_pixels(zlib.compress(ROWS)[:-2000]),
    "png with a bad zlib checksum": with_pixels(zlib.compress(ROWS)[:-4] + bytes(4)),
    "png with a bad last filter": with_pixels(zlib.compress(spoilt(ROWS, 79 * 289, b"\x09"))),
    "png with a bad trailer": PNG[:-12] + chunk(b"zTXt", b"key\0\x07abc") + PNG[-12:],
    "bmp truncated": encode(PHOTO, "BMP")[:-500],
    "gif truncated": encode(PHOTO, "GIF")[:-500],
    "tiff truncated": encode(PHOTO, "TIFF")[:-500],
    "ppm truncated": encode(PHOTO, "PPM")[:-500],
}


def guarded(read):
    def make(source):
        try:
            return read(source), ""
        except Exception as error:
            return torch.zeros(3, 20, 24, dtype=torch.uint8), type(error).__name__

    return make


def dropping_a_decode(path):
    Image.open(path).load()
    return torch.ones(3, 20, 24, dtype=torch.uint8)


def verifying(path):
    with Image.open(path) as image:
        image.verify()
    return load(path)


def by_torchvision(path):
    return tv_io.read_image(path, tv_io.ImageReadMode.RGB)[:, :20, :24]


@pytest.mark.parametrize("name", DAMAGED)
@pytest.mark.parametrize("kind", [Calls, Stream])
def test_a_damaged_file_meets_the_dataset_s_own_try(tmp_path, monkeypatch, name, kind):
    paths = write(tmp_path, [JPEG, DAMAGED[name], PNG])
    reads = [load, dropping_a_decode, verifying]
    for read in reads if "png" in name else [*reads, by_torchvision]:  # which some PNGs crash
        compare(dataset := kind(guarded(read), paths), 3)
        if kind is Calls:
            assert dataset.asked.count(0) == dataset.asked.count(2) == 2
    monkeypatch.setattr(ImageFile, "LOAD_TRUNCATED_IMAGES", True)
    compare(kind(guarded(load), paths), 3)


def test_a_bare_except_may_take_another_sample(tmp_path):
    paths = write(tmp_path, [JPEG, *DAMAGED.values()])

    def make(path):
        try:
            return load(path).sum(dim=0).tolist()[0][0]
        except:  # noqa: E722
            return -make(paths[0])

    compare(Calls(make, paths), 4)


@pytest.mark.parametrize("name", ["text", "jpeg truncated", "jpeg with a bad table"])
def test_an_uncaught_error_is_pillow_s(tmp_path, name):
    dataset = Calls(load, write(tmp_path, [JPEG, DAMAGED[name]]))
    with pytest.raises(OSError) as theirs:
        dataset[1]
    batches = iter(fl.Loader(dataset, 1))
    next(batches)
    with pytest.raises(type(theirs.value)) as ours:
        next(batches)
    assert str(theirs.value) in str(ours.value)


@pytest.mark.parametrize("age", [2 * 10**9, -(10**12)])
@pytest.mark.parametrize("deletes", [False, True])
@pytest.mark.parametrize("read", [load, by_torchvision])
def test_a_scratch_file_is_read_at_once(photos, tmp_path, monkeypatch, age, deletes, read):
    monkeypatch.setattr(files, "_SETTLED", age)

    def make(path):
        result = read(shutil.copy(path, scratch := str(tmp_path / "scratch.jpg")))
        if deletes:
            os.remove(scratch)
        return result

    loader = compare(Calls(make, photos[:6]))
    if age > 0:
        assert_all_deferred(loader)


def test_a_temporary_file_may_be_gone(photos):
    def make(path):
        with tempfile.NamedTemporaryFile() as file:
            file.write(Path(path).read_bytes())
            file.flush()
            return load(file.name), load(file)

    assert_all_deferred(compare(Calls(make, photos[:4])))


def only_the_header(path):
    with Image.open(path) as image:
        return image.size, image.mode, image.format


def with_info(path):
    image = Image.open(path)
    return len(image.info), corner(image)


@pytest.mark.parametrize("read", [load, only_the_header, with_info, by_torchvision])
@pytest.mark.parametrize("new", [encode(photo(50, 60, 1).convert("L"), "PNG"), JPEG[:900], None])
def test_a_file_may_change_between_epochs(tmp_path, read, new):
    def make(path):
        try:
            return reads[-1](path)
        except (OSError, RuntimeError) as error:
            return type(error).__name__

    paths, reads = write(tmp_path, [JPEG] * 3), [load]
    loader = compare(dataset := Calls(make, paths), None)
    reads.append(read)
    os.remove(paths[1]) if new is None else Path(paths[1]).write_bytes(new)
    assert_same(list(loader), expected := list(DataLoader(dataset, None)))
    dataset.asked.clear()
    assert_same(list(loader), expected)
    assert dataset.asked == [0, 1, 2] or new == JPEG[:900]


def test_a_changed_file_gives_the_bytes_that_a_new_loader_would(tmp_path):
    def make(path):
        image = Image.open(path).rotate(10, Image.BICUBIC).resize((50, 50))
        return F.pil_to_tensor(F.adjust_hue(F.gaussian_blur(image, 5, 1.3), 0.2))

    paths = write(tmp_path, [JPEG] * 2)
    list(loader := fl.Loader(dataset := Calls(make, paths), 2))
    photo(70, 90, 1).save(paths[1], "JPEG")
    assert_same(list(loader), list(fl.Loader(dataset, 2)))


def test_later_epochs_open_no_file_on_the_caller_s_thread(photos, monkeypatch):
    def make(path):
        image = ImageOps.exif_transpose(Image.open(path))
        return "transparency" in image.info, corner(image), by_torchvision(path)

    expected = list(loader := compare(Calls(make, photos[:6])))
    opened, real = [], open
    monkeypatch.setattr(builtins, "open", lambda *args: opened.append(args) or real(*args))
    assert_same(list(loader), expected)
    assert not opened


def from_a_handle(path):
    with open(path, "rb") as file:
        image = Image.open(file).convert("RGB")
    return corner(image)


def from_a_raw_handle(path):
    with open(path, "rb", buffering=0) as file:
        return load(file)


BUFFER, ARRAY, GREY = io.BytesIO(), noise(40, 30), noise(40, 30)[..., 0].copy()
DATA, CANVAS = torch.zeros(20000, dtype=torch.uint8), Image.new("RGB", (40, 30))


def from_one_buffer(path):
    BUFFER.seek(0)
    BUFFER.write(Path(path).read_bytes())
    return load(BUFFER)


def from_one_array(path):
    ARRAY[:] = GREY[:] = 0
    ARRAY[:9], GREY[:9] = (os.path.getsize(path) % 256,) * 2
    return corner(Image.fromarray(ARRAY)), corner(Image.fromarray(GREY).resize((30, 30), 0))


def from_one_tensor(path):
    contents = torch.from_numpy(np.fromfile(path, np.uint8))
    DATA[: len(contents)] = contents
    return tv_io.decode_jpeg(DATA[: len(contents)])[:, :9, :9]


def from_one_image(path):
    CANVAS.putpixel((5, 5), os.path.getsize(path))
    return F.to_tensor(CANVAS), corner(CANVAS.resize((30, 30), 0))


@pytest.mark.parametrize(
    "make",
    [
        lambda path: load(Path(path)),
        lambda path: load(os.fsencode(path)),
        lambda path: load(io.BytesIO(Path(path).read_bytes())),
        from_a_handle,
        from_a_raw_handle,
        from_one_buffer,
        from_one_array,
        from_one_tensor,
        from_one_image,
    ],
)
def test_any_source_is_deferred_and_fetched_once(photos, make):
    assert_all_deferred(compare(dataset := Calls(make, photos[:4])))
    assert dataset.asked == [0, 1, 2, 3] * 2


def after_with(path):
    with Image.open(path) as image:
        pass
    return corner(image)


def loaded_in_with(path):
    with Image.open(path) as image:
        image.load()
    return corner(image)


def after_its_handle(path):
    with open(path, "rb") as file:
        image = Image.open(file)
    return corner(image)


def after_close(path):
    image = Image.open(path)
    image.close()
    return corner(image)


def closing_all(path):
    with contextlib.closing(Image.open(path)) as image, image.convert("RGB") as colours:
        result = corner(colours)
    colours.close()
    return result, image.size, colours.size


def drafted(path):
    image = Image.open(path)
    image.draft("L", (30, 30))
    return image


def thumbnail(path):
    image = Image.open(path)
    image.thumbnail((20, 20))
    return image


def thumbnail_of_loaded(path):
    image = Image.open(path)
    image.load()
    image.thumbnail((20, 20))
    return image, image.convert("RGB")


def frames(path):
    image = Image.open(path)
    first = image.convert("RGB")
    rest = [one.convert("RGB") for one in ImageSequence.Iterator(image)]
    return first, rest, getattr(image, "n_frames", 1), image.tell()


def pasted_on(path):
    image = Image.open(path)
    image.paste(0, (0, 0, 9, 9))
    return image, image.convert("RGB")


def with_pixel_access(path):
    image = Image.open(path)
    before, pixels = image.copy(), image.load()
    pixels[0, 0] = pixels[20, 20]
    return before, image.copy()


def with_a_new_palette(path):
    image = Image.open(path)
    image.putpalette(bytes(range(255, -1, -1)) * 3)
    return image.convert("RGB")


def with_new_transparency(path):
    image = Image.open(path)
    image.info["transparency"] = (0, 0, 0) if image.mode == "RGB" else 0
    return image.convert("RGBA")


def info_before_and_after(path):
    image = Image.open(path)
    before = dict(image.info)
    image.load()
    return before, dict(image.info), dict(getattr(image, "text", {}))


def saved(path):
    return encode(Image.open(path), "PNG"), encode(Image.open(path).convert("RGB"))


def upright_in_place(path):
    ImageOps.exif_transpose(image := Image.open(path), in_place=True)
    return image.copy()


USES = {
    **{
        use.__name__: use
        for use in (
            *(after_with, loaded_in_with, after_its_handle, after_close, closing_all, drafted),
            *(thumbnail, thumbnail_of_loaded, frames, pasted_on, with_pixel_access, verifying),
            *(with_a_new_palette, with_new_transparency, info_before_and_after, saved),
            upright_in_place,
        )
    },
    "as opened": Image.open,
    "array": lambda path: np.array(Image.open(path)),
    "to_tensor": lambda path: F.to_tensor(Image.open(path)),
    "converted": lambda path: [Image.open(path).convert(one) for one in ("RGB", "L", "RGBA", "F")],
    "twice converted": lambda path: Image.open(path).convert("RGBA").convert("RGB"),
    "cropped": lambda path: Image.open(path).crop((1, 1, 9, 9)).convert("RGB"),
    "upright": lambda path: ImageOps.exif_transpose(Image.open(path)),
    "upright twice": lambda path: ImageOps.exif_transpose(USES["upright"](path).convert("RGB")),
    "tags": lambda path: dict(Image.open(path).getexif()).get(274),
    "tags of a copy": lambda path: dict(Image.open(path).convert("RGB").getexif()).get(274),
    "read_image": tv_io.read_image,
    "read as grey": lambda path: tv_io.read_image(path, tv_io.ImageReadMode.GRAY),
    "read upright": lambda path: tv_io.decode_image(path, "RGB", apply_exif_orientation=True),
}


FILMS = ("mpo", "apng", "gif", "tiff")


def moving(format):
    return encode(photo(48, 40), format, save_all=True, append_images=[photo(48, 40, 1)])


def ordinary_files():
    small, text = photo(48, 40), PngImagePlugin.PngInfo()
    text.add_text("key", "value")
    deep = noise(48, 40).astype(np.int64) * 200
    turned = chunk(b"eXIf", exif(6).tobytes()[6:])
    return {
        "jpeg": JPEG,
        "grey jpeg": encode(small.convert("L")),
        "cmyk jpeg": encode(small.convert("CMYK")),
        "turned jpeg": encode(small, exif=exif(6)),
        "jpeg with bad tags": encode(small, exif=b"Exif\0\0not a TIFF header"),
        "mpo": moving("MPO"),
        "png": encode(small, "PNG", pnginfo=text),
        "turned png": encode(small, "PNG", exif=exif(8)),
        "png with a trailer": png(noise(48, 40), 2, 8, after=chunk(b"tEXt", b"a\0b") + turned),
        "palette": encode(small.quantize(20), "PNG"),
        "clear palette": encode(small.quantize(20), "PNG", transparency=3),
        "clear grey": encode(small.convert("L"), "PNG", transparency=90),
        "clear colour": png(noise(48, 40) // 200, 2, 8, before=chunk(b"tRNS", struct.pack("6x"))),
        "rgba": png(noise(48, 40, 4), 6, 8),
        "grey with alpha": png(noise(48, 40, 2), 4, 8),
        "16-bit grey": png(deep[..., :1], 0, 16),
        "16-bit colour": png(deep, 2, 16),
        "2-bit grey": png(noise(48, 40, 1) // 64, 0, 2),
        "1-bit": encode(small.convert("1"), "PNG"),
        "apng": moving("PNG"),
        "gif": moving("GIF"),
        "bmp": encode(small.quantize(20), "BMP"),
        "tiff": moving("TIFF"),
        "turned tiff": encode(small, "TIFF", exif=exif(6)),
        "float tiff": encode(small.convert("F"), "TIFF"),
        "webp": encode(small, "WEBP", exif=exif(3)),
    }


def outcome(use, path):
    try:
        return [use(path)]
    except Exception as error:
        return type(error).__name__


def as_copies(value):
    if isinstance(value, list | tuple):
        return list(map(as_copies, value))
    return value.copy() if isinstance(value, Image.Image) else value


def assert_used_as_ever(paths, use):
    """The first epoch loads each file, so that the second has remembered it."""
    uses = [dropping_a_decode]
    dataset = Calls(lambda path: outcome(uses[-1], path), paths)
    loader, wrong = fl.Loader(dataset, 8, collate_fn=list), []
    list(loader)
    uses.append(use)
    for one in (loader, fl.Loader(dataset, 8, collate_fn=list)):
        for path, ours in zip(paths, sum(one, []), strict=True):
            try:
                theirs = outcome(use, path)
                if Path(path).name in FILMS:  # a sample that waits gets a copy of their frame
                    ours, theirs = as_copies(ours), as_copies(theirs)
                assert_same(ours, theirs)
            except AssertionError as error:
                wrong.append(f"{Path(path).name}, {one is loader}: {ours!r:.40} {error!r:.90}")
    assert not wrong, f"{len(wrong)}: " + "\n".join(wrong[:5])


@pytest.fixture(scope="module")
def ordinary(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ordinary")
    for name, contents in ordinary_files().items():
        (folder / name).write_bytes(contents)
    return sorted(map(str, folder.iterdir()))


@pytest.mark.parametrize("use", USES)
def test_any_use_of_any_file_gives_the_library_s_result(ordinary, use):
    assert_used_as_ever(ordinary, USES[use])


def test_a_lower_limit_on_pixels_holds_for_remembered_files(photos, monkeypatch):
    loader = compare(dataset := Calls(guarded(load), photos[:2]))
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 1000)
    assert_same(list(loader), list(DataLoader(dataset, 2)))


def test_a_damaged_file_that_is_returned_unread_fails_only_when_it_is_read(tmp_path):
    paths = write(tmp_path, [JPEG, DAMAGED["jpeg truncated"], DAMAGED["jpeg with a bad table"]])
    ((good, *damaged),) = fl.Loader(Calls(Image.open, paths), 3, collate_fn=list)
    assert_same(good, Image.open(paths[0]))
    for image in damaged:
        with pytest.raises(OSError):
            image.load()


@pytest.mark.parametrize("read", [load, only_the_header, lambda path: Image.open(path).size])
def test_no_descriptor_waits_for_the_batch_or_the_collector(photos, read):
    def make(path):
        return read(path), len(os.listdir("/dev/fd"))

    gc.disable()
    try:
        loader = fl.Loader(Calls(make, photos * 2), 48, num_threads=1)
        counts = torch.cat([counts for _ in range(3) for _, counts in loader])
    finally:
        gc.enable()
    assert counts.max() - counts.min() <= 2
    assert not learned(loader).run_again


def test_a_png_that_libpng_refuses_is_refused_under_torchvision(tmp_path):
    paths = write(tmp_path, [PNG, PNG[:33] + chunk(b"ABCD", b"") + PNG[33:]])
    compare(Calls(guarded(by_torchvision), paths))
