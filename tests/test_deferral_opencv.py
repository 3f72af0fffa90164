"""OpenCV gives the same with deferred pixels as without."""

# One case is one line.
# ruff: noqa: E501

import os
import struct
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch
from both_loaders import Calls, assert_same, compare, learned, settled  # noqa: F401
from cv2 import resize
from PIL import Image
from support import chunk, encode, exif, noise, photo, png, tiff
from test_deferral_files import DAMAGED, JPEG, PHOTO, PNG, spoilt, write

import fastload as fl
from fastload.deferral import imread, opencv

pytestmark = [pytest.mark.usefixtures("settled"), pytest.mark.filterwarnings("ignore")]

SMALL = photo(37, 26)
XMP = b'<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:Description tiff:Orientation="6"/></x:xmpmeta>'
TURNED = exif(6).tobytes()


def sampled(factor):
    options = [cv2.IMWRITE_JPEG_SAMPLING_FACTOR, factor]
    return cv2.imencode(".jpg", np.asarray(SMALL), options)[1].tobytes()


def with_segments(*segments):
    made = (b"\xff\xe1" + struct.pack(">H", len(one) + 2) + one for one in segments)
    return JPEG[:2] + b"".join(made) + JPEG[2:]


def any_png(colour_type, depth, before=b"", **options):
    channels = {0: 1, 2: 3, 3: 1, 4: 2, 6: 4}[colour_type]
    values = np.random.default_rng(depth).integers(0, 1 << depth, (11, 19, channels))
    palette = chunk(b"PLTE", noise(1 << depth, 1).tobytes()) if colour_type == 3 else b""
    return png(values, colour_type, depth, before=palette + before, **options)


def bad_crc(one):
    return one[:-4] + bytes(4)


def frames(format, **options):
    return encode(SMALL, format, save_all=True, append_images=[photo(37, 26, 1)], **options)


DEPTHS = {0: (1, 2, 4, 8, 16), 2: (8, 16), 3: (1, 2, 4, 8), 4: (8, 16), 6: (8, 16)}
ORDINARY = [
    *(sampled(factor) for factor in (0x111111, 0x211111, 0x221111, 0x121111, 0x411111)),
    *(encode(SMALL, exif=exif(tag)) for tag in range(1, 9)),
    encode(SMALL, progressive=True),
    encode(SMALL.convert("L")),
    *(any_png(kind, 8, interlaced=laced) for kind in (0, 2, 3, 6) for laced in (False, True)),
]
UNUSUAL = {
    "jpeg": lambda: [
        encode(SMALL.convert("CMYK")),
        encode(SMALL.convert("CMYK"), exif=exif(6)),
        encode(SMALL, keep_rgb=True),
        *(encode(photo(*size)) for size in ((1, 1), (1, 9), (9, 1), (3, 2))),
        *(encode(SMALL, exif=exif(tag)) for tag in (0, 9)),
        with_segments(b"http://ns.adobe.com/xap/1.0/\0" + XMP),
        with_segments(b"http://ns.adobe.com/xap/1.0/\0" + XMP, exif(3).tobytes()),
        with_segments(TURNED, exif(3).tobytes()),
        with_segments(b"Other\0" + exif(3).tobytes()[6:]),
        with_segments(b"Exif\0\xff" + exif(3).tobytes()[6:]),
        with_segments(TURNED[:20]),
        frames("MPO"),
        frames("MPO", exif=exif(8)),
    ],
    "png": lambda: [any_png(kind, depth) for kind, depths in DEPTHS.items() for depth in depths],
    "png chunks": lambda: [
        any_png(0, 8, chunk(b"tRNS", b"\0\7")),
        any_png(0, 16, chunk(b"tRNS", b"\0\7")),
        any_png(2, 8, chunk(b"tRNS", bytes(6))),
        any_png(3, 8, chunk(b"tRNS", b"\0\x80")),
        any_png(3, 8, chunk(b"tRNS", b"\xff\xff")),
        any_png(3, 8, chunk(b"tRNS", b"")),
        any_png(2, 8, after=chunk(b"tRNS", bytes(6))),
        png(noise(9, 7, 1), 3, 8, before=chunk(b"PLTE", bytes(range(30)))),
        *(any_png(kind, 8, chunk(b"gAMA", struct.pack(">I", 70000))) for kind in (0, 2, 3)),
        any_png(2, 8, chunk(b"sBIT", b"\5\5\5")),
        any_png(2, 8, chunk(b"eXIf", TURNED[6:])),
        any_png(2, 8, after=chunk(b"eXIf", exif(3).tobytes()[6:])),
        frames("PNG"),
        frames("PNG", default_image=True),
    ],
    "bad png chunks": lambda: [
        any_png(2, 8, bad_crc(chunk(b"tEXt", b"a\0b"))),
        any_png(2, 8, after=bad_crc(chunk(b"tEXt", b"a\0b"))),
        any_png(2, 8, chunk(b"ABCD", b"critical")),
        any_png(2, 8, after=chunk(b"ABCD", b"critical")),
        any_png(2, 8, chunk(b"a1cd", b"")),
        any_png(2, 8, chunk(b"abcd", b"")),
        any_png(2, 8, chunk(b"bKGD", b"\0")),
        any_png(2, 8, PNG[8:33]),
        any_png(3, 8, chunk(b"PLTE", bytes(768))),
        any_png(0, 8, chunk(b"PLTE", bytes(768))),
        png(noise(9, 7, 1), 3, 8),
        PNG[:8] + chunk(b"tEXt", b"a\0b") + PNG[8:],
        PNG[:8] + chunk(b"IHDR", PNG[16:26] + b"\1\0\0") + PNG[33:],
        spoilt(PNG, 29, bytes(4)),
        bad_crc(PNG),
    ],
    "others": lambda: [
        *(encode(SMALL.convert(mode), "BMP") for mode in ("1", "L", "P", "RGB", "RGBA")),
        *(encode(SMALL.convert(mode), "TIFF") for mode in ("1", "L", "P", "RGBA", "CMYK", "F")),
        *(encode(SMALL, "TIFF", exif=exif(tag)) for tag in (1, 3, 6)),
        tiff(noise(9, 7).astype(np.uint16) * 200),
        frames("TIFF"),
        frames("GIF"),
    ],
    "webp": lambda: [
        encode(SMALL, "WEBP"),
        encode(Image.fromarray(noise(9, 7, 4)), "WEBP", lossless=True),
        *(encode(SMALL, "WEBP", exif=exif(tag)) for tag in (3, 6)),
        frames("WEBP"),
    ],
    "damaged": lambda: [*DAMAGED.values(), encode(PHOTO, "WEBP")[:-99]],
}
COLOR_RGB = getattr(cv2, "IMREAD_COLOR_RGB", 1)
USUAL_FLAGS = 1, 0, -1, 128, 129, COLOR_RGB
FLAGS = *USUAL_FLAGS, 2, 3, 4, 6, 16, 33, 65, -2, 257


def attempt(function, *args):
    try:
        return function(*args)
    except Exception as error:
        return f"{type(error).__name__}: {error}"


def same(make, items, epochs=1):
    """What the loader has noted, having given the same as plain calls."""
    expected = list(map(make, items))
    with fl.Loader(Calls(make, items), 8, collate_fn=list, num_threads=2) as loader:
        for _ in range(epochs):
            found = [one for batch in loader for one in batch]
            for item, ours, theirs in zip(items, found, expected, strict=True):
                try:
                    assert_same(ours, theirs)
                except AssertionError as error:
                    raise AssertionError(f"{item}: {error}") from None
        return learned(loader)


def assert_deferred(noted):
    assert (noted.calls_with_arrays > 0, dict(noted.forced), dict(noted.run_again)) == (
        True,
        {},
        {},
    )


READS = {
    "imread": lambda path, flags: cv2.imread(path, flags),
    "keywords": lambda path, flags: cv2.imread(filename=Path(path), flags=flags),
    "imdecode": lambda path, flags: cv2.imdecode(np.fromfile(path, np.uint8), flags=flags),
}


@pytest.mark.parametrize("read", READS)
def test_ordinary_files_are_deferred(tmp_path, read):
    items = [(path, flags) for path in write(tmp_path, ORDINARY) for flags in USUAL_FLAGS]
    assert_deferred(same(lambda item: READS[read](*item), items, 2))


def test_the_core_decodes_a_png_once_it_is_remembered(tmp_path, monkeypatch):
    loader = fl.Loader(Calls(lambda path: cv2.imread(path), write(tmp_path, [PNG])), 1)
    first = list(loader)
    monkeypatch.setattr(imread, "_decoded", None)
    assert_same(list(loader), first)
    assert_deferred(learned(loader))


@pytest.mark.parametrize("read", ["imread", "imdecode"])
@pytest.mark.parametrize("kind", ["ordinary", *UNUSUAL])
def test_every_flag(tmp_path, kind, read):
    # A loader each, since one that sees many failures stops deferring.
    for path in write(tmp_path, UNUSUAL[kind]() if kind in UNUSUAL else ORDINARY[6:]):
        items = [(path, flags) for flags in FLAGS]
        noted = same(lambda item: attempt(READS[read], *item), items, 2)
        assert "bad" in kind or kind == "damaged" or not noted.run_again, path


@pytest.mark.parametrize("flags", [1, 0])
@pytest.mark.parametrize("kind", ["damaged", "bad png chunks", "others"])
def test_the_pixels_are_dropped(tmp_path, kind, flags):
    def make(path):
        image = cv2.imread(path, flags)
        return "none" if image is None else image.shape

    for path in (*write(tmp_path, UNUSUAL[kind]()), str(tmp_path / "missing"), str(tmp_path), ""):
        same(make, [path], 2)


@pytest.mark.parametrize("contents", [None, b"", PNG])
def test_a_file_changes_between_epochs(tmp_path, contents):
    (path,) = write(tmp_path, [JPEG])
    loader = fl.Loader(Calls(cv2.imread, [path]), 1, collate_fn=list)
    list(loader)
    os.remove(path) if contents is None else Path(path).write_bytes(contents)
    assert_same(list(loader), [[cv2.imread(path)]])


@pytest.mark.parametrize("step", [1, -1])
def test_pillow_reads_the_same_file(tmp_path, step):
    from PIL.ImageOps import exif_transpose

    reads = [lambda path: cv2.imread(path), lambda path: np.array(exif_transpose(Image.open(path)))]
    paths = write(tmp_path, ORDINARY + UNUSUAL["jpeg"]()[:11])
    same(lambda path: [read(path) for read in reads[::step]], paths, 2)
    same(
        lambda item: reads[item[1]](item[0]),
        [(one, at) for at in (0, 1)[::step] for one in paths],
        2,
    )


def test_reading_with_bad_arguments(photos):
    calls = [
        lambda: cv2.imread(photos[0], True),
        lambda: cv2.imread(photos[0], 1.0),
        lambda: cv2.imread(source=photos[0]),
        lambda: cv2.imread(photos[0].encode()),
        lambda: cv2.imdecode(np.frombuffer(JPEG, np.uint8)),
        lambda: cv2.imdecode(JPEG, 1),
    ]
    same(attempt, calls)


NAMES = {
    **{"cv2": cv2, "np": np, "K": np.ones((3, 3), np.uint8), "TABLE": noise(256, 1)},
    **{"M": np.array([[0.9, 0.2, 1], [-0.1, 1.1, -2], [0.001, 0, 1]])},
    **{"MAP": noise(11, 9, 2).astype(np.float32) / 9},
}
# x and y are alike, and m is a mask.
CALLS = """
cv2.cvtColor(x, cv2.COLOR_BGR2RGB), cv2.cvtColor(x, cv2.COLOR_BGR2HSV), cv2.cvtColor(x, 4, dstCn=3)
cv2.cvtColor(x, cv2.COLOR_BGR2GRAY), cv2.cvtColor(src=x, code=cv2.COLOR_BGR2BGRA)
cv2.cvtColor(m, cv2.COLOR_GRAY2BGR), cv2.cvtColor(x, cv2.COLOR_BGRA2RGB), cv2.cvtColor(x, 1)
cv2.GaussianBlur(x, (5, 3), 0), cv2.blur(x, (3, 3)), cv2.boxFilter(x, -1, (2, 3))
cv2.medianBlur(x, 3), cv2.bilateralFilter(x, 3, 20, 20)
cv2.filter2D(x, -1, M), cv2.sepFilter2D(x, cv2.CV_64F, M[0], M[1])
cv2.Sobel(x, cv2.CV_64F, 1, 0), cv2.Scharr(x, -1, 0, 1), cv2.Laplacian(x, -1)
cv2.Canny(x, 50, 150), cv2.equalizeHist(m), cv2.applyColorMap(m, cv2.COLORMAP_JET)
cv2.erode(x, K), cv2.dilate(x, None, iterations=2), cv2.morphologyEx(x, cv2.MORPH_OPEN, K)
cv2.add(x, y), cv2.subtract(x, 7), cv2.subtract(255, x), cv2.absdiff(x, (1, 2, 3, 4))
cv2.multiply(x, y, scale=0.013), cv2.divide(x, 1.7), cv2.add(x, y, dtype=cv2.CV_32F)
cv2.addWeighted(x, 0.3, y, 0.9, 0.7), cv2.convertScaleAbs(x, alpha=1.1, beta=0.3)
cv2.bitwise_and(x, y, mask=m), cv2.bitwise_or(x, y), cv2.bitwise_xor(x, x), cv2.bitwise_not(x)
cv2.normalize(x, None, 0, 1, cv2.NORM_MINMAX, cv2.CV_32F), cv2.add(x, y, mask=m)
cv2.LUT(x, TABLE[0, :, 0]), cv2.LUT(x, TABLE), cv2.LUT(x, TABLE[..., 1] / 7)
cv2.threshold(x, 99.5, 200, cv2.THRESH_BINARY), cv2.threshold(x, 300, 1, cv2.THRESH_TRUNC)
cv2.adaptiveThreshold(m, 255, 0, 0, 5, 2), cv2.inRange(x, (9, 9, 9, 0), (200, 200, 200, 255))
cv2.flip(x, 0), cv2.flip(x, 1), cv2.flip(x, -1), cv2.transpose(x), [cv2.rotate(x, n) for n in range(3)]
[cv2.resize(x, (13, 9), interpolation=n) for n in range(7)], cv2.resize(x, x.shape[1::-1])
cv2.resize(x, None, fx=1.5, fy=2.5), cv2.resize(x, (0, 0), fx=np.float32(1.1), fy=0.7)
cv2.warpAffine(x, M[:2], (20, 9), borderValue=(1, 2, 3)), cv2.warpAffine(x, M[:2], (0, 0))
cv2.warpPerspective(x, M, (9, 20), flags=0, borderMode=cv2.BORDER_REFLECT)
cv2.remap(x, MAP, None, 1), cv2.remap(x, MAP[..., 0], MAP[..., 1], 0)
[cv2.copyMakeBorder(x, 1, 2, 0, 3, n) for n in range(5)], cv2.copyMakeBorder(x, 50, 0, 0, 0, 4)
[cv2.copyMakeBorder(x, 0, 2, 1, 0, 0, value=v) for v in (7, (1, 2, 3), (300, 2.5, -1), [9] * 3)]
cv2.split(x), cv2.merge([m, m, m]), cv2.merge(cv2.split(x)[::-1])
np.hstack([x, y]), np.vstack([m, m]), np.split(x, 3, 2), np.tile(m[..., None], (1, 1, 3))
np.take(x, [2, 1, 0], 2), np.roll(x, 3, 1), np.isin(m, [1, 2]), np.nan_to_num(x / 3)
(x / 7).sum(axis=-1, keepdims=True), x.mean(2), np.argmax(x, 2), (x == (1, 2, 3)).all(-1)
cv2.flip(x, 1, x) is x, x
cv2.flip(x[2:-1, 3:-4], -1, x[2:-1, 3:-4]), x
cv2.cvtColor(x, cv2.COLOR_BGR2RGB, x), cv2.subtract(x, 3, x), cv2.blur(x, (3, 3), dst=y), x, y
cv2.Canny(x, 50, 150, m), m
""".strip().split("\n")
AT_ONCE = """
cv2.flip(x[1:], 1, x[:-1]), x
cv2.blur(x[2:], (3, 3), x[:-2]), x
cv2.GaussianBlur(x, (9, 9), 0, x), cv2.bilateralFilter(x, 3, 9, 9, x), x
cv2.add(x, x, y, m), y
cv2.Canny(x, 50, 150, z := np.zeros(x.shape[:2], np.uint8)), z
cv2.resize(x, (9, 9), z := np.zeros((9, 9, 3), np.uint8)), z, cv2.resize(x, (9, 9), y), y
cv2.warpAffine(x, M[:2], x.shape[1::-1], y, borderMode=cv2.BORDER_TRANSPARENT), y
cv2.threshold(m, 0, 255, cv2.THRESH_OTSU), cv2.cvtColor(x[:4, :4], cv2.COLOR_BGR2YUV_I420)
cv2.rectangle(x, (1, 1), (5, 5), (1, 2, 3), -1) is x, cv2.circle(img=x, center=(3, 3), radius=2, color=9) is x, x
(z := cv2.flip(x, 0)), cv2.fillPoly(x, [np.int32([[0, 0], [9, 2], [3, 8]])], 5), cv2.flip(x, 1)
cv2.split(x, None), cv2.split(m), cv2.merge([x, m]), cv2.merge(mv=[m, m])
cv2.merge(x[:3])
cv2.add(x, np.float64([1, 2, 3])), cv2.add(x, np.float64([[1], [2], [3], [4]])), cv2.divide(2, x)
""".strip().split("\n")
REFUSED = """
cv2.resize(x, (9, 9), interpolation=99)
cv2.resize(x, (0, 0))
cv2.resize(x, (9.0, 9))
cv2.resize(x, (-1, 9))
cv2.resize(x, None, fx=0.001, fy=1)
cv2.resize(x, (9, 9), colour=1)
cv2.resize(x[:0], (9, 9))
cv2.warpAffine(x, M, (9, 9))
cv2.warpAffine(x, np.eye(2, 3, dtype=int), (9, 9))
cv2.warpPerspective(x, M[:2], (9, 9))
cv2.remap(x, MAP.astype(float), None, 1)
cv2.cvtColor(x, 4.0)
cv2.flip(x, True)
cv2.flip(x, 1, x[:, ::-1])
cv2.rotate(x, 1.0)
cv2.copyMakeBorder(x, -1, 0, 0, 0, 0)
cv2.copyMakeBorder(x, 1, 1, 1, 1, 0.0)
cv2.copyMakeBorder(x, 1, 1, 1, 1, 0, value='red')
cv2.GaussianBlur(x, (4, 4), 0)
cv2.add(x, y[1:])
cv2.add(x, np.zeros((8, 8, 3), np.uint8))
cv2.LUT(x, TABLE[0])
cv2.merge([m, m[1:]])
""".strip().split("\n")
FORMS = """x x[...,0] x[...,:1] np.dstack([x,x[...,0]]) x[::-1,::-1,::-1] x[2:-3,5:-1] x[::2,::3]
    x.transpose(1,0,2) x[:1,:1] x[:4,:1,0] x[:1,:3] x[:3,:3] x.astype(np.float32)/7
    (x.astype(np.float32)/7)[2:-3,5:-1] x.astype(np.uint16)*99 x.astype(np.int16)-99 x/7
    x.astype(np.int32) x>99""".split()


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    return write(tmp_path_factory.mktemp("pair"), [encode(photo(45, 34, n), "PNG") for n in (0, 1)])


def evaluate(pair, call, form="x"):
    x, y = (eval(form, {"x": cv2.imread(path), "np": np}) for path in pair)
    m = (np.atleast_3d(y)[..., 0] // 64).astype(np.uint8, order="C")
    return eval(call, {**NAMES, "x": x, "y": y, "m": m})


def evaluate_or_error(pair, call, form="x"):
    # These names make the loader hook what the cases call.
    _ = cv2.rectangle, cv2.circle, cv2.fillPoly
    return attempt(evaluate, pair, call, form)


def test_every_function_has_a_case():
    assert not [name for name in opencv.PURE if f"cv2.{name}(" not in "".join(CALLS)]


@pytest.mark.parametrize("call", CALLS)
def test_a_call_is_deferred(pair, call):
    assert_deferred(same(lambda call: evaluate(pair, call), [call]))


@pytest.mark.parametrize("call", CALLS + AT_ONCE)
def test_a_call_on_any_array(pair, call):
    # Those that OpenCV refuses come last, since they may make the loader stop deferring.
    forms = sorted(FORMS, key=lambda form: type(evaluate_or_error(pair, call, form)) is str)
    same(lambda form: evaluate_or_error(pair, call, form), forms)


@pytest.mark.parametrize("call", REFUSED)
def test_bad_arguments_raise_even_if_the_result_is_dropped(pair, call):
    assert type(evaluate_or_error(pair, call)) is str
    same(lambda call: evaluate_or_error(pair, call + " is None"), [call])


def test_arguments_are_changed_after_the_call(photos):
    def make(path):
        image, matrix, size = cv2.imread(path), np.eye(2, 3), [30, 20]
        table, buffer = noise(256, 1), noise(70, 80)
        results = cv2.warpAffine(image, matrix, size), cv2.LUT(image, table), resize(buffer, size)
        results += (cv2.flip(buffer, 1), cv2.add(resize(image, (70, 80)), buffer))
        matrix[:], size[:], table[:], buffer[:], image[:] = 0, (5, 5), 0, 0, 0
        return results

    assert_deferred(same(make, photos[:3]))


def test_batches_with_a_function_imported_by_name(photos):
    dataset = Calls(lambda path: resize(cv2.imread(path), (20, 16))[..., ::-1] / 255, photos[:6])
    assert_deferred(learned(compare(dataset)))


@pytest.mark.parametrize(
    "use",
    [
        lambda image: cv2.createCLAHE().apply(image),
        lambda image: np.frombuffer(memoryview(image), np.uint8).copy(),
        lambda image: cv2.UMat(image).get(),
    ],
)
def test_a_refusal_inside_a_broad_except(photos, use):
    def make(path):
        try:
            return use(cv2.imread(path, 0))
        except Exception:
            return "skipped"

    same(make, photos[:10], 2)


def test_a_crop_that_is_flipped_in_place_needs_no_copy_of_the_whole(photos):
    def make(path):
        whole = cv2.imread(path).astype(np.float32) / 255
        crop = whole[3:23, 5:29]
        cv2.flip(crop, 1, crop)
        cv2.flip(crop, 0, crop)
        return crop[1:, 2:].transpose(1, 0, 2)

    loader = compare(Calls(make, photos[:4]))
    assert not (learned(loader).on_threads or learned(loader).forced)


def test_floats_may_be_normalised_a_channel_at_a_time(photos):
    def make(path):
        image = cv2.resize(cv2.imread(path).astype(np.float32), (30, 20))
        tensor = torch.from_numpy(image.transpose(2, 0, 1))
        tensor[1].add_(0.5)
        before = tensor.clone()
        for plane, mean in zip(tensor, (1.5, 2.5, 3.5), strict=True):
            plane.sub_(mean).div_(0.3)
        return tensor, before

    assert not learned(compare(Calls(make, photos[:4]))).forced
