"""Files turn exactly where Pillow's exif_transpose turns them."""

import struct
import zlib

import numpy as np
import pytest
from PIL import Image
from support import chunk, encode, exif, first, loaded, noise, photo, pillow, planes, png, tiff

import fastload as fl

IMAGE = photo(40, 30)


def xmp(tag, form='<d tiff:Orientation="{}"/>'):
    return form.format(tag).encode()


def profile(tag):
    data = exif(tag).tobytes()
    return b"\nexif\n%8d\n%s\n%s\n" % (
        len(data),
        data[:9].hex().encode(),
        data[9:].hex().upper().encode(),
    )


def in_png(*chunks, is_late=False):
    return png(np.asarray(IMAGE), 2, 8, **{"after" if is_late else "before": b"".join(chunks)})


def in_jpeg(*bodies):
    file = encode(IMAGE)
    segments = (b"\xff\xe1" + struct.pack(">H", len(body) + 2) + body for body in bodies)
    return file[:2] + b"".join(segments) + file[2:]


def with_tags(*tags):
    """Each is a type, a count and four bytes. Two numbers for a ratio follow, at 60."""
    entries = b"".join(struct.pack("<HHI4s", 0x112, *tag) for tag in tags)
    block = b"II*\0" + struct.pack("<IH", 8, len(tags)) + entries
    return b"Exif\0\0" + block.ljust(60, b"\0") + struct.pack("<II", 12, 2)


XMP_KEY, PROFILE_KEY = b"XML:com.adobe.xmp\0", b"Raw profile type exif\0"
XMP_SEGMENT = b"http://ns.adobe.com/xap/1.0/\0"
TURNED = {
    **{f"XMP in {format}": encode(IMAGE, format, xmp=xmp(6)) for format in ("JPEG", "WEBP")},
    "XMP in TIFF": encode(IMAGE, "TIFF", tiffinfo={700: xmp(6)}),
    "XMP in a palette TIFF": encode(IMAGE.convert("P"), "TIFF", tiffinfo={700: xmp(8)}),
    "an XMP element": encode(IMAGE, xmp=xmp(8, "<tiff:Orientation>{}</tiff:Orientation>")),
    "XMP beside EXIF with no tag": in_jpeg(with_tags(), XMP_SEGMENT + xmp(6)),
    "the last XMP": in_jpeg(XMP_SEGMENT + xmp(1), XMP_SEGMENT + xmp(6)),
    "EXIF in two segments": in_jpeg(exif(6).tobytes()[:12], b"Exif\0\0" + exif(6).tobytes()[12:]),
    "the first tag": in_jpeg(with_tags((3, 1, b"\6"), (3, 1, b"\1"))),
    "a signed tag": in_jpeg(with_tags((8, 1, b"\6"))),
    "a ratio": in_jpeg(with_tags((5, 1, b"<"))),
    "a float": in_jpeg(with_tags((11, 1, struct.pack("<f", 6)))),
    "iTXt": in_png(chunk(b"iTXt", XMP_KEY + b"\0\0en\0\0" + xmp(6))),
    "packed iTXt": in_png(chunk(b"iTXt", XMP_KEY + b"\1\0\0\0" + zlib.compress(xmp(6)))),
    "late tEXt": in_png(chunk(b"tEXt", XMP_KEY + xmp(6)), is_late=True),
    "a raw profile": in_png(chunk(b"tEXt", PROFILE_KEY + profile(6))),
    "a packed profile": in_png(chunk(b"zTXt", PROFILE_KEY + b"\0" + zlib.compress(profile(7)))),
    "EXIF as text": in_png(chunk(b"tEXt", b"exif\0" + exif(6).tobytes())),
    "the last eXIf": in_png(*(chunk(b"eXIf", exif(tag).tobytes()[6:]) for tag in (1, 6))),
}
UPRIGHT = {
    "EXIF before XMP": encode(IMAGE, exif=exif(1), xmp=xmp(6)),
    "a void tag before XMP": encode(IMAGE, exif=exif(0), xmp=xmp(6)),
    "single quotes": encode(IMAGE, xmp=xmp(6, "<d tiff:Orientation='{}'/>")),
    "a byte": in_jpeg(with_tags((1, 1, b"\6"))),
    "eXIf before a profile": in_png(
        chunk(b"eXIf", exif(1).tobytes()[6:]), chunk(b"tEXt", PROFILE_KEY + profile(6))
    ),
    "a damaged zTXt": in_png(chunk(b"zTXt", XMP_KEY + b"\0junk")),
    "another key": in_png(chunk(b"tEXt", b"Comment\0" + xmp(6))),
}


@pytest.mark.parametrize("name", TURNED | UPRIGHT)
def test_a_file_turns_where_pillow_turns_it(name):
    file = (TURNED | UPRIGHT)[name]
    assert loaded(file).shape == ((3, 40, 30) if name in TURNED else (3, 30, 40))
    assert np.array_equal(loaded(file), planes(pillow(file)))
    assert loaded(fl.Image(file, orientation="stored")).shape == (3, 30, 40)
    assert bool(fl.check(fl.Files([file])).orientations) == (name in TURNED)


@pytest.mark.parametrize("tag", range(2, 9))
@pytest.mark.parametrize("options", [{}, {"compression": "tiff_lzw"}])
@pytest.mark.parametrize("mode", ["RGB", "P"])
def test_a_tiff_obeys_orientation_and_the_rule_for_masks(tag, options, mode):
    stored = photo(30, 30).convert(mode)
    file, mask = encode(stored, "TIFF", exif=exif(tag), **options), noise(30, 30)[..., 0]
    assert np.array_equal(loaded(file), planes(pillow(file)))
    with pytest.raises(ValueError, match="orientation="):
        first(fl.Files([file], masks=[mask]))
    for orientation, wanted in (("stored", stored.convert("RGB")), ("upright", pillow(file))):
        images, masks = first(fl.Files([file], masks=[mask], orientation=orientation))
        assert np.array_equal(images[0], planes(wanted))
        assert np.array_equal(masks[0], mask)


def test_bands_turn_too():
    array = noise(40, 30, 5)
    file = tiff(array, photometric=1, planarconfig="contig", extratags=[(274, "H", 1, 6)])
    assert np.array_equal(loaded(fl.Image(file, mode="unchanged")), planes(np.rot90(array, -1)))


def boxes_on_a_turned_photo(box, orientation="auto", **options):
    file = encode(Image.new("RGB", (400, 300)), exif=exif(6))  # shown 300 wide and 400 high
    sample = fl.Image(file, orientation=orientation), fl.Boxes([box], "xyxy", **options)
    return first([sample])[1][0][0].tolist()


@pytest.mark.parametrize("box", [[200, 50, 302, 150], [50, 200, 150, 315], [0, 0, 390, 390]])
def test_a_small_overshoot_is_no_evidence_of_a_frame(box):
    with pytest.raises(ValueError, match="orientation="):
        boxes_on_a_turned_photo(box)


def test_a_box_that_fits_one_frame_but_for_an_overshoot_is_in_that_frame():
    assert boxes_on_a_turned_photo([200, 50, 302, 403]) == [200, 50, 302, 403]
    assert boxes_on_a_turned_photo([200, 50, 403, 150]) == [150, 200, 250, 403]


@pytest.mark.parametrize(
    ("canvas", "orientation"), [((400, 300), "stored"), ((300, 400), "upright")]
)
def test_a_canvas_in_the_other_frame_names_the_tag(canvas, orientation):
    with pytest.raises(ValueError, match=r"sizes differ.*EXIF tag"):
        boxes_on_a_turned_photo([1, 1, 5, 5], orientation, canvas_size=canvas)
