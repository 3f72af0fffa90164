import fcntl
import itertools
import os
import shutil
import subprocess
import warnings

import numpy as np
import pytest
from native_build import build
from PIL import Image
from support import as_bytes, crop_to, encode, noise, photo, python_command

import fastload as fl
from fastload import _core
from fastload import transforms as T
from fastload.native import index

CROPS = T.RandomResizedCrop(48, (0.01, 1), interpolation="nearest")
KINDS = [
    {"subsampling": 0, "quality": 100},
    {"subsampling": 1, "quality": 90, "optimize": True},
    {"subsampling": 2, "quality": 30},
    {"subsampling": 2, "quality": 95, "restart_marker_blocks": 3},
    {"subsampling": 0, "quality": 80, "restart_marker_rows": 2, "optimize": True},
    {"quality": 90, "progressive": True},
    {"subsampling": 1, "quality": 100, "progressive": True, "restart_marker_blocks": 7},
]


def write_kinds(folder, width, height):
    images = (
        photo(width, height),
        photo(width, height).convert("L"),
        Image.fromarray(noise(width, height) // 3),
    )
    for number, options in enumerate(KINDS):
        for which, image in enumerate(images):
            image.save(folder / f"{number}-{which}.jpg", **options)
    return sorted(map(str, folder.glob("*.jpg")))


@pytest.fixture(scope="module")
def kinds(tmp_path_factory):
    return write_kinds(tmp_path_factory.mktemp("kinds"), 403, 301)


@pytest.fixture
def every_size():
    before = _core.seek_from(0)
    yield
    _core.seek_from(before)


def loader_of(paths, transform=CROPS, **options):
    return fl.Loader(
        fl.Files(paths), 6, transform=transform, **{"seed": 0, "num_threads": 3, **options}
    )


def epochs(loader, count=3):
    return [as_bytes(loader) for _ in range(count)]


def learned(loader):
    return loader._runtime.resources.index.native.learned


def test_seeking_changes_no_byte(each_build, kinds):
    seeking = loader_of(kinds * 3)
    assert epochs(seeking, 6) == epochs(loader_of(kinds * 3, index=False), 6)
    assert learned(seeking) > 1000


def test_every_real_jpeg_at_every_scale(data, every_size):
    paths = [
        path for path in sorted(data.rglob("*")) if path.suffix.lower() in (".jpg", ".jpeg", ".mpo")
    ]
    assert len(paths) > 400
    # The scale follows from how far a crop is shrunk, and only large crops are scaled.
    transforms = [CROPS] + [
        T.Compose([T.RandomCrop(side), T.Resize(8)]) for side in (520, 1040, 1900, 2060)
    ]

    def results(path, transform, **options):
        try:
            return as_bytes(
                fl.Loader(
                    fl.Files([path] * 3), 3, transform=transform, seed=0, num_threads=1, **options
                )
            )
        except (OSError, ValueError) as error:
            return str(error)

    for path in paths:
        for transform in transforms if path.stat().st_size > 200_000 else transforms[:1]:
            assert results(path, transform) == results(path, transform, index=False), path


@pytest.fixture(scope="module")
def fuzzer(tmp_path_factory):
    return build(
        "fuzz_jpeg", tmp_path_factory.mktemp("fuzz"), ("base", "kernels", "steps", "ops", "codecs")
    )


def test_real_jpegs_whole_and_damaged_at_random_scales(data, fuzzer):
    paths = [*data.glob("formats/jpeg/**/*.jpg"), *data.glob("photos/*/*")]
    assert (
        int(subprocess.check_output([fuzzer, str(2 * len(paths)), *sorted(paths)]).split()[0]) > 500
    )


def test_every_sampling_at_random_scales(data, fuzzer):
    paths = sorted(data.glob("formats/jpeg/jpegn/test.4*.jpg"))
    assert any("410" in path.name for path in paths)
    assert int(subprocess.check_output([fuzzer, "300", *paths]).split()[0]) > 300


def with_widest_symbols(length):
    """A grey JPEG in which every code has this length, and every magnitude the most bits."""

    def segment(marker, body):
        return bytes([0xFF, marker]) + (len(body) + 2).to_bytes(2, "big") + body

    def table(kind, symbols):
        counts = bytes(len(symbols) * (bits == length) for bits in range(1, 17))
        return segment(0xC4, bytes([kind]) + counts + bytes(symbols))

    rng, first, second = np.random.default_rng(length), "0" * length, "1".zfill(length)
    bits = ""
    for block in range(64):
        bits += first + ("10000000000", "01111111111")[block % 2]
        bits += "".join(f"{first}{value:010b}" for value in rng.integers(1024, size=block))
        bits += second * (block < 63)
    bits += "1" * (-len(bits) % 8)
    coded = int(bits, 2).to_bytes(len(bits) // 8, "big").replace(b"\xff", b"\xff\0")
    head = segment(0xDB, b"\0" + b"\1" * 64) + segment(0xC0, bytes([8, 0, 64, 0, 64, 1, 1, 17, 0]))
    head += table(0, [11]) + table(16, [10, 0]) + segment(0xDA, bytes([1, 1, 0, 0, 63, 0]))
    return b"\xff\xd8" + head + coded + b"\xff\xd9"


@pytest.mark.parametrize("length", [2, 8, 9, 10, 16])
def test_the_widest_symbols_fit_the_reader(tmp_path, fuzzer, length):
    (tmp_path / "wide.jpg").write_bytes(with_widest_symbols(length))
    assert int(subprocess.check_output([fuzzer, "40", tmp_path / "wide.jpg"]).split()[0]) > 30


@pytest.mark.parametrize("progressive", [None, 1])
def test_fuzzed_files_decode_as_without_seeking_and_stay_in_bounds(tmp_path, fuzzer, progressive):
    """FASTLOAD_FUZZ_ROUNDS makes it longer."""
    rounds = os.environ.get("FASTLOAD_FUZZ_ROUNDS", "2000")
    paths = write_kinds(tmp_path, 91, 70)
    paths = [path for path in paths if Image.open(path).info.get("progressive") == progressive]
    spliced, abandoned = map(int, subprocess.check_output([fuzzer, rounds, *paths]).split())
    assert spliced > 1000
    assert abandoned > 100


def outcomes(files, **options):
    loader = fl.Loader(fl.Files(files), output="numpy", on_error="skip", seed=0, **options)
    return as_bytes(loader), sorted(error.index for error in loader.errors)


def test_with_any_bit_flipped_a_progressive_jpeg_decodes_as_libjpeg_does(every_size):
    whole = encode(photo(24, 24).convert("L"), quality=60, progressive=True)
    flips = itertools.product(range(whole.index(b"\xff\xc4"), len(whole)), range(8))
    files = [whole[:at] + bytes([whole[at] ^ 1 << bit]) + whole[at + 1 :] for at, bit in flips]
    assert outcomes(files) == outcomes(files, index=False)


def test_a_table_with_the_code_of_all_ones_is_refused_either_way(every_size):
    whole = encode(photo(24, 24), progressive=True)
    start = whole.rindex(b"\xff\xc4") + 2
    end = start + int.from_bytes(whole[start : start + 2], "big")
    table = bytearray(whole[start + 2 : end]) + b"\x01"
    table[len(table[:17].rstrip(b"\0")) - 1] += 1
    file = whole[:start] + (len(table) + 2).to_bytes(2, "big") + table + whole[end:]
    assert outcomes([whole, file])[1] == outcomes([whole, file], index=False)[1] == [1]


def test_the_index_stays_within_two_percent_and_its_cap(kinds, monkeypatch):
    loader = loader_of(kinds)
    expected = epochs(loader)
    empty = _core.Indexes(min(index.host.memory() // 64, 4 << 30)).used
    assert (
        0
        < loader._runtime.resources.index.native.used - empty
        <= 0.02 * sum(map(os.path.getsize, kinds))
    )
    monkeypatch.setattr(index, "_MOST_BYTES", 5000)
    capped = loader_of(kinds)
    assert epochs(capped) == expected
    assert 0 < learned(capped) < learned(loader)


def test_a_file_that_changed_is_not_read_through_its_old_index(tmp_path):
    path, corner = tmp_path / "a.jpg", crop_to((300, 300), 200, 200, 300, 300)
    loader = loader_of([path], corner, index=tmp_path / "index")
    for seed in range(3):
        file = encode(photo(300, 300, seed), quality=95).ljust(60_000, b"\0")
        path.write_bytes(file)
        os.utime(path, (0, 0))  # the same size, inode and time
        assert epochs(loader) == epochs(loader_of([file], corner, index=False))


def test_a_later_run_learns_nothing_anew(kinds, tmp_path):
    first = loader_of(kinds, index=tmp_path / "new" / "index")
    expected = epochs(first, 1)
    second = loader_of(kinds, index=tmp_path / "new" / "index")
    assert epochs(second, 1) == expected
    assert learned(first) > learned(second) == 0
    assert os.listdir(tmp_path / "new") == ["index"]


def test_ranks_add_to_one_file(kinds, tmp_path):
    script = """
        source = fl.Files(sys.argv[2:])
        loader = fl.Loader(source, 9, transform=T.CenterCrop(9), index=sys.argv[1], output="numpy")
        next(loader.forever())
    """
    ranks = [
        subprocess.Popen(python_command(script, tmp_path / "index", *kinds[rank::2]))
        for rank in range(2)
    ]
    assert [rank.wait() for rank in ranks] == [0, 0]
    after = loader_of(kinds, T.CenterCrop(9), index=tmp_path / "index")
    list(after)
    assert learned(after) == 0


def test_the_format_of_version_1_still_opens(tmp_path):
    """A generated photo, and the index that version 1 wrote for it."""
    stored = os.path.join(os.path.dirname(__file__), "stored")
    shutil.copy(os.path.join(stored, "version1.index"), tmp_path)
    source = fl.Files(["photo.jpg"], root=stored)
    loader, plain = (
        fl.Loader(source, transform=T.CenterCrop(9), index=where)
        for where in (tmp_path / "version1.index", False)
    )
    assert as_bytes(loader) == as_bytes(plain)
    assert learned(loader) == 0


@pytest.mark.parametrize(
    "damage",
    [
        lambda old: b"",
        lambda old: old[:9],
        lambda old: old[:-5],
        lambda old: old[:500] + b"\x55" * 300 + old[800:],
        lambda old: old[:16] + b"\xff" * 99,
    ],
)
def test_a_damaged_file_is_not_trusted_and_is_made_again(kinds, tmp_path, damage):
    path = tmp_path / "index"
    expected = epochs(loader_of(kinds, index=path), 1)
    whole = path.read_bytes()
    path.write_bytes(damage(whole))
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert epochs(loader_of(kinds, index=path), 1) == expected
    assert len(path.read_bytes()) == len(whole)


@pytest.mark.parametrize(
    ("content", "cause"),
    [(b"my notes", "not an index"), (b"fastload index\2\0...", "another version")],
)
def test_a_foreign_file_is_never_overwritten(kinds, tmp_path, content, cause):
    (tmp_path / "taken").write_bytes(content)
    with (
        pytest.warns(UserWarning, match=f"taken.*{cause}"),
        loader_of(kinds, index=tmp_path / "taken") as loader,
    ):
        assert epochs(loader) == epochs(loader_of(kinds))
    assert (tmp_path / "taken").read_bytes() == content


def test_a_place_that_cannot_be_written_costs_only_a_warning(kinds, tmp_path):
    for path in (tmp_path, f"{kinds[0]}/index"):
        with pytest.warns(UserWarning, match="cannot keep the index"):
            assert sum(len(images) for (images,) in loader_of(kinds, index=path)) == len(kinds)


def test_a_save_removes_the_drafts_of_killed_ones(kinds, tmp_path):
    (tmp_path / "kept.index.0123abcd.tmp").write_bytes(b"half")
    (tmp_path / "kept.index.notes.tmp").write_bytes(b"the user's")
    with loader_of(kinds, index=tmp_path / "kept.index") as loader:
        list(loader)
    assert {path.name for path in tmp_path.glob("kept*")} == {"kept.index", "kept.index.notes.tmp"}


def test_a_folder_that_stays_locked_does_not_hold_a_save_up(kinds, tmp_path, monkeypatch):
    monkeypatch.setattr(fl.native.index, "_LONGEST_WAIT", 0.05)
    descriptor = os.open(tmp_path, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        with loader_of(kinds, index=tmp_path / "kept.index") as loader:
            list(loader)
    finally:
        os.close(descriptor)
    assert (tmp_path / "kept.index").stat().st_size > 100
