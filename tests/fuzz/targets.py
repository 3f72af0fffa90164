"""Fuzz targets: targets.py [--seconds S | --rounds N] [--first N] [TARGET ...]

A round is fixed by its number. It may refuse its input, but must not crash, hang or go wrong.
"""

import argparse
import contextlib
import faulthandler
import functools
import io
import itertools
import logging
import os
import random
import struct
import tarfile
import tempfile
import threading
import time
import warnings
import zlib
from pathlib import Path

import numpy as np
import tifffile
from chains import random_chain
from PIL import Image, features

import fastload as fl
from fastload import _core
from fastload import transforms as T
from fastload.deferral import blocks

CROP = T.RandomResizedCrop(12)
LIMITS = fl.Limits(pixels=1 << 20)
FILES_A_ROUND = 50
load = functools.partial(fl.Loader, output="numpy", num_threads=2, limits=LIMITS, seed=0)


def encoded(mode, format, size=(61, 47), **options):
    rng = np.random.default_rng(0)
    pixels = rng.integers(0, 256, (size[1] // 3, size[0] // 3, 3), np.uint8)
    image, buffer = Image.fromarray(pixels).resize(size), io.BytesIO()
    (image.convert("L") if mode == "I;16" else image).convert(mode).save(buffer, format, **options)
    return buffer.getvalue()


@functools.cache
def seeds():
    jpegs = [{}, {"progressive": True}, {"subsampling": 0, "optimize": True}]
    jpegs += [{"restart_marker_blocks": 3}, {"exif": exif_block()}]
    webps = [{}, {"lossless": True, "exif": exif_block()}]
    return [
        *(encoded(mode, "JPEG", **options) for mode in ("RGB", "L", "CMYK") for options in jpegs),
        *(encoded(mode, "PNG") for mode in ("RGB", "RGBA", "L", "LA", "P", "1", "I;16")),
        *(encoded("RGB", format) for format in ("GIF", "BMP", "TIFF", "PPM")),
        *(encoded("RGBA", "WEBP", **options) for options in webps if features.check("webp")),
    ]


def exif_block():
    tags = Image.Exif()
    tags.update({0x010F: "maker", 0x0112: 6, 0x0131: "software"})
    return tags.tobytes()


def damaged(data, rng):
    data = bytearray(data)
    for _ in range(rng.choice([1, 1, 2, 4, 12])):
        at = rng.randrange(min(len(data), rng.choice([40, 700, len(data)])) or 1)
        length, start = rng.choice([1, 1, 2, 4, 60]), rng.randrange(len(data) + 1)
        new = [rng.randbytes(length), b"\xff" * length, bytes(length), data[start : start + length]]
        data[at : at + rng.choice([length] * 6 + [0, 9])] = rng.choice(new)
    return bytes(data[: rng.randrange(len(data) + 1)] if rng.random() < 0.1 else data)


def with_right_checksums(png):
    """Or the damage would rarely get past them."""
    data, at = bytearray(png), 8
    while png.startswith(b"\x89PNG") and at + 12 <= len(data):
        end = at + 8 + int.from_bytes(data[at : at + 4], "big")
        if end + 4 <= len(data):
            data[end : end + 4] = zlib.crc32(data[at + 4 : end]).to_bytes(4, "big")
        at = end + 4
    return bytes(data)


def outcomes(loader):
    """Each batch's bytes, or its error."""
    batches, found = iter(loader), []
    for _ in range(len(loader)):
        try:
            found.append(next(batches)[0].tobytes())
        except (fl.DecodeError, ValueError) as error:
            assert error.index is not None
            found.append(type(error))
    return found


def sniffing(rng, folder):
    files = [damaged(rng.choice(seeds()), rng) for _ in range(FILES_A_ROUND)]
    files = [with_right_checksums(one) if rng.random() < 0.7 else one for one in files]
    is_masked = rng.random() < 0.2
    source = fl.Files(files, masks=files if is_masked else None)
    outcomes(load(source, transform=CROP, cache=rng.choice([None, "1MB"])))


@functools.cache
def deep_seeds():
    values, files = np.random.default_rng(0).integers(0, 900, (5, 40, 37)), []
    layouts = [{"planarconfig": "separate"}, {"planarconfig": "contig"}, {}]
    for at, (compression, layout, dtype) in enumerate(
        itertools.product([None, "lzw", "zlib", "packbits"], layouts, ["u1", ">u2", "<u2", "f4"])
    ):
        array = values.transpose(1, 2, 0) if at % 8 < 4 and layout != layouts[0] else values
        tifffile.imwrite(
            buffer := io.BytesIO(),
            (array // (1 + at % 3 * 200)).astype(dtype),
            photometric="minisblack",
            compression=compression,
            predictor=compression in ("lzw", "zlib") and at % 2 == 1,
            bigtiff=at % 5 == 0,
            **layout,
            **({"tile": (16, 16)} if at % 7 < 3 else {"rowsperstrip": 9}),
        )
        files.append(buffer.getvalue())
    files += [encoded(mode, "TIFF", compression="tiff_lzw") for mode in ("RGBA", "LA", "I;16")]
    return files + [encoded(mode, "PNG") for mode in ("RGBA", "LA", "P", "I;16")] * 3


def deep(rng, folder):
    """Every mode and field. A file of over a megabyte is read in ranges."""
    files = [
        with_right_checksums(damaged(rng.choice(deep_seeds()), rng)) for _ in range(FILES_A_ROUND)
    ]
    (folder / "large").write_bytes(files[0].ljust(1_100_000, b"\0"))
    files[0] = folder / "large"
    mode = rng.choice([None, "L", "RGB", "RGBA", "unchanged", "unchanged", "unchanged"])
    background = None if mode in ("RGBA", "unchanged") else rng.choice([None, 9])
    masks = files if rng.random() < 0.2 else None
    source = fl.Files(files, masks=masks, mode=mode, background=background)
    chain = T.Compose([CROP, T.RandomHorizontalFlip(), T.ToDtype("float32")])
    outcomes(load(source, transform=chain, cache=rng.choice([None, "1MB"])))
    if rng.random() < 0.2:
        fl.check(source, limits=LIMITS, num_threads=2)


def exif(rng, folder):
    """Whatever the block holds, the photo loads, in one of its eight orientations."""
    files = []
    for _ in range(FILES_A_ROUND):
        block = b"Exif\0\0" + damaged(exif_block()[6:], rng)
        jpeg, png = seeds()[0], seeds()[15]
        files.append(jpeg[:2] + b"\xff\xe1" + struct.pack(">H", len(block) + 2) + block + jpeg[2:])
        chunk = struct.pack(">I", len(block) - 6) + b"eXIf" + block[6:] + bytes(4)
        files.append(with_right_checksums(png[:33] + chunk + png[33:]))
        key, text = rng.choice(
            [
                (b"XML:com.adobe.xmp", b'tiff:Orientation="6"'),
                (b"Raw profile type exif", b"\nexif\n9\n" + block.hex().encode()),
            ]
        )
        kind, body = rng.choice(
            [(b"tEXt", text), (b"zTXt", b"\0" + zlib.compress(text)), (b"iTXt", bytes(4) + text)]
        )
        body = key + b"\0" + damaged(body, rng)
        chunk = struct.pack(">I", len(body)) + kind + body + bytes(4)
        files.append(with_right_checksums(png[:33] + chunk + png[33:]))
    for (image,) in load(fl.Files(files), None):
        assert sorted(image.shape) == [3, 47, 61]


def jpeg_index(rng, folder):
    files = [damaged(large_jpeg(rng.randrange(3), rng.random() < 0.4), rng) for _ in range(10)]
    seeking, plain = (load(fl.Files(files), transform=CROP, index=on) for on in (True, False))
    for _ in range(3):
        assert outcomes(seeking) == outcomes(plain)


@functools.cache
def large_jpeg(subsampling, progressive=False):
    return encoded(
        "RGB", "JPEG", (210, 150), quality=95, subsampling=subsampling, progressive=progressive
    )


def index_file(rng, folder):
    """Damage that the checksum finds changes no pixel. Forged records stay in bounds."""
    path, source = folder / "index", fl.Files([large_jpeg(kind) for kind in range(3)] * 2)
    path.unlink(missing_ok=True)
    with load(source, transform=CROP, index=path) as loader:
        expected = outcomes(loader)
    data, is_forged = path.read_bytes(), rng.random() < 0.7
    body = damaged(data[24:], rng)
    forged = data[:16] + struct.pack("<II", len(body), zlib.crc32(body)) + body
    path.write_bytes(forged if is_forged else damaged(data, rng))
    with load(source, transform=CROP, index=path) as loader:
        assert outcomes(loader) == expected or is_forged


def tar(rng, folder):
    buffer, format = io.BytesIO(), rng.choice([tarfile.GNU_FORMAT, tarfile.PAX_FORMAT])
    with tarfile.open(fileobj=buffer, mode="w", format=format) as archive:
        for stem in ("é" * 70, "b"):
            for key, data in (("cls", b"1"), ("gif", seeds()[22][:900])):
                member = tarfile.TarInfo(f"{stem}.{key}")
                member.size = len(data)
                archive.addfile(member, io.BytesIO(data))
    data = bytearray(buffer.getvalue())
    at = 512 * rng.randrange(12)
    block = bytearray(damaged(data[at : at + 512], rng).ljust(512, b"\0")[:512])
    if data[at + 257 : at + 262] == b"ustar":
        block[rng.randrange(100, 160)] = rng.choice(b"0127-_ LKxg\x80\xff")
        block[148:156] = b"%06o\0 " % (sum(block) - sum(block[148:156]) + 256)
    data[at : at + 512] = block
    (folder / "a.tar").write_bytes(damaged(data, rng) if rng.random() < 0.2 else data)
    try:
        source = fl.Tars(folder / "a.tar")
    except (fl.DecodeError, FileNotFoundError, ValueError) as error:
        assert "a.tar" in str(error)
    else:
        outcomes(load(source))


def chains(rng, folder):
    """Any chain on any size: the same bytes by every route, and no label that was not there."""
    width, height = rng.choice([(1, 1), (1, 5000), (5000, 1), (2, 3), (17, 64), (130, 67)])
    pixels = np.random.default_rng(rng.getrandbits(32)).integers(
        0, 256, (height, width, 3), np.uint8
    )
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, rng.choice(["JPEG", "PNG"]))
    source = fl.Files([buffer.getvalue()] * 2, masks=[pixels[..., 0] % 2 * 7] * 2, mask_fill=9)
    chain, results = random_chain(rng), []
    for kernels, options in [(0, {}), (-1, {"cache": "9MB", "channels_last": True})]:
        _core.use_kernels(_core.usable_kernels()[kernels])
        try:
            batches = list(load(source, transform=chain, **options))
        except ValueError as error:
            assert error.index is not None, chain
            batches = []
        finally:
            _core.use_kernels(_core.usable_kernels()[0])
        for images, masks in batches:
            assert images.shape[-2:] == masks.shape[-2:], chain
            assert np.isin(masks, [0, 7, 9]).all(), chain
        results.append([[part.tobytes() for part in batch] for batch in batches])
    assert results[0] == results[1], chain


def recorded_step(rng, node):
    def side():
        return rng.choice([1, 2, 3, 4, rng.randint(5, 140)])

    def values(*shape, dtype="uint8"):
        array = np.frombuffer(rng.randbytes(int(np.prod(shape))), np.uint8).reshape(shape)
        return _core.Node(*shape, dtype, array.astype(dtype))

    size, radii = (side(), side()), (rng.uniform(0, 7.7) ** 2, rng.choice([0, 1, 2.5, 60]))
    x, y, tag = rng.randrange(node.width), rng.randrange(node.height), rng.randint(1, 8)
    part = rng.randint(1, node.width - x), rng.randint(1, node.height - y)
    dtype = rng.choice(["uint8"] * 5 + ["int16", "float32", "int64"])
    steps = [
        node.then("crop", (x, y, *part), part),
        node.then("orient", (tag,), (node.height, node.width) if tag > 4 else None),
        node.with_channels(rng.choices(range(node.channels), k=rng.randint(1, 4))),
        node.then("paste", (x - 3, y - 3), operand=values(node.channels, *size, dtype=node.dtype)),
    ]
    if node.dtype == "uint8":
        matrix = [rng.uniform(-2, 2) for _ in range(6)]
        steps += [
            node.then(rng.choice(["box_blur", "gaussian_boxes"]), radii),
            node.then("resize_as_torch", (*size[::-1], rng.choice([1, 2])), size),
            node.then("warp", (*size, rng.randrange(3), *matrix, 0, 0), size),
            node.then(
                "lookup", operand=values(rng.choice([1, node.channels]), 1, 256, dtype=dtype)
            ),
        ]
    return rng.choice(steps)


def recorded(rng, folder):
    """The ops that only deferred pixels use: the same bytes from every build of the kernels."""
    shape = rng.choice([1, 3]), *rng.choice([(1, 1), (1, 300), (300, 1), (2, 3), (67, 130)])
    pixels = np.random.default_rng(rng.getrandbits(32)).integers(0, 256, shape, np.uint8)
    node, results = _core.Node(*shape, "uint8", pixels), set()
    for _ in range(rng.randint(1, 5)):
        node = recorded_step(rng, node)
    block = _core.Block([node], rng.choice(["nchw", "nhwc"]))
    for kernels in reversed(_core.usable_kernels()):  # which ends with the default
        _core.use_kernels(kernels)
        results.add(blocks.force(block, "").tobytes())
    assert len(results) == 1


def threads(rng, folder):
    """Shared caches and indexes, slow and bad files, early breaks, a close from another thread."""
    kinds = [
        large_jpeg(0),
        large_jpeg(2),
        large_jpeg(2, True),
        seeds()[15],
        seeds()[22],
        seeds()[-1],
        b"bad",
    ]
    # Files that differ leave the index something to learn in later epochs.
    files = [kinds[at % len(kinds)] + bytes(at) for at in range(40)]
    if rng.random() < 0.5:  # sanitize.py makes files of this name slow
        for at, data in enumerate(files):
            files[at] = folder / f"{at}.jpg"
            files[at].write_bytes(data)
    options = {"cache": rng.choice([None, "200kB"]), "on_error": rng.choice(["skip", "replace"])}
    mix = rng.choice([None, T.MixUp(1.0, 40)])
    chain = T.Compose([CROP, T.ToTensor()])
    loader = load(
        fl.Files(files, range(40)),
        8,
        True,
        transform=chain,
        num_threads=4,
        index=rng.choice([True, folder / f"{rng.random()}.index"]),
        batch_transform=mix,
        **options,
    )
    list(itertools.islice(loader, rng.randrange(6)))
    batches = loader.forever()
    closer = threading.Timer(rng.random() / 30, loader.close)
    closer.start()
    with contextlib.suppress(RuntimeError):
        for _ in batches:
            loader.stats()
    closer.join()


TARGETS = {
    target.__name__: target
    for target in (sniffing, deep, exif, jpeg_index, index_file, tar, chains, recorded, threads)
}


def main():
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("targets", nargs="*", default=list(TARGETS))
    parser.add_argument("--rounds", type=int, default=60)
    parser.add_argument("--seconds", type=float)
    parser.add_argument("--first", type=int, default=0)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    logging.disable()
    for name in options.targets:
        start, done = time.monotonic(), 0
        with tempfile.TemporaryDirectory() as folder:
            while (
                time.monotonic() - start < options.seconds
                if options.seconds
                else done < options.rounds
            ):
                faulthandler.dump_traceback_later(120, exit=True)
                try:
                    TARGETS[name](random.Random(options.first + done), Path(folder))
                except BaseException:
                    print(f"{name}: round {options.first + done} failed", flush=True)
                    raise
                done += 1
        print(f"{name}: {done} rounds, core in {os.path.dirname(_core.__file__)}", flush=True)


if __name__ == "__main__":
    main()
