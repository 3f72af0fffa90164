"""Tars, Hugging Face columns and slow storage."""

import io
import os
import pickle
import subprocess
import sys
import tarfile
from pathlib import Path

import datasets
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from support import ROOT, as_bytes, encode, run_python

import fastload as fl
from fastload import transforms as T
from fastload.sources.tars import index as tar_index


def tar(entries, format=tarfile.PAX_FORMAT, mode="w"):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode=mode, format=format) as archive:
        for name, data in entries.items():
            member = tarfile.TarInfo(name)
            member.size, member.mtime = len(data), 0.5
            archive.addfile(member, io.BytesIO(data))
    return buffer.getvalue()


def write_shards(folder, photos, prefix="", format=tarfile.PAX_FORMAT):
    for shard in range(len(photos) // 4):
        entries = {"README.md": b"x", f"{prefix}._0.jpg": b"litter"}
        for number in range(4 * shard, 4 * shard + 4):
            entries[f"{prefix}{number}.cls"] = b"%d\n" % number
            entries[f"{prefix}{number}.JPG"] = Path(photos[number]).read_bytes()
        (folder / f"part-{shard:02}.tar").write_bytes(tar(entries, format))


def loaded(source, **options):
    loader = fl.Loader(source, 5, True, seed=0, transform=T.RandomResizedCrop(16), **options)
    return as_bytes(loader) + as_bytes(loader)


@pytest.mark.parametrize("format", [tarfile.USTAR_FORMAT, tarfile.GNU_FORMAT, tarfile.PAX_FORMAT])
@pytest.mark.parametrize("prefix", ["", "./", "é" * 40 + ".d/" + "b" * 60 + "/"])
def test_tars_give_the_batches_of_plain_files(photos, tmp_path, format, prefix):
    write_shards(tmp_path, photos, prefix, format)
    files = fl.Files(photos, range(24))
    assert loaded(fl.Tars(tmp_path / "part-{00..05}.tar"), cache="9MB") == loaded(files)
    assert loaded(fl.Tars(tmp_path / "*.tar").subset([9, 2])) == loaded(files.subset([9, 2]))
    assert loaded(pickle.loads(pickle.dumps(fl.Tars(tmp_path)))) == loaded(files)


@pytest.mark.parametrize(
    "label", [b"7", b" 7\r\n", b"\xef\xbb\xbf7", "7\r\n".encode("utf-16"), b"007"]
)
def test_labels_as_editors_save_them(photos, tmp_path, label):
    (tmp_path / "a.tar").write_bytes(tar({"0.jpg": b"x", "0.cls": label}))
    assert fl.Tars(tmp_path).targets == [7]


def test_masks_text_and_paths(photos, tmp_path):
    mask = encode(Image.new("L", (80, 120), 3), "PNG")
    entries = {"a.jpg": Path(photos[0]).read_bytes(), "a.seg.png": mask, "a.txt": b"a cat"}
    (tmp_path / "a.tar").write_bytes(tar(entries))
    with pytest.raises(ValueError, match=r"a\.tar/a\.jpg has the images jpg, seg\.png"):
        fl.Tars(tmp_path)
    source = fl.Tars(tmp_path, mask="seg.png", label="txt", with_paths=True)
    ((_, masks, captions, paths),) = fl.Loader(source)
    assert (masks.unique().tolist(), captions, paths) == (
        [3],
        ["a cat"],
        [f"{tmp_path}/a.tar/a.jpg"],
    )


@pytest.mark.parametrize("length", [0, 100, 1536, 2000, 4608, 9216])
def test_a_cut_off_shard_is_named(tmp_path, length):
    (tmp_path / "a.tar").write_bytes(tar({"0.jpg": b"x" * 3000, "1.jpg": b"x" * 3000})[:length])
    with pytest.raises(fl.DecodeError, match=r"a\.tar: the archive is cut off"):
        fl.Tars(tmp_path)


def test_other_faults_are_named(photos, tmp_path):
    write_shards(tmp_path, photos[:4])
    source = fl.Tars(tmp_path)
    os.truncate(tmp_path / "part-00.tar", 20000)
    with pytest.raises(fl.DecodeError, match=r"part-00\.tar/\d\.JPG.*cut off"):
        loaded(source)
    with pytest.raises(FileNotFoundError, match=r"part-01\.tar"):
        fl.Tars(tmp_path / "part-{00..01}.tar")
    for content, message in [
        (tar({"0.jpg": b"x"}, mode="w:gz"), "compressed"),
        (tar({"0.jpg": b"x"}) + tar({"1.jpg": b"x"}), "joined"),
        (tar({"0.jpg": b"x"}) + bytes(20480), "unfinished"),
        (tar({"0.jpg": b"x", "0.cls": b"cat"}), r"0\.cls is not"),
        (tar({"0.jpg": b"x", "0.cls": b"1", "1.jpg": b"x"}), r"1\.jpg has no \.cls"),
        (tar({"0.jpg": b"x", "1.cls": b"1"}), r"1\.cls has no image"),
    ]:
        (tmp_path / "a.tar").write_bytes(content)
        with pytest.raises((fl.DecodeError, ValueError), match=message):
            fl.Tars(tmp_path / "a.tar")


@given(st.dictionaries(st.text("aé. =\n", min_size=1, max_size=150), st.binary(max_size=600)))
def test_members_lie_where_tarfile_put_them(entries):
    data = tar(entries)
    found = tar_index.members(io.BytesIO(data), "")
    assert {one.name: data[one.offset : one.offset + one.size] for one in found} == entries


def test_many_shards_need_few_descriptors(photos, tmp_path):
    for shard in range(300):
        (tmp_path / f"{shard}.tar").write_bytes(tar({"0.jpg": Path(photos[0]).read_bytes()}))
    script = """
        import resource
        resource.setrlimit(resource.RLIMIT_NOFILE, (24, 24))
        print(len(list(fl.Loader(fl.Tars(sys.argv[1]), 10, True, output="numpy", num_threads=2))))
    """
    assert run_python(script, tmp_path) == "30"


def test_a_hugging_face_column_gives_the_batches_of_plain_files(photos):
    images = [{"bytes": Path(path).read_bytes()} for path in photos[:12]] + [
        {"path": path} for path in photos[12:]
    ]
    features = datasets.Features(img=datasets.Image(), kind=datasets.ClassLabel(24))
    whole = datasets.Dataset.from_dict({"img": images, "kind": range(24)}, features)
    parts = datasets.concatenate_datasets([whole.select(range(7)), whole.select(range(7, 24))])
    for dataset in (whole, parts, parts.shuffle(0).select(range(3, 20)).with_format("torch")):
        order = [int(label) for label in dataset["kind"]]
        source, files = fl.HuggingFace(dataset), fl.Files(photos, range(24)).subset(order)
        assert loaded(source) == loaded(files)
        assert loaded(source.subset([5, 1])) == loaded(files.subset([5, 1]))
        assert len(source.classes) == 24
    with pytest.raises(TypeError, match="one split"):
        fl.HuggingFace(datasets.DatasetDict(train=whole))
    with pytest.raises(ValueError, match="img or other"):
        fl.HuggingFace(
            datasets.concatenate_datasets(
                [whole, whole.remove_columns("kind").rename_column("img", "other")], axis=1
            )
        )


@pytest.fixture(scope="module")
def slow_storage(tmp_path_factory):
    if sys.platform != "linux":
        pytest.skip("needs LD_PRELOAD")
    shim, source = tmp_path_factory.mktemp("shim") / "slow.so", ROOT / "benchmarks/slow_storage.c"
    subprocess.check_call(["cc", "-shared", "-fPIC", source, "-o", shim])
    return {"LD_PRELOAD": str(shim)}


def test_slow_storage_gets_more_threads_while_it_is_slow(photos, slow_storage):
    script = """
        files = sys.argv[1:] * 10
        images = list(files)
        options = dict(transform=T.Resize((8, 8)), output="numpy", num_threads=2)
        loader = fl.Loader(fl.Files(images), 4, **options)
        slow = [batch.tobytes() for batch, in loader]
        most = loader._runtime.pool.threads
        images[:] = [open(path, "rb").read() for path in sys.argv[1:]] * 100
        quick = [batch.tobytes() for batch, in loader]
        print(most > 8, loader._runtime.pool.threads, slow == quick[: len(slow)])
    """
    assert run_python(script, *photos, **slow_storage) == "True 2 True"


@pytest.mark.parametrize("cache", ["", "20kB", "100MB"])
def test_slow_storage_changes_no_batch_and_no_error(photos, slow_storage, cache):
    script = """
        import hashlib, logging, numpy as np
        logging.disable()
        files = [*sys.argv[2:], sys.argv[2] + ".missing"] * 8
        loader = fl.Loader(
            fl.Files(files, range(len(files))), 16, True, seed=0, output="numpy", num_threads=2,
            transform=T.Compose([T.RandomResizedCrop(8), T.Lambda(np.copy), T.ToTensor()]),
            batch_transform=T.MixUp(1.0, len(files)), cache=sys.argv[1] or None, on_error="replace",
        )
        batches = [images.tobytes() for _ in range(3) for images, _ in loader]
        print(hashlib.sha1(b"".join(batches)).hexdigest(), sorted(map(str, loader.errors)))
    """
    local = run_python(script, cache, *photos)
    assert ".missing" in local
    assert run_python(script, cache, *photos, **slow_storage) == local


def test_files_that_are_cached_are_not_read_ahead(photos, slow_storage):
    script = """
        def bytes_read():
            return int(open("/proc/self/io").read().split()[1])

        options = dict(transform=T.Resize((8, 8)), output="numpy", num_threads=2, cache="10MB")
        loader = fl.Loader(fl.Files(sys.argv[1:] * 20), 16, **options)
        list(loader)
        before = bytes_read()
        list(loader)
        print(loader._runtime.pool.threads > 8, bytes_read() - before < 1000)
    """
    assert run_python(script, *photos, **slow_storage) == "True True"


@pytest.mark.parametrize("keeps_its_time", [False, True])
@pytest.mark.parametrize("order", [[0, 1, 3], [1, 0, 3, 2]])
@pytest.mark.parametrize("cache", [None, "1MB"])
def test_a_shard_that_changes_is_an_error_and_not_other_labels(
    tmp_path, order, keeps_its_time, cache
):
    def pack(numbers):
        members = {}
        for number in numbers:
            members[f"{number}.bmp"] = encode(Image.new("L", (4, 4), number), "BMP")
            members[f"{number}.cls"] = b"%d" % number
        (tmp_path / "new").write_bytes(tar(members))
        return (tmp_path / "new").replace(tmp_path / "a.tar")

    before = pack(range(4)).stat()
    loader = fl.Loader(fl.Tars(tmp_path / "a.tar"), 4, cache=cache)
    assert next(iter(loader))[0][:, 0, 0, 0].tolist() == [0, 1, 2, 3]
    path = pack(order)
    os.utime(path, ns=(0, before.st_mtime_ns + (0 if keeps_its_time else 10**9)))
    with pytest.raises(fl.DecodeError, match=r"a\.tar.*changed"):
        list(loader)
